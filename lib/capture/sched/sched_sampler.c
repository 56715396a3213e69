#include "capture/sched/sched_sampler.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/sched/irq_state.h"
#include "capture/sched/pid_filter.h"
#include "capture/sched/watched_threads.h"

/* Renewing the filter may take one part in this many of a CPU, and run this far into debt. */
enum {
	RENEWAL_SHARE = 20
};
static const uint64_t renewal_credit = 200 * KP_MILLISECOND;

static const uint64_t decade = KP_SECOND * 3600 * 24 * 365 * 10;

struct attachment {
	kp_tracepoint_fds taps;
	bool enabled, dead;
};

struct sched_sampler {
	struct kp_sampler base;
	struct kp_record_sink records;
	struct kp_sched_event_sink turns;
	struct kp_sched_tracepoints board;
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
		kp_tracepoint_fds_close(&sampler->board, &attachment->taps);
	kp_vec_deinit(&sampler->attachments);
	kp_tracepoint_fds_close(&sampler->board, &sampler->trackers);
	kp_tracepoint_fds_close(&sampler->board, &sampler->interrupts);
	kp_tracepoint_fds_close(&sampler->board, &sampler->wakers);
	kp_tracepoint_fds_close(&sampler->board, &sampler->retired_wakers);
	kp_sched_tracepoints_deinit(&sampler->board);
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
	struct kp_sched_tracepoints *board = &sampler->board;
	struct attachment attachment = { 0 };
	kp_tracepoint_fds *taps = &attachment.taps;
	int status =
		kp_tracepoint_fds_open(board, KP_TP_BLOCK, tid, NULL, taps, err)
			?: kp_tracepoint_fds_open(board, KP_TP_SLEEPER_STACK, tid, NULL, taps, err);
	if (!status && board->settings.timeout_function) {
		char filter[64];
		snprintf(filter, sizeof filter, "function == %#" PRIx64,
			 board->settings.timeout_function);
		status = kp_tracepoint_fds_open(board, KP_TP_TIMEOUT, tid, filter, taps, err);
	}
	if (!status && board->settings.wakers == KP_WAKER_STACKS_ON_THREADS)
		status = kp_tracepoint_fds_open(board, KP_TP_WAKER_STACK, tid, NULL, taps, err);
	struct kp_watched_thread thread = { .tid = (uint32_t)tid, .since = kp_now() };
	if (!status && (!kp_watched_threads_add(&sampler->watched, thread) ||
			!kp_vec_push(&sampler->attachments, attachment)))
		status = kp_no_memory(err);
	if (status)
		kp_tracepoint_fds_close(board, &attachment.taps);
	sampler->waiting |= !status;
	return status;
}

static void set_sampling(void *self, bool on)
{
	struct sched_sampler *sampler = self;
	sampler->on = sampler->waiting = on;
	sampler->blind_from = sampler->stopped_at = on ? UINT64_MAX : kp_now();
	kp_tracepoint_fds_enable(&sampler->interrupts, on);
	if (on)
		return;
	KP_EACH(attachment, &sampler->attachments)
		kp_tracepoint_fds_enable(&attachment->taps, false);
	kp_tracepoint_fds_enable(&sampler->wakers, false);
}

static bool add_descriptors(void *self, kp_pollfds *polled)
{
	const struct sched_sampler *sampler = self;
	return kp_sched_tracepoints_add_descriptors(&sampler->board, polled);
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
		kp_trace_number(&record->sample, sampler->board.formats[record->event].task);
	struct kp_watched_thread *thread = kp_watched_threads_add(
		&sampler->watched, (struct kp_watched_thread){ .tid = record->tid,
							       .since = record->time,
							       .announced = true });
	if (!thread || !kp_watched_threads_learn(&sampler->watched, thread, (uint32_t)kernel_id))
		return kp_no_memory(err);
	sampler->late_blocks += record->event == KP_TP_BLOCK && record->time >= sampler->stopped_at;
	return tell(sampler,
		    (struct kp_sched_event){ record->event == KP_TP_BLOCK ? KP_SCHED_BLOCKS
									  : KP_SCHED_SLEEPER_STACK,
					     record->time, record->tid, .sample = record },
		    err);
}

/* The record does not say which clock the timer is on, but the calendar's is decades ahead. */
static int observe_alarm(const struct sched_sampler *sampler, const struct kp_record *record,
			 struct kp_error *err)
{
	uint64_t due =
		kp_trace_number(&record->sample, sampler->board.formats[KP_TP_TIMEOUT].subject);
	if (due > record->time + decade)
		due -= kp_clock_offset(CLOCK_REALTIME);
	return tell(sampler,
		    (struct kp_sched_event){ KP_SCHED_SETS_TIMEOUT, record->time, record->tid,
					     .expires = due },
		    err);
}

static int observe_cpu(struct sched_sampler *sampler, const struct kp_record *record,
		       struct kp_error *err)
{
	const struct kp_trace_format *format = &sampler->board.formats[record->event];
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
	if (!sampler->board.settings.inherit || !parent || record->time < parent->since)
		return true;
	return kp_watched_threads_add(&sampler->watched,
				      (struct kp_watched_thread){ .tid = record->tid,
								  .since = parent->since,
								  .announced = parent->announced });
}

static int observe(void *context, const struct kp_record *record, struct kp_error *err)
{
	struct sched_sampler *sampler = context;
	struct kp_sched_event turn = { KP_SCHED_ENDS, record->time, .tid = record->tid };
	switch (record->kind) {
	case KP_RECORD_SAMPLE:
		if (record->event == KP_TP_TIMEOUT)
			return observe_alarm(sampler, record, err);
		return (record->event < KP_TP_WAKE ? observe_block : observe_cpu)(sampler, record,
										  err);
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
	struct kp_sched_tracepoints *board = &sampler->board;
	uint64_t horizon = kp_now();
	uint64_t whole_until = UINT64_MAX;
	bool ok = kp_sched_tracepoints_drain(board, &whole_until);
	bool gap = whole_until != UINT64_MAX;
	/* The gap ends now that there is room, and a second pass gets all that lies before. */
	if (gap) {
		horizon = kp_now();
		ok = ok && kp_sched_tracepoints_drain(board, &whole_until);
	}
	if (!ok)
		return kp_no_memory(err);

	uint64_t stopped = sampler->stopped_at;
	sampler->blind_from = KP_MIN(stopped, whole_until);
	if (kp_ordered_events_flush(&board->queue, board->decoder, horizon,
				    (struct kp_record_sink){ observe, sampler }, err))
		return -1;
	sampler->blind_from = stopped;
	if (whole_until >= stopped)
		return 0;
	kp_idmap_each(sampler->serving, forget_serving, NULL);
	return tell(sampler,
		    (struct kp_sched_event){ KP_SCHED_GAP, .time = KP_MIN(horizon, stopped - 1) },
		    err);
}

/* A stranger's stack is copied only if it wakes a thread that is known to be watched. */
static char *filter_for_stacks(const struct sched_sampler *sampler, const kp_pids *ids)
{
	KP_AUTO_FREE char *woken = kp_pid_filter("pid", ids, (struct kp_pid_counter){ 0 });
	if (sampler->board.settings.wakers != KP_WAKER_STACKS_ON_THREADS)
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

	bool first = !sampler->wakers.count;
	sampler->retired_wakers = sampler->wakers;
	sampler->wakers = (kp_tracepoint_fds){ 0 };
	const char *woken = sampler->watched.same_numbers ? possible : NULL;
	if (kp_tracepoint_fds_open(&sampler->board, KP_TP_WAKE, -1, woken, &sampler->wakers, err) ||
	    kp_tracepoint_fds_open(&sampler->board, KP_TP_IRQ_WAKE, -1, woken, &sampler->wakers,
				   err) ||
	    kp_tracepoint_fds_open(&sampler->board, KP_TP_WAKER_STACK, -1, known, &sampler->wakers,
				   err))
		return -1;
	kp_tracepoint_fds_enable(&sampler->wakers, true);
	kp_tracepoint_fds_enable(&sampler->retired_wakers, false);
	sampler->watched.changed = false;
	uint64_t cost = first ? 0 : kp_clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
	sampler->renewals_paid_at =
		KP_MAX(sampler->renewals_paid_at, kp_now()) + cost * RENEWAL_SHARE;
	return 0;
}

static int enable_waiting(struct sched_sampler *sampler, struct kp_error *err)
{
	KP_EACH(attachment, &sampler->attachments) {
		if (!attachment->enabled)
			kp_tracepoint_fds_enable(&attachment->taps, true);
		attachment->enabled = true;
	}
	sampler->waiting = false;

	uint64_t now = kp_now();
	KP_AUTO_VEC kp_pids tids = { 0 };
	if (!kp_watched_threads_announce(&sampler->watched, &tids))
		return kp_no_memory(err);
	KP_EACH(tid, &tids) {
		if (tell(sampler,
			 (struct kp_sched_event){ KP_SCHED_WATCHED, now, .tid = (uint32_t)*tid },
			 err))
			return -1;
	}
	return 0;
}

static int drain(void *self, struct kp_error *err)
{
	struct sched_sampler *sampler = self;
	if (take_records(sampler, err))
		return -1;
	kp_tracepoint_fds_close(&sampler->board, &sampler->retired_wakers);
	if (!sampler->on)
		return 0;
	/* The filter must know a thread before its first wait is seen. */
	if (sampler->waiting)
		return renew_wakers(sampler, err) ?: enable_waiting(sampler, err);
	bool due =
		sampler->watched.changed && kp_now() + renewal_credit >= sampler->renewals_paid_at;
	return due ? renew_wakers(sampler, err) : 0;
}

/* True once its thread, and all that inherited from it, have ended. */
static bool is_dead(const struct attachment *attachment)
{
	struct pollfd state = { .fd = attachment->taps.count ? attachment->taps.items->fd : -1 };
	return poll(&state, 1, 0) == 1 && (state.revents & POLLHUP);
}

static int maintain(void *self, struct kp_error *err)
{
	struct sched_sampler *sampler = self;
	KP_EACH(attachment, &sampler->attachments)
		attachment->dead = is_dead(attachment);
	/* Their last records must be decoded before they are forgotten. */
	if (drain(sampler, err))
		return -1;
	size_t kept = 0;
	KP_EACH(attachment, &sampler->attachments) {
		if (attachment->dead) {
			sampler->blocks += kp_tracepoint_fds_count(&attachment->taps, KP_TP_BLOCK);
			kp_tracepoint_fds_close(&sampler->board, &attachment->taps);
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
	*totals = (struct kp_totals){ .events[0].reading.count =
					      sampler->blocks - sampler->late_blocks };
	KP_EACH(attachment, &sampler->attachments)
		totals->events[0].reading.count +=
			kp_tracepoint_fds_count(&attachment->taps, KP_TP_BLOCK);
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
	KP_AUTO(destroy_p) struct sched_sampler *sampler = malloc(sizeof *sampler);
	if (!sampler)
		return kp_no_memory_null(err);
	*sampler =
		(struct sched_sampler){ .base.methods = &methods,
					.records = records,
					.turns = turns,
					.serving = kp_idmap_create(sizeof(struct kp_irq_state)) };
	if (!sampler->serving || !kp_watched_threads_init(&sampler->watched))
		return kp_no_memory_null(err);
	if (settings->inherit && sampler->watched.same_numbers)
		sampler->settled = sampler->latest = kp_pid_counter_read();

	if (kp_sched_tracepoints_init(&sampler->board, settings, err) ||
	    kp_tracepoint_fds_open(&sampler->board, KP_TP_TRACKER, -1, NULL, &sampler->trackers,
				   err))
		return NULL;
	for (enum kp_tracepoint_kind kind = KP_TP_IRQ_ENTRY; kind < KP_TP_TRACKER; kind++) {
		if (kp_tracepoint_fds_open(&sampler->board, kind, -1, NULL, &sampler->interrupts,
					   err))
			return NULL;
	}
	kp_tracepoint_fds_enable(&sampler->trackers, true);
	return &KP_TAKE(sampler)->base;
}

size_t kp_sched_sampler_threads(const struct kp_sampler *sampler)
{
	return ((const struct sched_sampler *)sampler)->watched.count;
}
