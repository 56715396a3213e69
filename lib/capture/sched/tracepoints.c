#include "capture/sched/tracepoints.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "capture/events/tracepoint.h"
#include "capture/sys/perf_event_open.h"
#include "capture/sys/perf_regs.h"

enum {
	LARGEST_RING = 8 << 20, /* a tenth of a second at 100,000 wakeups a second */
	SMALLEST_RING = 128 << 10,
	ALL_RINGS = 256 << 20,
	LARGEST_RECORD = 8 << 10,         /* of any but a stack */
	STACK_BYTES_A_SECOND = 256 << 20, /* beyond this, their rings are left to fill */
};

static const uint64_t longest_burst_of_stacks = 200 * KP_MILLISECOND;

/* 0x08 is KP_IN_HARDIRQ, and 0x58 adds KP_IN_SOFTIRQ and KP_IN_NMI. 0xff is every state of a task
 * but running. */
#define IN_HARDIRQ "common_flags & 0x08"
#define IN_TASK "!(common_flags & 0x58)"
#define BLOCKING "prev_state & 0xff"

static const struct {
	const char *tracepoint, *subject, *filter;
	bool copies_stack;
} kinds[KP_TP_KIND_COUNT] = {
	[KP_TP_BLOCK] = { "sched/sched_switch", NULL, BLOCKING, false },
	[KP_TP_SLEEPER_STACK] = { "sched/sched_switch", NULL, BLOCKING, true },
	[KP_TP_TIMEOUT] = { "timer/hrtimer_start", "softexpires", IN_TASK, false },
	[KP_TP_WAKE] = { "sched/sched_waking", "pid", "!(" IN_HARDIRQ ")", false },
	[KP_TP_IRQ_WAKE] = { "sched/sched_waking", "pid", IN_HARDIRQ, false },
	[KP_TP_WAKER_STACK] = { "sched/sched_waking", "pid", IN_TASK, true },
	[KP_TP_IRQ_ENTRY] = { "irq/irq_handler_entry", "name", NULL, false },
	[KP_TP_IRQ_EXIT] = { "irq/irq_handler_exit", NULL, NULL, false },
	[KP_TP_SOFTIRQ_ENTRY] = { "irq/softirq_entry", "vec", NULL, false },
	[KP_TP_TIMER_ENTRY] = { "timer/hrtimer_expire_entry", NULL, IN_HARDIRQ, false },
	[KP_TP_TIMER_EXIT] = { "timer/hrtimer_expire_exit", NULL, IN_HARDIRQ, false },
};

static int read_formats(struct kp_sched_tracepoints *board, struct kp_error *err)
{
	KP_AUTO_CLOSE int directory = kp_tracepoint_directory(err);
	if (directory < 0)
		return -1;
	for (size_t kind = 0; kind < KP_TP_TRACKER; kind++) {
		if (kp_trace_format_read(&board->formats[kind], directory, kinds[kind].tracepoint,
					 kinds[kind].subject, err))
			return -1;
	}
	return 0;
}

static void close_rings(struct kp_sched_tracepoints *board)
{
	KP_EACH(cpu, &board->cpus) {
		kp_ring_deinit(&cpu->turns);
		kp_ring_deinit(&cpu->stacks);
	}
	kp_vec_deinit(&board->cpus);
}

static int open_rings(struct kp_sched_tracepoints *board, const struct kp_cpuset *online,
		      size_t size, struct kp_error *err)
{
	close_rings(board);
	KP_EACH_CPU(number, online) {
		if (!kp_vec_push(&board->cpus, (struct kp_sched_cpu){ .number = number }))
			return kp_no_memory(err);
		struct kp_sched_cpu *cpu = kp_vec_last(&board->cpus);
		if (kp_ring_init(&cpu->turns, number, size, err) ||
		    (board->settings.stack_size && kp_ring_init(&cpu->stacks, number, size, err)))
			return -1;
	}
	return 0;
}

int kp_sched_tracepoints_init(struct kp_sched_tracepoints *board,
			      const struct kp_sched_settings *settings, struct kp_error *err)
{
	struct kp_cpuset online;
	*board = (struct kp_sched_tracepoints){ .settings = *settings,
						.decoder = kp_decoder_create() };
	if (!board->decoder)
		return kp_no_memory(err);
	if (read_formats(board, err) || kp_cpuset_online(&online, err))
		return -1;

	size_t size = LARGEST_RING;
	while (size > SMALLEST_RING && 2 * size * kp_cpuset_count(&online) > ALL_RINGS)
		size /= 2;
	for (; open_rings(board, &online, size, err); size /= 2) {
		if (size == SMALLEST_RING || (err->errnum != EPERM && err->errnum != ENOMEM))
			return -1;
	}
	return 0;
}

void kp_sched_tracepoints_deinit(struct kp_sched_tracepoints *board)
{
	close_rings(board);
	kp_ordered_events_deinit(&board->queue);
	kp_decoder_destroy(KP_TAKE(board->decoder));
}

static struct perf_event_attr attr_of(const struct kp_sched_tracepoints *board,
				      enum kp_tracepoint_kind kind, bool on_thread)
{
	const struct kp_sched_settings *settings = &board->settings;
	if (kind == KP_TP_TRACKER)
		return kp_plan_tracker_attr(&settings->access);

	struct perf_event_attr attr = kp_plan_common_attr(
		(struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
					  .config = board->formats[kind].id,
					  .sample_period = 1,
					  .sample_type = PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD },
		&settings->access);
	attr.inherit = settings->inherit && on_thread;
	attr.context_switch = kind == KP_TP_BLOCK;
	if (kind == KP_TP_IRQ_WAKE ||
	    (kind == KP_TP_WAKE && settings->wakers != KP_NO_WAKER_STACKS) ||
	    (kind == KP_TP_BLOCK && settings->stack_size)) {
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr.exclude_callchain_user = 1;
	}
	if (kinds[kind].copies_stack && KP_NATIVE_MACHINE != EM_NONE) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.sample_regs_user = KP_USER_REGISTERS;
		attr.sample_stack_user = settings->stack_size;
	}
	return attr;
}

static int set_filter(int fd, const char *own, const char *more)
{
	if (!own || !more)
		return own || more ? ioctl(fd, PERF_EVENT_IOC_SET_FILTER, own ?: more) : 0;
	char *both;
	if (asprintf(&both, "(%s) && (%s)", own, more) < 0)
		return -1;
	KP_AUTO_FREE char *owned = both;
	return ioctl(fd, PERF_EVENT_IOC_SET_FILTER, owned);
}

static int explain(enum kp_tracepoint_kind kind, int errnum, struct kp_error *err)
{
	kp_describe(err, errnum, "cannot watch %s", kinds[kind].tracepoint ?: "processes");
	if (errnum == EMFILE)
		kp_hint(err, "Raise the limit with ulimit -n, or choose threads with --tid.");
	else if (errnum == EPERM || errnum == EACCES)
		kp_hint(err, "Run kprof with sudo.");
	return -1;
}

int kp_tracepoint_fds_open(struct kp_sched_tracepoints *board, enum kp_tracepoint_kind kind,
			   pid_t tid, const char *filter, kp_tracepoint_fds *taps,
			   struct kp_error *err)
{
	if ((kinds[kind].copies_stack && !board->settings.stack_size) ||
	    (kind == KP_TP_WAKER_STACK && board->settings.wakers == KP_NO_WAKER_STACKS))
		return 0;
	struct perf_event_attr attr = attr_of(board, kind, tid >= 0);
	KP_EACH(cpu, &board->cpus) {
		const struct kp_ring *ring = kinds[kind].copies_stack ? &cpu->stacks : &cpu->turns;
		int opened = kp_perf_open(&attr, tid, (int)cpu->number);
		KP_AUTO_CLOSE int fd = tid < 0 ? opened : kp_keep_fd_if_plentiful(opened);
		if (fd < 0 && errno == ENODEV) /* the CPU has gone offline */
			continue;
		struct kp_tracepoint_fd tap = { .fd = fd, .kind = kind };
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &tap.id) ||
		    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
		    set_filter(fd, kinds[kind].filter, filter))
			return explain(kind, errno, err);
		if (!kp_decoder_add(board->decoder, tap.id, &attr, kind, 0) ||
		    !kp_vec_push(taps, tap))
			return kp_no_memory(err);
		kp_take_fd(&fd);
	}
	return 0;
}

void kp_tracepoint_fds_close(struct kp_sched_tracepoints *board, kp_tracepoint_fds *taps)
{
	KP_EACH(tap, taps) {
		kp_decoder_remove(board->decoder, tap->id);
		close(tap->fd);
	}
	kp_vec_deinit(taps);
}

void kp_tracepoint_fds_enable(const kp_tracepoint_fds *taps, bool on)
{
	KP_EACH(tap, taps)
		ioctl(tap->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t kp_tracepoint_fds_count(const kp_tracepoint_fds *taps, enum kp_tracepoint_kind kind)
{
	uint64_t count = 0;
	KP_EACH(tap, taps) {
		struct kp_event_count reading;
		if (tap->kind == kind && read(tap->fd, &reading, sizeof reading) > 0)
			count += reading.count;
	}
	return count;
}

bool kp_sched_tracepoints_add_descriptors(const struct kp_sched_tracepoints *board,
					  kp_pollfds *polled)
{
	bool stacks = board->settings.stack_size &&
		      board->stacks_paid_at < kp_now() + longest_burst_of_stacks;
	KP_EACH(cpu, &board->cpus) {
		if (!kp_vec_push(polled, (struct pollfd){ cpu->turns.fd, POLLIN, 0 }) ||
		    (stacks && !kp_vec_push(polled, (struct pollfd){ cpu->stacks.fd, POLLIN, 0 })))
			return false;
	}
	return true;
}

static bool drain_turns(struct kp_sched_tracepoints *board, struct kp_ring *ring,
			uint64_t *whole_until)
{
	long drained = kp_ring_drain(ring, board->decoder, &board->queue);
	if (drained < 0)
		return false;
	/* The kernel tells of a loss only when it has room again, and by then the other CPUs'
	 * records of that time have been taken for the whole story. */
	if ((size_t)drained + kp_ring_used(ring) + LARGEST_RECORD < ring->size)
		return true;
	uint64_t last = 0;
	if (drained && !kp_ordered_events_last_time(&board->queue, board->decoder, &last))
		return false;
	*whole_until = KP_MIN(*whole_until, last);
	return true;
}

bool kp_sched_tracepoints_drain(struct kp_sched_tracepoints *board, uint64_t *whole_until)
{
	uint64_t now = kp_now();
	uint64_t paid_at = KP_MAX(board->stacks_paid_at, now);
	KP_EACH(cpu, &board->cpus) {
		long bytes = cpu->stacks.page
				     ? kp_ring_drain(&cpu->stacks, board->decoder, &board->queue)
				     : 0;
		if (bytes < 0 || !drain_turns(board, &cpu->turns, whole_until))
			return false;
		paid_at += (uint64_t)bytes * KP_SECOND / STACK_BYTES_A_SECOND;
	}
	board->stacks_paid_at = KP_MIN(paid_at, now + 2 * longest_burst_of_stacks);
	return true;
}
