/* waker.h - the last thing to have woken a thread. */
#ifndef KP_SESSION_WAKEUPS_WAKER_H
#define KP_SESSION_WAKEUPS_WAKER_H

#include "capture/sched/sched_event.h"
#include "session/wakeups/split_stack.h"

#define KP_TIMER "[timer]"

/* Zeroed, nothing has. */
struct kp_waking {
	uint64_t time;
	uint32_t thread;   /* as in struct kp_wait_pair */
	const char *cause; /* the same */
	struct kp_halves stack;
};

/* Takes the turn in which it is woken; and the kernel's stack, if `stacks` is set. */
int kp_waking_take(struct kp_waking *waking, const struct kp_turn *turn, bool stacks,
		   struct kp_space *space, struct kp_strings *strings, struct kp_error *err);

void kp_waking_forget(struct kp_waking *waking);

/* Forgets the user half of its stack, if that is left from an earlier waking. */
void kp_waking_settle(struct kp_waking *waking);

#endif
