/* context.h - what a CPU was doing when it was sampled.
 *
 * A sample names only the task that was interrupted. Whether the kernel was working for that
 * task, serving an interrupt or idling is read from its stack.
 */
#ifndef KP_SPACE_MODEL_CONTEXT_H
#define KP_SPACE_MODEL_CONTEXT_H

#include "capture/sys/record.h"
#include "code/symbols/kallsyms.h"

enum kp_context {
	KP_CONTEXT_USER,
	KP_CONTEXT_KERNEL,
	KP_CONTEXT_SOFTIRQ,
	KP_CONTEXT_IRQ,
	KP_CONTEXT_GUEST,
	KP_CONTEXT_IDLE,
	KP_CONTEXT_COUNT,
};

/* Code whose presence on a stack shows the context. */
struct kp_context_symbols {
	KP_VEC(struct kp_context_symbol {
		struct kp_range code;
		enum kp_context context;
		bool is_entry; /* the first frame of an interrupt */
	}) marks;              /* by address */
	bool pid_zero_is_idle; /* false in a pid namespace, where outsiders have that pid too */
};

/* `symbols` may be NULL: then interrupts count as part of what they interrupted.
 * False if memory ran out. */
bool kp_context_symbols_init(struct kp_context_symbols *landmarks,
			     const struct kp_kallsyms *symbols, bool sees_all_pids);
void kp_context_symbols_deinit(struct kp_context_symbols *landmarks);

/* False if samples of an idle CPU could not be told from those of a task in another namespace. */
bool kp_context_symbols_know_idle(const struct kp_context_symbols *landmarks);

/* True if the frames beyond this one are those that an interrupt broke in on. */
bool kp_context_symbols_is_entry(const struct kp_context_symbols *landmarks, uint64_t address);

/* Sets *depth to the number of entries of the sample's chain that are in that context. The rest
 * are whatever it interrupted. */
enum kp_context kp_context_of(const struct kp_context_symbols *landmarks,
			      const struct kp_record *sample, size_t *depth);

const char *kp_context_name(enum kp_context context);

static inline bool kp_context_is_kernel_mode(enum kp_context context)
{
	return context == KP_CONTEXT_KERNEL || context == KP_CONTEXT_SOFTIRQ ||
	       context == KP_CONTEXT_IRQ;
}

#endif
