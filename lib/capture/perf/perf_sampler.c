/* The sampler that uses perf events.
 *
 * Where the kernel allows it, it watches every task on every CPU and leaves the choosing to its
 * caller: events on single tasks miss short processes, and need a descriptor for each thread on
 * each CPU. Otherwise it sees only the threads it is attached to, and what they start.
 */
#include "capture/perf/perf_sampler.h"

#include "base/clock.h"
#include "base/containers/idmap.h"
#include "base/macros.h"
#include "capture/perf/event_fds.h"

struct cpu {
	uint32_t number;
	struct kp_ring ring;
	bool watched; /* it has a live CPU-wide source */
	bool heard;   /* it has written something since the last maintenance */
};

struct source {
	struct kp_event_fds events;
	size_t cpu; /* of a CPU-wide source: an index into cpus */
	bool dead;
};

struct perf_sampler {
	struct kp_sampler base;
	const struct kp_plan *plan;
	struct kp_record_sink sink;
	struct kp_decoder *decoder;
	struct kp_ordered_events queue;
	struct kp_cpuset online; /* when last read */
	KP_VEC(struct cpu) cpus;
	KP_VEC(struct source) sources;
	size_t possible_cpus;
	uint32_t sources_opened;
	bool sampling;

	/* For each watched thread, the source whose samples count; 0 until one is heard from. A
	 * thread born while its parent is being attached can have two. */
	struct kp_idmap *owners;
	struct kp_idmap *throttled_since; /* by CPU and event */
	struct kp_event_count readings[KP_MAX_EVENTS];
	uint64_t lost_records;
	struct kp_totals totals;
};

static void close_rings(struct perf_sampler *sampler)
{
	KP_EACH(cpu, &sampler->cpus)
		kp_ring_deinit(&cpu->ring);
	sampler->cpus.count = 0;
}

static int add_cpu(struct perf_sampler *sampler, uint32_t number, struct kp_error *err)
{
	struct cpu cpu = { .number = number };
	if (kp_ring_init(&cpu.ring, number, sampler->totals.ring_size, err))
		return -1;
	if (!kp_vec_push(&sampler->cpus, cpu)) {
		kp_ring_deinit(&cpu.ring);
		return kp_no_memory(err);
	}
	return 0;
}

/* Halves the rings until they all fit in the memory that this user may lock. */
static int open_rings(struct perf_sampler *sampler, struct kp_error *err)
{
	if (kp_cpuset_online(&sampler->online, err))
		return -1;

	size_t *size = &sampler->totals.ring_size;
	for (*size = sampler->plan->ring_size; *size >= (size_t)sysconf(_SC_PAGESIZE); *size /= 2) {
		int status = 0;
		KP_EACH_CPU(cpu, &sampler->online)
			status = status ?: add_cpu(sampler, cpu, err);
		if (status == 0 || (err->errnum != EPERM && err->errnum != ENOMEM))
			return status;
		close_rings(sampler);
	}
	return -1;
}

/* Opens a source on cpus[first] to cpus[last]. */
static int add_source(struct perf_sampler *sampler, pid_t tid, size_t first, size_t last,
		      struct kp_error *err)
{
	struct source source = {
		.events = { .plan = sampler->plan,
			    .decoder = sampler->decoder,
			    .number = ++sampler->sources_opened,
			    .tid = tid },
		.cpu = first,
	};
	int status = 0;
	for (size_t i = first; i <= last && !status; i++) {
		const struct cpu *cpu = &sampler->cpus.items[i];
		status = kp_event_fds_open(&source.events, cpu->number, &cpu->ring,
					   sampler->sampling, err);
	}
	if (!status && !kp_vec_push(&sampler->sources, source))
		status = kp_no_memory(err);
	if (status)
		kp_event_fds_deinit(&source.events);
	return status;
}

static bool watches_cpus(const struct kp_plan *plan)
{
	return plan->access.every_task || plan->uprobes;
}

/* Gives a source to each CPU that has none, unless it is offline. */
static int watch_cpus(struct perf_sampler *sampler, struct kp_error *err)
{
	for (size_t i = 0; i < sampler->cpus.count; i++) {
		struct cpu *cpu = &sampler->cpus.items[i];
		/* Half-way up, a CPU accepts events that will never run. */
		if (cpu->watched || !kp_cpuset_has(&sampler->online, cpu->number))
			continue;
		cpu->watched = add_source(sampler, -1, i, i, err) == 0;
		if (!cpu->watched && err->errnum != ENODEV && !sampler->sampling)
			return -1;
		sampler->totals.resumed_cpus += cpu->watched && sampler->sampling;
	}
	return 0;
}

static void destroy(void *self)
{
	struct perf_sampler *sampler = self;
	if (!sampler)
		return;
	KP_EACH(source, &sampler->sources)
		kp_event_fds_deinit(&source->events);
	close_rings(sampler);
	kp_vec_deinit(&sampler->sources);
	kp_vec_deinit(&sampler->cpus);
	kp_ordered_events_deinit(&sampler->queue);
	kp_idmap_destroy(sampler->owners);
	kp_idmap_destroy(sampler->throttled_since);
	kp_decoder_destroy(sampler->decoder);
	free(sampler);
}

static bool covers(void *self, pid_t tid)
{
	const struct perf_sampler *sampler = self;
	return sampler->plan->access.every_task || kp_idmap_find(sampler->owners, (uint64_t)tid);
}

static int attach(void *self, pid_t tid, struct kp_error *err)
{
	struct perf_sampler *sampler = self;
	if (covers(sampler, tid))
		return 0;
	if (add_source(sampler, tid, 0, sampler->cpus.count - 1, err))
		return -1;
	uint32_t *owner = kp_idmap_insert(sampler->owners, (uint64_t)tid);
	if (!owner)
		return kp_no_memory(err);
	*owner = sampler->sources_opened;
	return 0;
}

static void set_sampling(void *self, bool on)
{
	struct perf_sampler *sampler = self;
	sampler->sampling = on;
	KP_EACH(source, &sampler->sources)
		kp_event_fds_set_sampling(&source->events, on);
}

static bool add_descriptors(void *self, kp_pollfds *polled)
{
	const struct perf_sampler *sampler = self;
	KP_EACH(cpu, &sampler->cpus) {
		if (!kp_vec_push(polled, (struct pollfd){ cpu->ring.fd, POLLIN, 0 }))
			return false;
	}
	return true;
}

/* Returns 1 if the record is to be passed on, 0 if another source gives it too, -1 for no memory.
 */
static int follow_threads(struct perf_sampler *sampler, const struct kp_record *record)
{
	if (record->kind == KP_RECORD_FORK)
		return kp_idmap_insert(sampler->owners, record->tid) ? 1 : -1;
	if (record->kind == KP_RECORD_EXIT)
		kp_idmap_remove(sampler->owners, record->tid);
	if (record->kind != KP_RECORD_SAMPLE && record->kind != KP_RECORD_COMM)
		return 1;

	uint32_t *owner = kp_idmap_insert(sampler->owners, record->tid);
	if (!owner)
		return -1;
	if (!*owner)
		*owner = record->source;
	return *owner == record->source;
}

/* An idle CPU is throttled as a matter of course, because its tick stops; nothing is missed. */
static bool follow_throttling(struct perf_sampler *sampler, const struct kp_record *record)
{
	struct kp_event_totals *totals = &sampler->totals.events[record->event];
	uint64_t *since = kp_idmap_insert(sampler->throttled_since,
					  (uint64_t)record->cpu << 32 | record->event);
	if (!since)
		return false;
	if (record->kind == KP_RECORD_UNTHROTTLE && *since)
		totals->throttled += kp_sub_sat(record->time, *since);
	*since = record->kind == KP_RECORD_THROTTLE && record->tid != 0 ? record->time : 0;
	totals->throttles += *since != 0;
	return true;
}

static int observe(void *context, const struct kp_record *record, struct kp_error *err)
{
	struct perf_sampler *sampler = context;
	bool is_probe = record->kind == KP_RECORD_SAMPLE &&
			kp_event_is_probe(&sampler->plan->sampling.events[record->event]);
	int fresh =
		sampler->plan->access.every_task || is_probe ? 1 : follow_threads(sampler, record);
	if (fresh < 0)
		return kp_no_memory(err);

	sampler->totals.overflowed |= record->kind == KP_RECORD_LOST;
	if (record->kind == KP_RECORD_LOST)
		sampler->lost_records += record->lost;
	else if (record->kind == KP_RECORD_THROTTLE || record->kind == KP_RECORD_UNTHROTTLE)
		return follow_throttling(sampler, record) ? 0 : kp_no_memory(err);
	return fresh ? sampler->sink.handle(sampler->sink.context, record, err) : 0;
}

static int drain_until(struct perf_sampler *sampler, uint64_t horizon, struct kp_error *err)
{
	KP_EACH(cpu, &sampler->cpus) {
		uint64_t calls = kp_uprobes_backlog(sampler->plan->uprobes, cpu->number);
		long bytes = kp_ring_drain(&cpu->ring, sampler->decoder, &sampler->queue);
		if (bytes < 0)
			return kp_no_memory(err);
		kp_uprobes_ack(sampler->plan->uprobes, cpu->number, calls);
		cpu->heard |= bytes > 0;
		/* A loss is told only with the next record, and no record is longer than this. */
		sampler->totals.overflowed |= bytes && (size_t)bytes + UINT16_MAX > cpu->ring.size;
	}
	return kp_ordered_events_flush(&sampler->queue, sampler->decoder, horizon,
				       (struct kp_record_sink){ observe, sampler }, err);
}

static int drain(void *self, struct kp_error *err)
{
	struct perf_sampler *sampler = self;
	return drain_until(sampler, kp_now(), err);
}

static int close_dead_sources(struct perf_sampler *sampler, struct kp_error *err)
{
	KP_EACH(source, &sampler->sources) {
		bool cpu_wide = source->events.tid < 0;
		struct cpu *cpu = &sampler->cpus.items[source->cpu];
		/* Asking interrupts the CPU, so one that has written something is not asked. */
		bool heard = cpu_wide && (cpu->heard || kp_ring_used(&cpu->ring));
		source->dead = !heard && kp_event_fds_are_dead(&source->events);
		if (cpu_wide)
			cpu->watched = !source->dead;
	}
	/* Their last records must be decoded before they are forgotten. */
	if (drain(sampler, err))
		return -1;
	KP_EACH(cpu, &sampler->cpus)
		cpu->heard = false;

	size_t kept = 0;
	KP_EACH(source, &sampler->sources) {
		if (source->dead) {
			kp_event_fds_read(&source->events, sampler->readings);
			kp_event_fds_deinit(&source->events);
		} else {
			sampler->sources.items[kept++] = *source;
		}
	}
	sampler->sources.count = kept;
	return 0;
}

/* A CPU that cannot be given a ring now is tried again at the next call. */
static void add_new_cpus(struct perf_sampler *sampler)
{
	struct kp_cpuset online;
	struct kp_error ignored;
	if (kp_cpuset_online(&online, &ignored))
		return;
	sampler->online = online;
	KP_EACH(cpu, &sampler->cpus)
		kp_cpuset_remove(&online, cpu->number);
	KP_EACH_CPU(number, &online)
		add_cpu(sampler, number, &ignored);
}

static bool watches_every_cpu(const struct perf_sampler *sampler)
{
	size_t watched = 0;
	KP_EACH(cpu, &sampler->cpus)
		watched += cpu->watched;
	return watched == sampler->possible_cpus;
}

static int maintain(void *self, struct kp_error *err)
{
	struct perf_sampler *sampler = self;
	if (close_dead_sources(sampler, err))
		return -1;
	if (!watches_cpus(sampler->plan) || watches_every_cpu(sampler))
		return 0;
	add_new_cpus(sampler);
	return watch_cpus(sampler, err);
}

static void read_totals(void *self, struct kp_totals *totals)
{
	struct perf_sampler *sampler = self;
	struct kp_event_count readings[KP_MAX_EVENTS];
	memcpy(readings, sampler->readings, sizeof readings);
	KP_EACH(source, &sampler->sources)
		kp_event_fds_read(&source->events, readings);

	*totals = sampler->totals;
	sampler->totals.overflowed = false;
	for (size_t i = 0; i < sampler->plan->sampling.event_count; i++)
		totals->events[i].reading = readings[i];
	/* The kernel's own count is the better one: a LOST record waits for a record that fits,
	 * and counts records of every kind. */
	if (!sampler->plan->access.lost_count)
		totals->events[0].reading.lost = sampler->lost_records;
}

static int finish(void *self, struct kp_totals *totals, struct kp_error *err)
{
	if (drain_until(self, UINT64_MAX, err))
		return -1;
	read_totals(self, totals);
	return 0;
}

static const struct kp_sampler_ops methods = {
	destroy, covers,   attach,      set_sampling, add_descriptors,
	drain,   maintain, read_totals, finish,
};

KP_DEFINE_CLEANUP(struct perf_sampler, destroy)

struct kp_sampler *kp_perf_sampler_create(const struct kp_plan *plan, struct kp_record_sink sink,
					  struct kp_error *err)
{
	KP_AUTO(destroy_p) struct perf_sampler *sampler = calloc(1, sizeof *sampler);
	if (!sampler)
		return kp_no_memory_null(err);
	sampler->base.methods = &methods;
	sampler->plan = plan;
	sampler->sink = sink;
	sampler->possible_cpus = (size_t)sysconf(_SC_NPROCESSORS_CONF);
	sampler->decoder = kp_decoder_create();
	sampler->owners = kp_idmap_create(sizeof(uint32_t));
	sampler->throttled_since = kp_idmap_create(sizeof(uint64_t));
	if (!sampler->decoder || !sampler->owners || !sampler->throttled_since)
		return kp_no_memory_null(err);

	if (open_rings(sampler, err) || (watches_cpus(plan) && watch_cpus(sampler, err)))
		return NULL;
	return &KP_TAKE(sampler)->base;
}
