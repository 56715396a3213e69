#include "session/wakeups/waker.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

/* The two records of one waking are a microsecond apart, unless a hypervisor comes between them. */
static const uint64_t furthest_apart = 20 * KP_MILLISECOND;

/* On x86 the interrupts that CPUs send each other have no handler with a name, but each has an
 * entry point of its own. */
static const char *vector_name(const struct kp_space *space, const struct kp_sample *sample)
{
	static const char *const prefixes[] = { "asm_sysvec_", "fred_sysvec_" };
	const struct kp_kallsyms *symbols = kp_space_kernel_symbols(space);
	for (size_t i = 0; symbols && i < sample->chain_length; i++) {
		struct kp_kernel_symbols found =
			kp_kallsyms_in(symbols, kp_kallsyms_around(symbols, sample->chain[i]));
		for (size_t j = 0; found.count && j < KP_COUNT(prefixes); j++) {
			if (kp_starts_with(found.items->name, prefixes[j]))
				return found.items->name + strlen(prefixes[j]);
		}
	}
	return "unknown";
}

static const char *cause_of(const struct kp_turn *turn, const struct kp_space *space,
			    struct kp_strings *strings)
{
	const char *name = turn->interrupt;
	switch (turn->context) {
	case KP_WAKING_TIMER:
		return kp_intern(strings, KP_TIMER);
	case KP_WAKING_IRQ:
		return kp_internf(strings, "[irq %s]",
				  *name ? name : vector_name(space, &turn->sample->sample));
	case KP_WAKING_SOFTIRQ:
		return kp_internf(strings, "[softirq %s]", *name ? name : "unknown");
	default:
		return kp_intern(strings, "[idle]");
	}
}

int kp_waking_take(struct kp_waking *waking, const struct kp_turn *turn, bool stacks,
		   struct kp_space *space, struct kp_strings *strings, struct kp_error *err)
{
	bool by_task = turn->context == KP_WAKING_TASK;
	struct kp_place place = { .thread = KP_NONE };
	if (by_task && kp_space_identify(space, turn->sample, &place, err))
		return -1;
	waking->time = turn->time;
	waking->thread = place.thread;
	waking->cause = by_task ? NULL : cause_of(turn, space, strings);
	if (!by_task && !waking->cause)
		return kp_no_memory(err);
	return stacks ? kp_half_take(&waking->stack.kernel, space, turn->sample,
				     by_task ? KP_CONTEXT_KERNEL : KP_CONTEXT_IRQ, err)
		      : 0;
}

void kp_waking_forget(struct kp_waking *waking)
{
	waking->time = 0;
	kp_half_forget(&waking->stack.kernel);
	kp_half_forget(&waking->stack.user);
}

void kp_waking_settle(struct kp_waking *waking)
{
	struct kp_stack_half *user = &waking->stack.user;
	if (user->tid != waking->stack.kernel.tid ||
	    KP_MAX(user->time, waking->time) - KP_MIN(user->time, waking->time) > furthest_apart)
		kp_half_forget(user);
}
