#include "session/wakeups/waker.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

/* The two records of one waking are a microsecond apart, unless a hypervisor comes between them. */
static const uint64_t furthest_apart = 20 * KP_MILLISECOND;

/* On x86 the interrupts that CPUs send each other have no handler with a name, but each has an
 * entry point of its own. */
static const char *vector_name(const struct kp_machine *space, const struct kp_sample *sample)
{
	static const char *const prefixes[] = { "asm_sysvec_", "fred_sysvec_" };
	const struct kp_kallsyms *symbols = kp_machine_kernel_symbols(space);
	for (size_t i = 0; symbols && i < sample->callchain_length; i++) {
		struct kp_kernel_symbols found =
			kp_kallsyms_in(symbols, kp_kallsyms_around(symbols, sample->callchain[i]));
		for (size_t j = 0; found.count && j < KP_COUNT(prefixes); j++) {
			if (kp_starts_with(found.items->name, prefixes[j]))
				return found.items->name + strlen(prefixes[j]);
		}
	}
	return "unknown";
}

static const char *cause_of(const struct kp_sched_event *turn, const struct kp_machine *space,
			    struct kp_strings *strings)
{
	const char *name = turn->interrupt;
	switch (turn->context) {
	case KP_WAKEUP_TIMER:
		return kp_intern(strings, KP_TIMER);
	case KP_WAKEUP_IRQ:
		return kp_internf(strings, "[irq %s]",
				  *name ? name : vector_name(space, &turn->sample->sample));
	case KP_WAKEUP_SOFTIRQ:
		return kp_internf(strings, "[softirq %s]", *name ? name : "unknown");
	default:
		return kp_intern(strings, "[idle]");
	}
}

int kp_waker_set(struct kp_waker *waking, const struct kp_sched_event *turn, bool stacks,
		 struct kp_machine *space, struct kp_strings *strings, struct kp_error *err)
{
	bool by_task = turn->context == KP_WAKEUP_TASK;
	struct kp_resolved_sample place = { .thread = KP_NONE };
	if (by_task && kp_machine_identify(space, turn->sample, &place, err))
		return -1;
	waking->time = turn->time;
	waking->thread = place.thread;
	waking->cause = by_task ? NULL : cause_of(turn, space, strings);
	if (!by_task && !waking->cause)
		return kp_no_memory(err);
	return stacks ? kp_stack_half_set(&waking->stack.kernel, space, turn->sample,
					  by_task ? KP_CONTEXT_KERNEL : KP_CONTEXT_IRQ, err)
		      : 0;
}

void kp_waker_clear(struct kp_waker *waking)
{
	waking->time = 0;
	kp_stack_half_clear(&waking->stack.kernel);
	kp_stack_half_clear(&waking->stack.user);
}

void kp_waker_drop_stale_stack(struct kp_waker *waking)
{
	struct kp_stack_half *user = &waking->stack.user;
	if (user->tid != waking->stack.kernel.tid ||
	    KP_MAX(user->time, waking->time) - KP_MIN(user->time, waking->time) > furthest_apart)
		kp_stack_half_clear(user);
}
