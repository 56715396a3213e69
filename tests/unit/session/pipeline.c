/* pipeline.c - feed raw perf records through ordering, decoding and the pipeline, as a run does.
 * The pids are above Linux's maximum, so /proc has nothing to add. */
#include "unit.h"

#include <sys/mman.h>

#include "capture/ring/ordered_events.h"
#include "session/sample/aggregate.h"
#include "session/sample/pipeline.h"

enum {
	EVENT_ID = 77,
	PARENT = 5000001,
	CHILD = 5000002,
	OTHER = 5000003,
	TEXT_WORDS = 2,
	PERIOD = 7,
};

struct replay {
	struct kp_target target;
	struct kp_profile profile;
	struct kp_machine *machine;
	struct kp_aggregator aggregator;
	struct kp_pipeline pipeline;
	struct kp_decoder *decoder;
	struct kp_ordered_events queue;
};

static int set_up(void **state)
{
	struct kp_error err;
	struct replay *replay = calloc(1, sizeof *replay);
	const struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
		.sample_period = PERIOD,
		.sample_id_all = 1,
	};
	require(replay && kp_profile_init(&replay->profile, &err) == 0);
	replay->machine =
		kp_machine_create(&replay->target, KP_KERNEL_UNSAMPLED,
				  &(struct kp_debug_paths){ 0 }, &replay->profile.catalog, &err);
	replay->decoder = kp_decoder_create();
	require(replay->machine && kp_decoder_add(replay->decoder, EVENT_ID, &attr, 0, 0) &&
		kp_aggregator_init(&replay->aggregator, KP_DEFAULT_BIN_MEMORY));
	replay->pipeline = (struct kp_pipeline){
		replay->machine, .consumers = { kp_aggregator_consumer(&replay->aggregator) }
	};
	*state = replay;
	return 0;
}

static int tear_down(void **state)
{
	struct replay *replay = *state;
	kp_ordered_events_deinit(&replay->queue);
	kp_decoder_destroy(replay->decoder);
	kp_aggregator_deinit(&replay->aggregator);
	kp_machine_destroy(replay->machine);
	kp_profile_deinit(&replay->profile);
	kp_target_deinit(&replay->target);
	free(replay);
	return 0;
}

static uint64_t pair(uint32_t first, uint32_t second)
{
	uint64_t word;
	memcpy(&word, (uint32_t[]){ first, second }, sizeof word);
	return word;
}

static void put(struct replay *replay, uint32_t type, uint16_t misc, const uint64_t *body,
		size_t size)
{
	struct perf_event_header header = { type, misc, (uint16_t)(sizeof header + size) };
	require(kp_ordered_events_append(&replay->queue, &header, sizeof header) &&
		kp_ordered_events_append(&replay->queue, body, size));
}

#define TRAILER(pid, time) pair(pid, pid), time, 0, EVENT_ID

static void put_sample(struct replay *replay, uint64_t time, uint32_t pid, uint64_t address)
{
	uint16_t mode = address >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	uint64_t body[] = { EVENT_ID, address, pair(pid, pid), time, 0 };
	put(replay, PERF_RECORD_SAMPLE, mode, body, sizeof body);
}

static void put_task(struct replay *replay, uint32_t type, uint64_t time, uint32_t pid,
		     uint32_t parent)
{
	uint64_t body[] = { pair(pid, parent), pair(pid, parent), time, TRAILER(parent, time) };
	put(replay, type, 0, body, sizeof body);
}

static void put_exec(struct replay *replay, uint64_t time, uint32_t pid, const char *name)
{
	uint64_t body[] = { pair(pid, pid), 0, 0, TRAILER(pid, time) };
	snprintf((char *)&body[1], TEXT_WORDS * sizeof *body, "%s", name);
	put(replay, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, body, sizeof body);
}

static void put_map(struct replay *replay, uint64_t time, uint32_t pid, struct kp_range range,
		    const char *path)
{
	uint64_t body[] = { pair(pid, pid),
			    range.start,
			    range.end - range.start,
			    0,
			    0,
			    1,
			    0,
			    pair(PROT_EXEC, 0),
			    0,
			    0,
			    TRAILER(pid, time) };
	snprintf((char *)&body[8], TEXT_WORDS * sizeof *body, "%s", path);
	put(replay, PERF_RECORD_MMAP2, 0, body, sizeof body);
}

static void flush(struct replay *replay, uint64_t horizon)
{
	struct kp_error err;
	require(kp_ordered_events_flush(&replay->queue, replay->decoder, horizon,
					kp_pipeline_sink(&replay->pipeline), &err) == 0);
}

/* Compares the bins, in the order of their first hits, with "process/module+offset*hits ...". */
static void check_bins(struct replay *replay, const char *expected)
{
	flush(replay, UINT64_MAX);
	const struct kp_catalog *catalog = &replay->profile.catalog;
	KP_AUTO_VEC kp_bin_list bins = { 0 };
	require(kp_bins_take(&replay->aggregator.bins, &bins));
	char found[512] = "";
	KP_EACH(bin, &bins) {
		const struct kp_site *site =
			kp_dense_map_at(&replay->aggregator.bins.stacks.sites, bin->key.site);
		snprintf(found + strlen(found), sizeof found - strlen(found), "%s/%s+%x*%d ",
			 catalog->processes.items[bin->key.process].name,
			 catalog->modules.items[site->module].name, (unsigned int)site->address,
			 (int)bin->value.hits);
	}
	assert_string_equal(found, expected);
}

static struct replay *with_shell(void **state)
{
	put_exec(*state, 1, PARENT, "shell");
	put_map(*state, 2, PARENT, (struct kp_range){ 0x1000, 0x5000 }, "/no/sh");
	return *state;
}

TEST(records_of_different_cpus_are_put_in_order)
{
	struct replay *replay = with_shell(state);
	put_sample(replay, 30, CHILD, 0x1010);
	flush(replay, 10);
	put_task(replay, PERF_RECORD_FORK, 20, CHILD, PARENT);
	check_bins(replay, "shell/sh+10*1 ");
}

TEST(a_mapping_splits_what_it_overlaps)
{
	struct replay *replay = with_shell(state);
	put_task(replay, PERF_RECORD_FORK, 3, CHILD, PARENT);
	put_map(replay, 4, PARENT, (struct kp_range){ 0x2000, 0x3000 }, "/no/lib");
	put_sample(replay, 5, PARENT, 0x1fff);
	put_sample(replay, 6, PARENT, 0x2000);
	put_sample(replay, 7, PARENT, 0x3000);
	put_sample(replay, 8, CHILD, 0x2000);
	check_bins(replay, "shell/sh+fff*1 shell/lib+0*1 shell/sh+2000*1 shell/sh+1000*1 ");
}

TEST(records_with_equal_times_keep_their_order)
{
	struct replay *replay = with_shell(state);
	for (uint64_t run = 0; run < 7; run++) {
		for (uint64_t step = 0; step < 3; step++) {
			uint64_t rank = step * 7 + (6 - run);
			put_sample(replay, 10 + rank, PARENT, 0x1000 + rank / 5);
		}
	}
	put_map(replay, 50, PARENT, (struct kp_range){ 0x2000, 0x3000 }, "/no/lib");
	put_sample(replay, 3, PARENT, 0x2000);
	put_sample(replay, 50, PARENT, 0x2000);
	check_bins(replay, "shell/sh+1000*1 shell/sh+0*5 shell/sh+1*5 shell/sh+2*5 shell/sh+3*5 "
			   "shell/sh+4*1 shell/lib+0*1 ");
}

TEST(a_cached_mapping_is_replaced_by_a_new_one)
{
	struct replay *replay = with_shell(state);
	for (uint64_t time = 10; time < 50; time++) {
		if (time == 30)
			put_map(replay, time, PARENT, (struct kp_range){ 0x1000, 0x2000 },
				"/no/lib");
		put_sample(replay, time, PARENT, 0x1000);
	}
	put_sample(replay, 50, PARENT, 0xfff);
	put_sample(replay, 51, PARENT, 0x4fff);
	put_sample(replay, 52, PARENT, 0x5000);
	check_bins(replay, "shell/sh+0*20 shell/lib+0*20 shell/[unknown]+0*2 shell/sh+3fff*1 ");
}

TEST(exec_forgets_the_mappings)
{
	struct replay *replay = with_shell(state);
	put_sample(replay, 3, PARENT, 0x1000);
	put_exec(replay, 4, PARENT, "tool");
	put_sample(replay, 5, PARENT, 0x1000);
	check_bins(replay, "shell/sh+0*1 tool/[unknown]+0*1 ");
}

TEST(a_reused_pid_is_a_new_process)
{
	struct replay *replay = with_shell(state);
	replay->target.command = PARENT;
	put_task(replay, PERF_RECORD_FORK, 3, CHILD, PARENT);
	put_sample(replay, 4, CHILD, 0x1000);
	put_task(replay, PERF_RECORD_EXIT, 5, CHILD, PARENT);
	put_exec(replay, 6, OTHER, "stranger");
	put_task(replay, PERF_RECORD_FORK, 7, CHILD, OTHER);
	put_sample(replay, 8, CHILD, 0x1000);
	check_bins(replay, "shell/sh+0*1 ");
}

TEST(a_dying_task_keeps_its_hits)
{
	struct replay *replay = with_shell(state);
	put_task(replay, PERF_RECORD_EXIT, 3, PARENT, OTHER);
	put_sample(replay, 4, PARENT, 0x1000);
	put_sample(replay, 5, KP_DYING_TASK, 0x1000);
	check_bins(replay, "shell/sh+0*2 ");
}

TEST(a_sample_may_skid_into_a_kernel_that_is_not_sampled)
{
	struct replay *replay = with_shell(state);
	put_sample(replay, 3, PARENT, UINT64_MAX - 1);
	check_bins(replay, "shell/[kernel]+0*1 ");
}

TEST(malformed_records_are_skipped)
{
	struct replay *replay = with_shell(state);
	const uint64_t unterminated[] = { pair(PARENT, PARENT), UINT64_MAX, TRAILER(PARENT, 3) };
	const uint64_t id_alone[] = { EVENT_ID };
	put(replay, PERF_RECORD_COMM, 0, unterminated, sizeof unterminated);
	put(replay, PERF_RECORD_SAMPLE, 0, id_alone, sizeof id_alone);
	put(replay, PERF_RECORD_MMAP2, 0, id_alone, sizeof id_alone);
	put_sample(replay, 4, PARENT, 0x1000);
	check_bins(replay, "shell/sh+0*1 ");
}

struct sample_log {
	struct kp_resolved_sample samples[4];
	size_t count;
};

static int log_sample(void *context, const struct kp_resolved_sample *sample, struct kp_error *err)
{
	struct sample_log *log = context;
	if (log->count == KP_COUNT(log->samples))
		return kp_fail(err, 0, "the log is full");
	log->samples[log->count++] = *sample;
	return 0;
}

TEST(a_second_consumer_gets_each_resolved_sample)
{
	struct replay *replay = with_shell(state);
	struct sample_log log = { 0 };
	replay->pipeline.consumers[1] = (struct kp_sample_consumer){ log_sample, &log };
	put_task(replay, PERF_RECORD_FORK, 3, CHILD, PARENT);
	put_sample(replay, 20, CHILD, 0x1020);
	put_sample(replay, 10, PARENT, 0x1010);
	check_bins(replay, "shell/sh+10*1 shell/sh+20*1 ");

	const struct kp_catalog *catalog = &replay->profile.catalog;
	require(log.count == 2);
	for (size_t i = 0; i < log.count; i++) {
		const struct kp_resolved_sample *sample = &log.samples[i];
		require(sample->in_target);
		assert_int_equal(sample->time, i ? 20 : 10);
		assert_int_equal(catalog->processes.items[sample->process].id, i ? CHILD : PARENT);
		assert_int_equal(catalog->threads.items[sample->thread].id, i ? CHILD : PARENT);
		assert_string_equal(catalog->modules.items[sample->site.module].name, "sh");
		assert_int_equal(sample->site.address, i ? 0x20 : 0x10);
		assert_int_equal(sample->value.hits, 1);
		assert_int_equal(sample->value.weight, PERIOD);
	}
}

TEST(a_consumer_also_gets_samples_outside_the_target)
{
	struct replay *replay = with_shell(state);
	struct sample_log log = { 0 };
	replay->target.command = PARENT;
	replay->pipeline.consumers[1] = (struct kp_sample_consumer){ log_sample, &log };
	put_exec(replay, 3, OTHER, "stranger");
	put_sample(replay, 4, OTHER, 0x1000);
	check_bins(replay, "");
	require(log.count == 1);
	assert_false(log.samples[0].in_target);
	assert_int_equal(log.samples[0].value.weight, PERIOD);
}

#define REPLAY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(REPLAY(records_of_different_cpus_are_put_in_order),
	  REPLAY(a_mapping_splits_what_it_overlaps), REPLAY(exec_forgets_the_mappings),
	  REPLAY(a_reused_pid_is_a_new_process), REPLAY(a_dying_task_keeps_its_hits),
	  REPLAY(a_sample_may_skid_into_a_kernel_that_is_not_sampled),
	  REPLAY(records_with_equal_times_keep_their_order),
	  REPLAY(a_cached_mapping_is_replaced_by_a_new_one), REPLAY(malformed_records_are_skipped),
	  REPLAY(a_second_consumer_gets_each_resolved_sample),
	  REPLAY(a_consumer_also_gets_samples_outside_the_target))
