#include "capture/sched/sched_sampler.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/sched/irq_state.h"
#include "capture/sched/pid_filter.h"
#include "capture/sched/watched_threads.h"

/* Renewing the filters may use 1/20 of a CPU, and may run this far ahead of that budget. */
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
	struct kp_sched_event_sink turns;
	struct kp_tracepoints tp;
	struct kp_watched_threads watched;
	struct kp_idmap *serving; /* by CPU */

	KP_VEC(struct attachment) attachments;
	kp_tracepoint_fds trackers, interrupts;
	kp_tracepoint_fds wakers, retired_wakers; /* the records of the latter are still to come */
	bool on, waiting;                         /* some taps are waiting to be enabled */
	uint64_t renewals_paid_at;
	uint64_t blocks;      /* counted by taps that have been closed */
	uint64_t late_blocks; /* counted as the taps were being stopped */
	uint64_t stopped_at;

	/* The birth of every thread up to the first has been seen; the second was read later. */
	struct kp_pid_counter settled, latest;
	uint64_t blind_from; /* turns from this time on are dropped */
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
	kp_idmap_destroy(sampler->serving);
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
	sampler->waiting |= !status;
	return status;
}

static void set_sampling(void *self, bool on)
{
	struct sched_sampler *sampler = self;
	sampler->on = sampler->waiting = on;
	sampler->blind_from = sampler->stopped_at = on ? UINT64_MAX : kp_now();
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

static int tell(const struct sched_sampler *sampler, struct kp_sched_event turn,
		struct kp_error *err)
{
	return turn.time < sampler->blind_from
		       ? sampler->turns.handle(sampler->turns.context, &turn, err)
		       : 0;
}

/* Its own record is the last word on whether a thread is watched: that of its birth may be lost. */
static int observe_block(struct sched_sampler *sampler, const struct kp_record *record,
			 struct kp_error *err)
{
	uint64_t kernel_id =
		kp_trace_number(&record->sample, sampler->tp.formats[record->event].task);
	struct kp_watched_thread seen = { record->tid, .since = record->time, .announced = true };
	struct kp_watched_thread *thread = kp_watched_threads_add(&sampler->watched, seen);
	if (!thread || !kp_watched_threads_learn(&sampler->watched, thread, (uint32_t)kernel_id))
		return kp_no_memory(err);
	bool is_block = record->event == KP_TP_BLOCK;
	sampler->late_blocks += is_block && record->time >= sampler->stopped_at;
	struct kp_sched_event event = { is_block ? KP_SCHED_BLOCKS : KP_SCHED_SLEEPER_STACK,
					record->time, record->tid, .sample = record };
	return tell(sampler, event, err);
}

/* The record does not say which clock the timer is on, but the calendar's is decades ahead. */
static int observe_alarm(const struct sched_sampler *sampler, const struct kp_record *record,
			 struct kp_error *err)
{
	struct kp_sched_event event = { KP_SCHED_SETS_TIMEOUT, record->time, .tid = record->tid };
	event.expires =
		kp_trace_number(&record->sample, sampler->tp.formats[KP_TP_TIMEOUT].subject);
	if (event.expires > record->time + decade)
		event.expires -= kp_clock_offset(CLOCK_REALTIME);
	return tell(sampler, event, err);
}

static int observe_cpu(struct sched_sampler *sampler, const struct kp_record *record,
		       struct kp_error *err)
{
	const struct kp_trace_format *format = &sampler->tp.formats[record->event];
	struct kp_irq_state *serving = kp_idmap_insert(sampler->serving, record->cpu);
	if (!serving)
		return kp_no_memory(err);
	if (record->event >= KP_TP_IRQ_ENTRY) {
		kp_irq_state_apply(serving, format, record);
		return 0;
	}
	uint32_t woken = (uint32_t)kp_trace_number(&record->sample, format->subject);
	struct kp_sched_event turn = {
		record->event == KP_TP_WAKER_STACK ? KP_SCHED_WAKER_STACK : KP_SCHED_WOKEN,
		record->time, kp_watched_threads_tid(&sampler->watched, woken), .sample = record
	};
	kp_irq_state_explain(serving, format, &turn);
	return turn.tid ? tell(sampler, turn, err) : 0;
}

static bool follow_birth(struct sched_sampler *sampler, const struct kp_record *record)
{
	const struct kp_watched_thread *parent =
		kp_watched_threads_find(&sampler->watched, record->fork.parent_tid);
	if (!sampler->tp.settings.inherit || !parent || record->time < parent->since)
		return true;
	struct kp_watched_thread child = { record->tid, 0, parent->since, parent->announced };
	return kp_watched_threads_add(&sampler->watched, child);
}

static int observe(void *context, const struct kp_record *record, struct kp_error *err)
{
	struct sched_sampler *sampler = context;
	struct kp_sched_event turn = { KP_SCHED_ENDS, record->time, .tid = record->tid };
	switch (record->kind) {
	case KP_RECORD_SAMPLE:
		if (record->event == KP_TP_TIMEOUT)
			return observe_alarm(sampler, record, err);
		return record->event < KP_TP_WAKE ? observe_block(sampler, record, err)
						  : observe_cpu(sampler, record, err);
	case KP_RECORD_SWITCH:
		turn.kind = record->switched_out ? KP_SCHED_LEAVES : KP_SCHED_RUNS;
		return tell(sampler, turn, err);
	case KP_RECORD_LOST:
		if (record->event == KP_TP_SLEEPER_STACK || record->event == KP_TP_WAKER_STACK)
			return 0;
		break;
	case KP_RECORD_FORK:
		if (!follow_birth(sampler, record))
			return kp_no_memory(err);
		break;
	case KP_RECORD_EXIT:
		if (covers(sampler, (pid_t)record->tid) && tell(sampler, turn, err))
			return -1;
		kp_watched_threads_remove(&sampler->watched, record->tid);
		break;
	default:
		break;
	}
	return sampler->records.handle(sampler->records.context, record, err);
}

static void forget_serving(void *serving, void *unused)
{
	(void)unused;
	*(struct kp_irq_state *)serving = (struct kp_irq_state){ 0 };
}

static int take_records(struct sched_sampler *sampler, struct kp_error *err)
{
	struct kp_tracepoints *tp = &sampler->tp;
	uint64_t horizon = kp_now();
	uint64_t complete_until = UINT64_MAX;
	bool ok = kp_tracepoints_drain(tp, &complete_until);
	bool gap = complete_until != UINT64_MAX;
	/* The gap ends now that there is room, and a second pass gets all that lies before. */
	if (gap) {
		horizon = kp_now();
		ok = ok && kp_tracepoints_drain(tp, &complete_until);
	}
	if (!ok)
		return kp_no_memory(err);

	uint64_t stopped = sampler->stopped_at;
	sampler->blind_from = KP_MIN(stopped, complete_until);
	if (kp_ring_set_flush(&tp->set, horizon, (struct kp_record_sink){ observe, sampler }, err))
		return -1;
	sampler->blind_from = stopped;
	if (complete_until >= stopped)
		return 0;
	kp_idmap_each(sampler->serving, forget_serving, NULL);
	struct kp_sched_event event = { KP_SCHED_GAP, .time = KP_MIN(horizon, stopped - 1) };
	return tell(sampler, event, err);
}

/* A stranger's stack is copied only if it wakes a thread that is known to be watched. */
static char *filter_for_stacks(const struct sched_sampler *sampler, const kp_pids *ids)
{
	KP_AUTO_FREE char *woken = kp_pid_filter("pid", ids, (struct kp_pid_counter){ 0 });
	if (sampler->tp.settings.wakers != KP_WAKER_STACKS_ON_THREADS)
		return KP_TAKE(woken);
	KP_AUTO_FREE char *tapped = kp_pid_filter("common_pid", ids, (struct kp_pid_counter){ 0 });
	char *both;
	return woken && tapped && asprintf(&both, "(%s) && !(%s)", woken, tapped) >= 0 ? both
										       : NULL;
}

static int renew_wakers(struct sched_sampler *sampler, struct kp_error *err)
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
	const char *woken = sampler->watched.same_numbers ? possible : NULL;
	if (kp_tracepoints_open(tp, KP_TP_WAKE, -1, woken, wakers, err) ||
	    kp_tracepoints_open(tp, KP_TP_IRQ_WAKE, -1, woken, wakers, err) ||
	    kp_tracepoints_open(tp, KP_TP_WAKER_STACK, -1, known, wakers, err))
		return -1;
	kp_tracepoints_enable(wakers, true);
	kp_tracepoints_enable(&sampler->retired_wakers, false);
	sampler->watched.changed = false;
	uint64_t cost = first ? 0 : kp_clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
	sampler->renewals_paid_at =
		KP_MAX(sampler->renewals_paid_at, kp_now()) + cost * renewal_share;
	return 0;
}

static int enable_waiting(struct sched_sampler *sampler, struct kp_error *err)
{
	KP_EACH(attachment, &sampler->attachments) {
		if (!attachment->enabled)
			kp_tracepoints_enable(&attachment->fds, true);
		attachment->enabled = true;
	}
	sampler->waiting = false;

	uint64_t now = kp_now();
	KP_AUTO_VEC kp_pids tids = { 0 };
	if (!kp_watched_threads_announce(&sampler->watched, &tids))
		return kp_no_memory(err);
	KP_EACH(tid, &tids) {
		struct kp_sched_event event = { KP_SCHED_WATCHED, now, .tid = (uint32_t)*tid };
		if (tell(sampler, event, err))
			return -1;
	}
	return 0;
}

static int drain(void *self, struct kp_error *err)
{
	struct sched_sampler *sampler = self;
	if (take_records(sampler, err))
		return -1;
	kp_tracepoints_close(&sampler->tp, &sampler->retired_wakers);
	if (!sampler->on)
		return 0;
	/* The filter must know a thread before its first wait is seen. */
	if (sampler->waiting)
		return renew_wakers(sampler, err) ?: enable_waiting(sampler, err);
	bool due =
		sampler->watched.changed && kp_now() + renewal_credit >= sampler->renewals_paid_at;
	return due ? renew_wakers(sampler, err) : 0;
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
	/* Their last records must be decoded before they are forgotten. */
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
	if (take_records(self, err))
		return -1;
	read_totals(self, totals);
	return 0;
}

static const struct kp_sampler_ops methods = {
	destroy, covers,   attach,      set_sampling, add_descriptors,
	drain,   maintain, read_totals, finish,
};

KP_DEFINE_CLEANUP(struct sched_sampler, destroy)

struct kp_sampler *kp_sched_sampler_create(const struct kp_sched_settings *settings,
					   struct kp_record_sink records,
					   struct kp_sched_event_sink turns, struct kp_error *err)
{
	KP_AUTO(destroy_p) struct sched_sampler *sampler = calloc(1, sizeof *sampler);
	if (!sampler)
		return kp_no_memory_null(err);
	sampler->base.methods = &methods;
	sampler->records = records;
	sampler->turns = turns;
	sampler->serving = kp_idmap_create(sizeof(struct kp_irq_state));
	if (!sampler->serving || !kp_watched_threads_init(&sampler->watched))
		return kp_no_memory_null(err);
	if (settings->inherit && sampler->watched.same_numbers)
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

size_t kp_sched_sampler_threads(const struct kp_sampler *sampler)
{
	return ((const struct sched_sampler *)sampler)->watched.count;
}
