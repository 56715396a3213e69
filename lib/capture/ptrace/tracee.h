/* tracee.h - sample one traced thread.
 *
 * Only a thread that was on a CPU at the tick may be sampled, but /proc shows state R for a thread
 * on a run queue too. Comparing its schedstat before the interrupt and after the stop tells the two
 * apart. An unchanged schedstat also means that a sleeping thread costs one read per tick.
 */
#ifndef KP_CAPTURE_PTRACE_TRACEE_H
#define KP_CAPTURE_PTRACE_TRACEE_H

#include "base/containers/idmap.h"
#include "capture/ptrace/reported_maps.h"
#include "capture/ptrace/syscall_restart.h"
#include "capture/sampler/plan.h"
#include "capture/sys/procfs.h"

/* The state of the tracer process. It is never freed. */
struct kp_tracer {
	const struct kp_plan *plan;
	int socket; /* for requests; -1 after KP_TRACER_QUIT */
	struct kp_record_pipe pipe;
	uint64_t next_flush;
	struct kp_idmap *threads, *processes; /* see tracees.c */
	size_t thread_count;
	uint8_t *stack; /* a buffer for one stack copy; NULL if stacks are not wanted */

	bool sampling;
	uint64_t period, jitter; /* a tick falls in the first `jitter` of each period */
	uint64_t ticks;
	uint64_t tick, next_tick; /* the times of the latest tick and the next */
	uint32_t tick_cpu;        /* where the tracer ran the latest tick */
	uint64_t woke_after;      /* the earliest that the tracer can have got its CPU */
	uint64_t stopped_by;      /* the latest that the current ptrace-stop can have begun */

	uint64_t cpu_time, lost;    /* the tracees' CPU time and lost samples, while sampling */
	char demoted[KP_NAME_SIZE]; /* as in struct kp_totals */
};

/* The fields of /proc/PID/schedstat. */
struct kp_schedstat {
	uint64_t run_time;   /* lags by up to a jiffy while the thread runs */
	uint64_t wait_time;  /* on a run queue */
	uint64_t timeslices; /* how many times the thread was given a CPU */
};

struct kp_tracee {
	pid_t pid, tid;
	char comm[KP_NAME_SIZE];
	struct kp_reported_maps *maps; /* shared by the threads of a process */
	int stat_fd;                   /* its schedstat file, or -1 */
	struct kp_schedstat stat;      /* as last read */
	uint64_t active_at;            /* when `stat` was last found changed */
	uint64_t cpu_time, hits;       /* while sampling */
	uint64_t preemptions;
	uint32_t cpu;

	bool interrupted;            /* PTRACE_INTERRUPT was sent, and no stop has come yet */
	bool sample_pending;         /* a tick wants a sample at the next ptrace-stop */
	struct kp_schedstat at_tick; /* `stat` at that tick */
	uint64_t preempted_at;       /* when the tracer took the tracee's CPU for that tick, or 0 */
	uint64_t extra_ticks;        /* later ticks that found it still running in the kernel */
	struct kp_restart restart;
};

void kp_tracee_init(struct kp_tracee *tracee, pid_t pid, pid_t tid, struct kp_reported_maps *maps);
struct kp_record kp_tracee_record(const struct kp_tracee *tracee, enum kp_record_kind kind);

/* Rereads schedstat, and adds up CPU time. False if the tracee has certainly not run. */
bool kp_tracee_update_stat(struct kp_tracee *tracee, struct kp_tracer *tracer);

/* Interrupts the tracee if it is running, or if its restarted system call has timed out. */
void kp_tracee_tick(struct kp_tracee *tracee, struct kp_tracer *tracer);

/* Call this at every ptrace-stop: it emits the pending samples. Returns the latest time at which
 * the tracee can have entered its current system call. */
uint64_t kp_tracee_on_stop(struct kp_tracee *tracee, const struct kp_regs *regs,
			   struct kp_tracer *tracer);

#endif
