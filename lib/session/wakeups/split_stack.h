/* split_stack.h - a stack whose kernel half and user half arrive in different records. */
#ifndef KP_SESSION_WAKEUPS_SPLIT_STACK_H
#define KP_SESSION_WAKEUPS_SPLIT_STACK_H

#include "space/machine.h"

struct kp_stack_half {
	kp_sites sites;
	uint64_t time; /* 0 if this half is missing */
	uint32_t tid;
	bool from_proc; /* read from /proc at that time, not from a record */
};

/* A zeroed stack has neither half. */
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

/* Sets a half to the sample's callchain. */
int kp_stack_half_set(struct kp_stack_half *half, struct kp_machine *machine,
		      const struct kp_record *sample, enum kp_context context,
		      struct kp_error *err);

/* Joins the halves in *stack. If an `expected` user half is missing, a truncation marker ends the
 * stack. Returns 1 if it is truncated for lack of a copy, 0 if not, and -1 on failure. */
int kp_split_stack_join(const struct kp_split_stack *split, bool expected,
			struct kp_machine *machine, const struct kp_catalog *catalog,
			kp_sites *stack, struct kp_error *err);

#endif
