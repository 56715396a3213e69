/* tracee.h - one traced thread: whether it is running, and what to do when it stops.
 *
 * A sample must be of a thread that was on a CPU at the tick, but /proc says "running" of those
 * that wait for one too. The scheduler's own counts, from before the interrupt and after the stop,
 * tell them apart. They also spare a sleeping thread all but one read at each tick.
 */
#ifndef KP_CAPTURE_PTRACE_TRACEE_H
#define KP_CAPTURE_PTRACE_TRACEE_H

#include "capture/ptrace/maps_poll.h"
#include "capture/ptrace/syscall_restart.h"
#include "capture/sampler/plan.h"
#include "capture/sys/procfs.h"

/* What all the threads share. */
struct kp_tracer_state {
	const struct kp_plan *plan;
	uint64_t period;
	uint64_t jitter; /* how far into its period a tick may be */
	bool sampling;
	bool wants_calls;    /* samples of threads that are in a system call */
	uint64_t tick;       /* when the tracer woke for the latest */
	uint32_t tick_cpu;   /* and where */
	uint64_t arrived_by; /* the tracer was given its CPU no sooner than this */
	uint64_t stopped_by; /* the stop that is in hand came no later */
	uint8_t *stack;      /* room for one copy, if stacks are wanted */
	struct kp_record_pipe outbox;
	uint64_t cpu_time, lost; /* while sampling */
};

/* The fields of /proc/PID/schedstat. */
struct kp_schedstat {
	uint64_t running, waiting; /* the first lags by up to a jiffy while the thread runs */
	uint64_t count;            /* the times that it was given a CPU */
};

struct kp_tracee {
	pid_t pid, tid;
	char name[KP_NAME_SIZE];
	struct kp_reported_maps *mappings; /* those of its process */
	int schedstat;                     /* or -1 */
	struct kp_schedstat turns;         /* as last read */
	uint64_t active_at;                /* when they were last found changed */
	uint64_t cpu_time, hits;           /* while sampling */
	uint64_t preemptions;
	uint32_t cpu;

	bool interrupted;
	bool caught;                      /* a tick is waiting for it to stop */
	struct kp_schedstat caught_turns; /* as they were then */
	uint64_t displaced_at;            /* when the tracer had taken its CPU, or 0 */
	uint64_t later_ticks;             /* that have found it still running in the kernel */
	struct kp_restart redo;
};

void kp_tracee_init(struct kp_tracee *tracee, pid_t pid, pid_t tid,
		    struct kp_reported_maps *mappings);
void kp_tracee_deinit(struct kp_tracee *tracee);

struct kp_record kp_tracee_record(const struct kp_tracee *tracee, enum kp_record_kind kind);

/* Adds the CPU time that it has used. False if it has certainly not run since the last call. */
bool kp_tracee_measure(struct kp_tracee *tracee, struct kp_tracer_state *tracing);

/* Interrupts it, if it is running or its call has timed out. */
void kp_tracee_tick(struct kp_tracee *tracee, struct kp_tracer_state *tracing);

/* At any stop: posts the samples that were waiting for one. Returns the latest time at which it can
 * have made the call that it is in. */
uint64_t kp_tracee_stopped(struct kp_tracee *tracee, const struct kp_regs *stopped,
			   struct kp_tracer_state *tracing);

#endif
