/* thread_states.h - turn the scheduler events of each thread into waits.
 *
 * A thread's state is unknown when it is first watched, and after lost records. It is then presumed
 * to be blocked, but that wait counts only if a wakeup is seen or /proc confirms it. So a wait may
 * be reported as shorter than it was, but never as longer.
 */
#ifndef KP_SESSION_WAKEUPS_THREAD_STATES_H
#define KP_SESSION_WAKEUPS_THREAD_STATES_H

#include "capture/sched/proc_stack.h"
#include "capture/sched/sched_event.h"
#include "profile/data/waits.h"
#include "space/machine.h"

struct kp_thread_states {
	struct kp_waits *waits;
	struct kp_machine *machine;
	struct kp_catalog *catalog;
	struct kp_idmap *threads;
	struct kp_proc_stack proc_stack;
	kp_sites sleeper_stack, waker_stack; /* scratch space for the wait being counted */
	uint64_t start;                      /* of the run; the caller sets it */
	bool behind;                         /* the last reading of /proc ran out of time */
	uint64_t accounted; /* the waits that were followed from the blocking to the end */
};

/* The arguments must outlive `states`. `stack_size` is the bytes of user stack to read. */
int kp_thread_states_init(struct kp_thread_states *states, struct kp_waits *waits,
			  struct kp_machine *machine, struct kp_catalog *catalog,
			  uint32_t stack_size, struct kp_error *err);
void kp_thread_states_deinit(struct kp_thread_states *states); /* accepts a zeroed one */

struct kp_sched_event_sink kp_thread_states_sink(struct kp_thread_states *states);

/* Reads /proc for the states and stacks that records did not give. Call it a few times a second. */
int kp_thread_states_read_proc(struct kp_thread_states *states, struct kp_error *err);

/* Call it after the last event. Counts the unfinished waits, and derives the lost waits from
 * `blocks`, the kernel's count of the times that a thread blocked. */
int kp_thread_states_finish(struct kp_thread_states *states, uint64_t end, uint64_t blocks,
			    struct kp_error *err);

#endif
