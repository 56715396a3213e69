#include "capture/sched/sched_sampler.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/sched/irq_state.h"
#include "capture/sched/pid_filter.h"
#include "capture/sched/watched_threads.h"

/* Renewing the filters may use 1/20 of a CPU, and may run 200 ms ahead of that budget. */
static const uint64_t renewal_share = 20;
static const uint64_t renewal_credit = 200 * KP_MILLISECOND;

static const uint64_t decade = KP_SECOND * 3600 * 24 * 365 * 10;

struct attachment {
	kp_tracepoint_fds fds;
	bool enabled, dead;
};

struct sched_sampler {
	struct kp_sampler base;
	struct kp_record_sink records;
	struct kp_sched_event_sink events;
	struct kp_tracepoints tp;
	struct kp_watched_threads watched;
	struct kp_idmap *irqs; /* struct kp_irq_state, by CPU */

	KP_VEC(struct attachment) attachments;
	kp_tracepoint_fds trackers, interrupts;
	kp_tracepoint_fds wakers, retired_wakers; /* retired: disabled, with records to come */
	bool on, pending;     /* pending: some attachments are not enabled yet */
	uint64_t paid_at;     /* when the CPU budget will have covered the renewals so far */
	uint64_t blocks;      /* counted by attachments that have been closed */
	uint64_t late_blocks; /* counted while the events were being disabled */
	uint64_t stopped_at;

	/* The FORK record of every tid up to `settled` has been seen. `latest` was read later. */
	struct kp_pid_counter settled, latest;
	uint64_t drop_from; /* scheduler events from this time on are dropped */
};

static void destroy(void *self)
{
	struct sched_sampler *sampler = self;
	if (!sampler)
		return;
	KP_EACH(attachment, &sampler->attachments)
		kp_tracepoints_close(&sampler->tp, &attachment->fds);
	kp_vec_deinit(&sampler->attachments);
	kp_tracepoints_close(&sampler->tp, &sampler->trackers);
	kp_tracepoints_close(&sampler->tp, &sampler->interrupts);
	kp_tracepoints_close(&sampler->tp, &sampler->wakers);
	kp_tracepoints_close(&sampler->tp, &sampler->retired_wakers);
	kp_ring_set_deinit(&sampler->tp.set);
	kp_watched_threads_deinit(&sampler->watched);
	kp_idmap_destroy(sampler->irqs);
	free(sampler);
}

static bool covers(void *self, pid_t tid)
{
	const struct sched_sampler *sampler = self;
	return kp_watched_threads_find(&sampler->watched, (uint32_t)tid);
}

static int attach(void *self, pid_t tid, struct kp_error *err)
{
	struct sched_sampler *sampler = self;
	struct kp_tracepoints *tp = &sampler->tp;
	struct attachment attachment = { 0 };
	kp_tracepoint_fds *fds = &attachment.fds;
	int status = kp_tracepoints_open(tp, KP_TP_BLOCK, tid, NULL, fds, err)
			     ?: kp_tracepoints_open(tp, KP_TP_SLEEPER_STACK, tid, NULL, fds, err);
	if (!status && tp->settings.timeout_function) {
		char filter[64];
		snprintf(filter, sizeof filter, "function == %#" PRIx64,
			 tp->settings.timeout_function);
		status = kp_tracepoints_open(tp, KP_TP_TIMEOUT, tid, filter, fds, err);
	}
	if (!status && tp->settings.wakers == KP_WAKER_STACKS_ON_THREADS)
		status = kp_tracepoints_open(tp, KP_TP_WAKER_STACK, tid, NULL, fds, err);
	struct kp_watched_thread thread = { .tid = (uint32_t)tid, .since = kp_now() };
	if (!status && (!kp_watched_threads_add(&sampler->watched, thread) ||
			!kp_vec_push(&sampler->attachments, attachment)))
		status = kp_no_memory(err);
	if (status)
		kp_tracepoints_close(tp, &attachment.fds);
	sampler->pending |= !status;
	return status;
}

static void set_sampling(void *self, bool on)
{
	struct sched_sampler *sampler = self;
	sampler->on = sampler->pending = on;
	sampler->drop_from = sampler->stopped_at = on ? UINT64_MAX : kp_now();
	kp_tracepoints_enable(&sampler->interrupts, on);
	if (on)
		return;
	KP_EACH(attachment, &sampler->attachments)
		kp_tracepoints_enable(&attachment->fds, false);
	kp_tracepoints_enable(&sampler->wakers, false);
}

static bool add_descriptors(void *self, kp_pollfds *polled)
{
	const struct sched_sampler *sampler = self;
	return kp_tracepoints_add_descriptors(&sampler->tp, polled);
}

static int emit(const struct sched_sampler *sampler, struct kp_sched_event event,
		struct kp_error *err)
{
	return event.time < sampler->drop_from
		       ? sampler->events.handle(sampler->events.context, &event, err)
		       : 0;
}

/* A thread's own sample proves that it is watched, even if its FORK record was lost. */
static int handle_block(struct sched_sampler *sampler, const struct kp_record *record,
			struct kp_error *err)
{
	uint64_t kernel_id =
		kp_trace_number(&record->sample, sampler->tp.formats[record->event].task);
	struct kp_watched_thread seen = { record->tid, .since = record->time, .announced = true };
	struct kp_watched_thread *thread = kp_watched_threads_add(&sampler->watched, seen);
	if (!thread || !kp_watched_threads_set_id(&sampler->watched, thread, (uint32_t)kernel_id))
		return kp_no_memory(err);
	bool is_block = record->event == KP_TP_BLOCK;
	sampler->late_blocks += is_block && record->time >= sampler->stopped_at;
	struct kp_sched_event event = { is_block ? KP_SCHED_BLOCKS : KP_SCHED_SLEEPER_STACK,
					record->time, record->tid, .sample = record };
	return emit(sampler, event, err);
}

/* The sample does not name the timer's clock, but CLOCK_REALTIME is decades ahead of the others. */
static int handle_timeout(const struct sched_sampler *sampler, const struct kp_record *record,
			  struct kp_error *err)
{
	struct kp_sched_event event = { KP_SCHED_SETS_TIMEOUT, record->time, .tid = record->tid };
	event.expires = kp_trace_number(&record->sample, sampler->tp.formats[KP_TP_TIMEOUT].extra);
	if (event.expires > record->time + decade)
		event.expires -= kp_clock_offset(CLOCK_REALTIME);
	return emit(sampler, event, err);
}

static int handle_cpu_sample(struct sched_sampler *sampler, const struct kp_record *record,
			     struct kp_error *err)
{
	const struct kp_trace_format *format = &sampler->tp.formats[record->event];
	struct kp_irq_state *irqs = kp_idmap_insert(sampler->irqs, record->cpu);
	if (!irqs)
		return kp_no_memory(err);
	if (record->event >= KP_TP_IRQ_ENTRY) {
		kp_irq_state_apply(irqs, format, record);
		return 0;
	}
	uint32_t woken = (uint32_t)kp_trace_number(&record->sample, format->extra);
	struct kp_sched_event event = {
		record->event == KP_TP_WAKER_STACK ? KP_SCHED_WAKER_STACK : KP_SCHED_WOKEN,
		record->time, kp_watched_threads_tid(&sampler->watched, woken), .sample = record
	};
	kp_irq_state_explain(irqs, format, &event);
	return event.tid ? emit(sampler, event, err) : 0;
}

static bool handle_fork(struct sched_sampler *sampler, const struct kp_record *record)
{
	const struct kp_watched_thread *parent =
		kp_watched_threads_find(&sampler->watched, record->fork.parent_tid);
	if (!sampler->tp.settings.inherit || !parent || record->time < parent->since)
		return true;
	struct kp_watched_thread child = { record->tid, 0, parent->since, parent->announced };
	return kp_watched_threads_add(&sampler->watched, child);
}

static int handle_record(void *context, const struct kp_record *record, struct kp_error *err)
{
	struct sched_sampler *sampler = context;
	struct kp_sched_event event = { KP_SCHED_ENDS, record->time, .tid = record->tid };
	switch (record->kind) {
	case KP_RECORD_SAMPLE:
		if (record->event == KP_TP_TIMEOUT)
			return handle_timeout(sampler, record, err);
		return record->event < KP_TP_WAKE ? handle_block(sampler, record, err)
						  : handle_cpu_sample(sampler, record, err);
	case KP_RECORD_SWITCH:
		event.kind = record->switched_out ? KP_SCHED_LEAVES : KP_SCHED_RUNS;
		return emit(sampler, event, err);
	case KP_RECORD_LOST:
		if (record->event == KP_TP_SLEEPER_STACK || record->event == KP_TP_WAKER_STACK)
			return 0;
		break;
	case KP_RECORD_FORK:
		if (!handle_fork(sampler, record))
			return kp_no_memory(err);
		break;
	case KP_RECORD_EXIT:
		if (covers(sampler, (pid_t)record->tid) && emit(sampler, event, err))
			return -1;
		kp_watched_threads_remove(&sampler->watched, record->tid);
		break;
	default:
		break;
	}
	return sampler->records.handle(sampler->records.context, record, err);
}

static void reset_irq_state(void *irqs, void *unused)
{
	(void)unused;
	*(struct kp_irq_state *)irqs = (struct kp_irq_state){ 0 };
}

static int flush_records(struct sched_sampler *sampler, struct kp_error *err)
{
	struct kp_tracepoints *tp = &sampler->tp;
	uint64_t horizon = kp_now();
	uint64_t complete_until = UINT64_MAX;
	if (!kp_tracepoints_drain(tp, &complete_until))
		return kp_no_memory(err);
	if (complete_until != UINT64_MAX) {
		/* There is room again, so the gap ends now. Drain all that came before. */
		horizon = kp_now();
		if (!kp_tracepoints_drain(tp, &complete_until))
			return kp_no_memory(err);
	}

	uint64_t stopped = sampler->stopped_at;
	sampler->drop_from = KP_MIN(stopped, complete_until);
	struct kp_record_sink sink = { handle_record, sampler };
	if (kp_ring_set_flush(&tp->set, horizon, sink, err))
		return -1;
	sampler->drop_from = stopped;
	if (complete_until >= stopped)
		return 0;
	kp_idmap_each(sampler->irqs, reset_irq_state, NULL);
	struct kp_sched_event event = { KP_SCHED_GAP, .time = KP_MIN(horizon, stopped - 1) };
	return emit(sampler, event, err);
}

/* An unwatched task's stack is copied only if it wakes a thread that is known to be watched. */
static char *filter_for_stacks(const struct sched_sampler *sampler, const kp_pids *ids)
{
	KP_AUTO_FREE char *woken = kp_pid_filter("pid", ids, (struct kp_pid_counter){ 0 });
	if (sampler->tp.settings.wakers != KP_WAKER_STACKS_ON_THREADS)
		return KP_TAKE(woken);
	KP_AUTO_FREE char *waker = kp_pid_filter("common_pid", ids, (struct kp_pid_counter){ 0 });
	char *both;
	return woken && waker && asprintf(&both, "(%s) && !(%s)", woken, waker) >= 0 ? both : NULL;
}

static int renew_filters(struct sched_sampler *sampler, struct kp_error *err)
{
	uint64_t start = kp_clock_read(CLOCK_THREAD_CPUTIME_ID);
	KP_AUTO_VEC kp_pids ids = { 0 };
	if (!kp_watched_threads_kernel_ids(&sampler->watched, &ids))
		return kp_no_memory(err);
	KP_AUTO_FREE char *known = filter_for_stacks(sampler, &ids);
	KP_AUTO_FREE char *possible = kp_pid_filter("pid", &ids, sampler->settled);
	if (!known || !possible)
		return kp_no_memory(err);

	struct kp_tracepoints *tp = &sampler->tp;
	kp_tracepoint_fds *wakers = &sampler->wakers;
	bool first = !wakers->count;
	sampler->retired_wakers = *wakers;
	*wakers = (kp_tracepoint_fds){ 0 };
	const char *woken = sampler->watched.same_ids ? possible : NULL;
	if (kp_tracepoints_open(tp, KP_TP_WAKE, -1, woken, wakers, err) ||
	    kp_tracepoints_open(tp, KP_TP_IRQ_WAKE, -1, woken, wakers, err) ||
	    kp_tracepoints_open(tp, KP_TP_WAKER_STACK, -1, known, wakers, err))
		return -1;
	kp_tracepoints_enable(wakers, true);
	kp_tracepoints_enable(&sampler->retired_wakers, false);
	sampler->watched.changed = false;
	uint64_t cost = first ? 0 : kp_clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
	sampler->paid_at = KP_MAX(sampler->paid_at, kp_now()) + cost * renewal_share;
	return 0;
}

static int enable_pending(struct sched_sampler *sampler, struct kp_error *err)
{
	KP_EACH(attachment, &sampler->attachments) {
		if (!attachment->enabled)
			kp_tracepoints_enable(&attachment->fds, true);
		attachment->enabled = true;
	}
	sampler->pending = false;

	uint64_t now = kp_now();
	KP_AUTO_VEC kp_pids tids = { 0 };
	if (!kp_watched_threads_announce(&sampler->watched, &tids))
		return kp_no_memory(err);
	KP_EACH(tid, &tids) {
		struct kp_sched_event event = { KP_SCHED_WATCHED, now, .tid = (uint32_t)*tid };
		if (emit(sampler, event, err))
			return -1;
	}
	return 0;
}

static int drain(void *self, struct kp_error *err)
{
	struct sched_sampler *sampler = self;
	if (flush_records(sampler, err))
		return -1;
	kp_tracepoints_close(&sampler->tp, &sampler->retired_wakers);
	if (!sampler->on)
		return 0;
	/* The filters must include a thread before its first wait is seen. */
	if (sampler->pending)
		return renew_filters(sampler, err) ?: enable_pending(sampler, err);
	bool due = sampler->watched.changed && kp_now() + renewal_credit >= sampler->paid_at;
	return due ? renew_filters(sampler, err) : 0;
}

/* The number of times that the attachment's threads have blocked, including lost records. */
static uint64_t count_blocks(const struct attachment *attachment)
{
	uint64_t count = 0;
	KP_EACH(event, &attachment->fds)
		count += event->index == KP_TP_BLOCK ? kp_ring_event_read(event).count : 0;
	return count;
}

static int maintain(void *self, struct kp_error *err)
{
	struct sched_sampler *sampler = self;
	KP_EACH(attachment, &sampler->attachments)
		attachment->dead =
			attachment->fds.count && kp_ring_event_has_ended(attachment->fds.items);
	/* The last records of an attachment must be decoded before it is closed. */
	if (drain(sampler, err))
		return -1;
	size_t kept = 0;
	KP_EACH(attachment, &sampler->attachments) {
		if (attachment->dead) {
			sampler->blocks += count_blocks(attachment);
			kp_tracepoints_close(&sampler->tp, &attachment->fds);
		} else {
			sampler->attachments.items[kept++] = *attachment;
		}
	}
	sampler->attachments.count = kept;

	if (sampler->settled.limit) {
		sampler->watched.changed |= sampler->settled.last != sampler->latest.last;
		sampler->settled = sampler->latest;
		sampler->latest = kp_pid_counter_read();
	}
	return 0;
}

static void read_totals(void *self, struct kp_totals *totals)
{
	const struct sched_sampler *sampler = self;
	uint64_t blocks = sampler->blocks - sampler->late_blocks;
	KP_EACH(attachment, &sampler->attachments)
		blocks += count_blocks(attachment);
	*totals = (struct kp_totals){ .events[0].reading.count = blocks };
}

static int finish(void *self, struct kp_totals *totals, struct kp_error *err)
{
	if (flush_records(self, err))
		return -1;
	read_totals(self, totals);
	return 0;
}

static const struct kp_sampler_ops ops = {
	destroy, covers,   attach,      set_sampling, add_descriptors,
	drain,   maintain, read_totals, finish,       .report_switches = NULL,
};

KP_DEFINE_CLEANUP(struct sched_sampler, destroy)

struct kp_sampler *kp_sched_sampler_create(const struct kp_sched_settings *settings,
					   struct kp_record_sink records,
					   struct kp_sched_event_sink events, struct kp_error *err)
{
	KP_AUTO(destroy_p) struct sched_sampler *sampler = calloc(1, sizeof *sampler);
	if (!sampler)
		return kp_no_memory_null(err);
	sampler->base.ops = &ops;
	sampler->records = records;
	sampler->events = events;
	sampler->irqs = kp_idmap_create(sizeof(struct kp_irq_state));
	if (!sampler->irqs || !kp_watched_threads_init(&sampler->watched))
		return kp_no_memory_null(err);
	if (settings->inherit && sampler->watched.same_ids)
		sampler->settled = sampler->latest = kp_pid_counter_read();

	if (kp_tracepoints_init(&sampler->tp, settings, err) ||
	    kp_tracepoints_open(&sampler->tp, KP_TP_TRACKER, -1, NULL, &sampler->trackers, err))
		return NULL;
	for (enum kp_tracepoint_kind kind = KP_TP_IRQ_ENTRY; kind < KP_TP_TRACKER; kind++) {
		if (kp_tracepoints_open(&sampler->tp, kind, -1, NULL, &sampler->interrupts, err))
			return NULL;
	}
	kp_tracepoints_enable(&sampler->trackers, true);
	return &KP_TAKE(sampler)->base;
}

size_t kp_sched_sampler_thread_count(const struct kp_sampler *sampler)
{
	return ((const struct sched_sampler *)sampler)->watched.count;
}
