/* thread_states.h - put the turns of each thread together into waits.
 *
 * Of a thread that has only just come to be watched, or after a gap, nothing is known. It is
 * presumed to be blocked from then on, and that wait counts only if the thread is seen to be woken,
 * or /proc agrees. So a wait may be given as shorter than it was, and never as longer.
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
	kp_sites sleeper_stack, waker_stack; /* of the wait that is being counted */
	uint64_t start;                      /* of the run; for the caller to set */
	bool behind;                         /* the last peek left some threads for the next */
	uint64_t accounted; /* the times that a thread blocked, and its wait was seen through */
};

/* The arguments must outlive the sleepers. `stack_size` is as for a sampler. */
int kp_thread_states_init(struct kp_thread_states *states, struct kp_waits *waits,
			  struct kp_machine *machine, struct kp_catalog *catalog,
			  uint32_t stack_size, struct kp_error *err);
void kp_thread_states_deinit(struct kp_thread_states *states); /* accepts zeroed sleepers */

struct kp_sched_event_sink kp_thread_states_sink(struct kp_thread_states *states);

/* Asks /proc about the waits that records have not told enough of. Call it a few times a second. */
int kp_thread_states_read_proc(struct kp_thread_states *states, struct kp_error *err);

/* After the last turn, counts the waits that are not over; and those that were lost, of the
 * `blocks` that the kernel counted. */
int kp_thread_states_finish(struct kp_thread_states *states, uint64_t end, uint64_t blocks,
			    struct kp_error *err);

#endif
