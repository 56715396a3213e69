/* pprof.c - failures to save or load are reported, and files of the first release still load. */
#include "unit.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/containers/hash.h"
#include "base/file.h"
#include "mock.h"
#include "profile/pprof/pprof.h"
#include "profile/pprof/wire_writer.h"
#include "properties.h"

static struct rlimit old_size_limit;

/* Lifts the file size limit, so that the last writes succeed. */
MOCK(gzclose, int)(gzFile file)
{
	if (old_size_limit.rlim_cur)
		setrlimit(RLIMIT_FSIZE, &old_size_limit);
	return __real_gzclose(file);
}

static bool omit_event_kinds;

MOCK(kp_write_message, void)
(struct kp_wire_writer *writer, const char *field, const ProtobufCMessage *message)
{
	if (omit_event_kinds && strcmp(field, "event") == 0)
		((Kprof__Event *)message)->kind = 0;
	__real_kp_write_message(writer, field, message);
}

/* The addresses of the sites are random, so that they do not compress. */
static void make_profile(struct kp_profile *profile, uint64_t sites)
{
	struct kp_error err;
	require(kp_profile_init(profile, &err) == 0);
	profile->events[profile->event_count++].name = "event";
	for (uint64_t i = 0; i < sites; i++) {
		struct kp_site site = { kp_hash_mix(0, i), .module = KP_NONE, .function = KP_NONE };
		require(kp_vec_push(&profile->sites, site));
	}
}

TEST(a_failed_write_is_reported_though_later_writes_succeed)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
	KP_AUTO_CLOSE int fd = kp_memfd_from(NULL, 0);
	struct kp_error err;
	make_profile(&profile, 20000);
	require(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
	require(getrlimit(RLIMIT_FSIZE, &old_size_limit) == 0);
	require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100, old_size_limit.rlim_max }) == 0);
	assert_int_equal(kp_profile_save(&profile, fd, &err), -1);
	assert_int_equal(err.errnum, EFBIG);
}

TEST(more_code_than_could_be_loaded_is_not_saved)
{
	static uint8_t code[2 << 20];
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
	KP_AUTO_CLOSE int fd = kp_memfd_from(NULL, 0);
	struct kp_error err;
	make_profile(&profile, 0);
	for (size_t size = 0; size < KP_MAX_TEXT; size += sizeof code)
		require(kp_vec_push(&profile.excerpts,
				    (struct kp_excerpt){ .bytes = { code, sizeof code, 0 } }));
	int status = kp_profile_save(&profile, fd, &err);
	profile.excerpts.count = 0;
	assert_int_equal(status, -1);
	assert_contains(err.text, "beyond the limits");
}

TEST(a_read_that_fails_after_one_profile_is_not_the_end_of_the_file)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile saved = { 0 };
	KP_AUTO(kp_profile_deinit) struct kp_profile loaded = { 0 };
	KP_AUTO_CLOSE int fd = kp_memfd_from(NULL, 0);
	struct kp_error err;
	make_profile(&saved, 0);
	require(kp_profile_save(&saved, fd, &err) == 0);

	/* The whole profile is in the head, and reading the stream fails. */
	uint8_t head[1024];
	ssize_t size = pread(fd, head, sizeof head, 0);
	KP_AUTO_FCLOSE FILE *directory = fopen("/", "re");
	require(size > 0 && directory);
	struct kp_input input = { .stream = directory,
				  .name = "it",
				  .head = kp_cursor_make(head, (size_t)size) };
	assert_int_equal(load_one(input, &loaded, &err), -1);
	assert_int_equal(err.errnum, EISDIR);
}

static void save_and_load(struct kp_profile *saved, struct kp_profile *loaded)
{
	struct kp_error err;
	KP_AUTO_FCLOSE FILE *file = tmpfile();
	require(file && kp_profile_save(saved, fileno(file), &err) == 0);
	rewind(file);
	require(load_one((struct kp_input){ .stream = file, .name = "it" }, loaded, &err) == 0);
}

TEST(what_the_first_release_did_not_save_is_inferred)
{
	static const struct kp_profile_event events[] = {
		{ "cpu-clock", { .period = 1 }, .kind = KP_EVENT_CPU_TIME },
		{ "cycles", .kind = KP_EVENT_COUNTER },
		{ "call:libc:free", .kind = KP_EVENT_CALL },
		{ "alloc", .kind = KP_EVENT_ALLOC },
	};
	KP_AUTO(kp_profile_deinit) struct kp_profile saved = { 0 };
	KP_AUTO(kp_profile_deinit) struct kp_profile loaded = { 0 };
	make_profile(&saved, 0);
	memcpy(saved.events, events, sizeof events);
	saved.event_count = KP_COUNT(events);
	saved.run.target = "pid 7 (nginx), processes named php";
	saved.coverage = (struct kp_coverage){ .traced = true };
	omit_event_kinds = true;
	save_and_load(&saved, &loaded);
	omit_event_kinds = false;
	for (size_t i = 0; i < KP_COUNT(events); i++)
		assert_int_equal(loaded.events[i].kind, events[i].kind);
	assert_int_equal(loaded.run.target_type, KP_TARGET_PIDS);
	assert_string_equal(loaded.coverage.sampler, "ptrace");
}

TEST(what_was_saved_is_not_inferred_from_words)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile saved = { 0 };
	KP_AUTO(kp_profile_deinit) struct kp_profile loaded = { 0 };
	make_profile(&saved, 0);
	saved.events[0] = (struct kp_profile_event){ "alloc", .kind = KP_EVENT_COUNTER };
	saved.run = (struct kp_run){ .target = "pid 7", .target_type = KP_TARGET_CGROUP };
	saved.coverage.sampler = "another";
	save_and_load(&saved, &loaded);
	assert_int_equal(loaded.events[0].kind, KP_EVENT_COUNTER);
	assert_int_equal(loaded.run.target_type, KP_TARGET_CGROUP);
	assert_string_equal(loaded.coverage.sampler, "another");
}

RUN_TESTS(cmocka_unit_test(what_the_first_release_did_not_save_is_inferred),
	  cmocka_unit_test(what_was_saved_is_not_inferred_from_words),
	  cmocka_unit_test(a_failed_write_is_reported_though_later_writes_succeed),
	  cmocka_unit_test(more_code_than_could_be_loaded_is_not_saved),
	  cmocka_unit_test(a_read_that_fails_after_one_profile_is_not_the_end_of_the_file))
