/* split_stack.h - a stack whose kernel half and user half come in different records. */
#ifndef KP_SESSION_WAKEUPS_SPLIT_STACK_H
#define KP_SESSION_WAKEUPS_SPLIT_STACK_H

#include "space/machine.h"

struct kp_stack_half {
	kp_sites sites;
	uint64_t time; /* 0 if it has not come */
	uint32_t tid;
	bool from_proc; /* it was read from /proc at that time, and not from a record */
};

/* Zeroed, it has neither. */
struct kp_split_stack {
	struct kp_stack_half kernel, user;
};

void kp_split_stack_deinit(struct kp_split_stack *split);

static inline void kp_stack_half_clear(struct kp_stack_half *half)
{
	*half = (struct kp_stack_half){ .sites = { half->sites.items, 0, half->sites.capacity } };
}

static inline void kp_split_stack_clear(struct kp_split_stack *split)
{
	kp_stack_half_clear(&split->kernel);
	kp_stack_half_clear(&split->user);
}

/* Takes whatever stack the sample has. */
int kp_stack_half_set(struct kp_stack_half *half, struct kp_machine *machine,
		      const struct kp_record *sample, enum kp_context context,
		      struct kp_error *err);

/* Puts both together in *stack. If a user half is `expected` and is missing, the stack is cut
 * there. Returns 1 if it is cut for want of a copy, 0 if not, and -1 on failure. */
int kp_split_stack_join(const struct kp_split_stack *split, bool expected,
			struct kp_machine *machine, const struct kp_catalog *catalog,
			kp_sites *stack, struct kp_error *err);

#endif
