/* context.h - whether a sampled CPU was in user code, the kernel, an interrupt, a guest or idle.
 *
 * A sample identifies only the interrupted task. Its kernel callchain shows whether the kernel was
 * working for that task, handling an interrupt or idling.
 */
#ifndef KP_SPACE_MODEL_CONTEXT_H
#define KP_SPACE_MODEL_CONTEXT_H

#include "capture/bpf/kernel_names.h"
#include "capture/sys/record.h"

enum kp_context {
	KP_CONTEXT_USER,
	KP_CONTEXT_KERNEL,
	KP_CONTEXT_SOFTIRQ,
	KP_CONTEXT_IRQ,
	KP_CONTEXT_GUEST,
	KP_CONTEXT_IDLE,
	KP_CONTEXT_COUNT,
};

enum {
	KP_CONTEXT_CACHE_BITS = 11
};

/* Knows the kernel functions whose presence in a callchain shows the context. Set the first two
 * members, and zero the rest. */
struct kp_context_symbols {
	struct kp_kernel_names
		*names;        /* if NULL, interrupts count as part of what they interrupted */
	bool pid_zero_is_idle; /* false in a pid namespace, where outside tasks have pid 0 too */

	/* Recent addresses, and for each 0 or else 1 + its row in the table of those functions. */
	uint64_t addresses[1 << KP_CONTEXT_CACHE_BITS];
	uint8_t rows[1 << KP_CONTEXT_CACHE_BITS];
};

/* False if an idle CPU cannot be told from a task in another pid namespace. */
bool kp_context_symbols_know_idle(const struct kp_context_symbols *symbols);

/* True if the frames beyond this address belong to the code that was interrupted. */
bool kp_context_symbols_is_entry(struct kp_context_symbols *symbols, uint64_t address);

/* Returns a sample's context, and sets *depth to the number of callchain entries in that context.
 * The remaining entries belong to the code that it interrupted. */
enum kp_context kp_context_of(struct kp_context_symbols *symbols, const struct kp_record *sample,
			      size_t *depth);

const char *kp_context_name(enum kp_context context);

static inline bool kp_context_is_interrupt(enum kp_context context)
{
	return context == KP_CONTEXT_SOFTIRQ || context == KP_CONTEXT_IRQ;
}

static inline bool kp_context_is_kernel_mode(enum kp_context context)
{
	return context == KP_CONTEXT_KERNEL || kp_context_is_interrupt(context);
}

#endif
