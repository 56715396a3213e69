/* waker.h - the last thing to have woken a thread. */
#ifndef KP_SESSION_WAKEUPS_WAKER_H
#define KP_SESSION_WAKEUPS_WAKER_H

#include "capture/sched/sched_event.h"
#include "session/wakeups/split_stack.h"

#define KP_TIMER "[timer]"

/* Zeroed, nothing has. */
struct kp_waker {
	uint64_t time;
	uint32_t thread;   /* as in struct kp_wait_pair */
	const char *cause; /* the same */
	struct kp_split_stack stack;
};

/* Takes the turn in which it is woken; and the kernel's stack, if `stacks` is set. */
int kp_waker_set(struct kp_waker *waking, const struct kp_sched_event *turn, bool stacks,
		 struct kp_machine *space, struct kp_strings *strings, struct kp_error *err);

void kp_waker_clear(struct kp_waker *waking);

/* Forgets the user half of its stack, if that is left from an earlier waking. */
void kp_waker_drop_stale_stack(struct kp_waker *waking);

#endif
