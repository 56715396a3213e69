#include "space/model/context.h"

#include "base/macros.h"

/* These go by name, because the sections that are meant to mark them do not: the one for softirqs
 * may lack the loop that runs them, and the one for interrupts holds the page fault's entry too. */
static const struct {
	const char *prefix;
	enum kp_context context;
	bool is_entry;
} entry_points[] = {
	{ "handle_softirqs", KP_CONTEXT_SOFTIRQ, false },
	{ "__do_softirq", KP_CONTEXT_SOFTIRQ, false },
	{ "asm_common_interrupt", KP_CONTEXT_IRQ, true },
	{ "asm_spurious_interrupt", KP_CONTEXT_IRQ, true },
	{ "asm_sysvec_", KP_CONTEXT_IRQ, true },
	{ "fred_extint", KP_CONTEXT_IRQ, true },
	{ "fred_sysvec_", KP_CONTEXT_IRQ, true },
	{ "__handle_irq_event_percpu", KP_CONTEXT_IRQ, false },
	{ "call_on_irq_stack", KP_CONTEXT_IRQ, false },
	{ "do_interrupt_handler", KP_CONTEXT_IRQ, true },
	{ "do_idle", KP_CONTEXT_IDLE, false },
	{ "cpu_startup_entry", KP_CONTEXT_IDLE, false },
	/* On its way out of an interrupt, a task does its own work again: signals, scheduling. */
	{ "irqentry_exit", KP_CONTEXT_KERNEL, false },
	{ "exit_to_user_mode_", KP_CONTEXT_KERNEL, false },
	{ "preempt_schedule_irq", KP_CONTEXT_KERNEL, false },
};

static int by_start(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_context_symbol *)a)->code.start,
			  ((const struct kp_context_symbol *)b)->code.start);
}

bool kp_context_symbols_init(struct kp_context_symbols *landmarks,
			     const struct kp_kallsyms *symbols, bool sees_all_pids)
{
	*landmarks = (struct kp_context_symbols){ .pid_zero_is_idle = sees_all_pids };
	for (size_t i = 0; symbols && i < KP_COUNT(entry_points); i++) {
		KP_AUTO_VEC kp_ranges found = { 0 };
		if (!kp_kallsyms_find(symbols, entry_points[i].prefix, &found))
			return false;
		KP_EACH(code, &found) {
			if (!kp_vec_push(&landmarks->marks,
					 (struct kp_context_symbol){ *code, entry_points[i].context,
								     entry_points[i].is_entry }))
				return false;
		}
	}
	kp_vec_sort(&landmarks->marks, by_start);
	return true;
}

void kp_context_symbols_deinit(struct kp_context_symbols *landmarks)
{
	kp_vec_deinit(&landmarks->marks);
}

bool kp_context_symbols_know_idle(const struct kp_context_symbols *landmarks)
{
	bool known = landmarks->pid_zero_is_idle;
	KP_EACH(mark, &landmarks->marks)
		known |= mark->context == KP_CONTEXT_IDLE;
	return known;
}

static const struct kp_context_symbol *mark_at(const struct kp_context_symbols *landmarks,
					       uint64_t address)
{
	const struct kp_context_symbol *mark = kp_vec_floor(&landmarks->marks, code.start, address);
	return mark && address < mark->code.end ? mark : NULL;
}

bool kp_context_symbols_is_entry(const struct kp_context_symbols *landmarks, uint64_t address)
{
	const struct kp_context_symbol *mark = mark_at(landmarks, address);
	return mark && mark->is_entry;
}

enum kp_context kp_context_of(const struct kp_context_symbols *landmarks,
			      const struct kp_record *sample, size_t *depth)
{
	*depth = 0;
	if (sample->sample.mode != KP_MODE_KERNEL)
		return sample->sample.mode == KP_MODE_USER ? KP_CONTEXT_USER : KP_CONTEXT_GUEST;

	/* The innermost landmark decides: a softirq runs on the way out of an interrupt. */
	bool interrupt_is_over = false;
	while (*depth < sample->sample.callchain_length) {
		const struct kp_context_symbol *mark =
			mark_at(landmarks, sample->sample.callchain[(*depth)++]);
		if (!mark)
			continue;
		if (mark->context == KP_CONTEXT_KERNEL)
			interrupt_is_over = true;
		else if (mark->context != KP_CONTEXT_IRQ || !interrupt_is_over)
			return mark->context;
	}
	return sample->tid == 0 && landmarks->pid_zero_is_idle ? KP_CONTEXT_IDLE
							       : KP_CONTEXT_KERNEL;
}

const char *kp_context_name(enum kp_context context)
{
	static const char *const names[KP_CONTEXT_COUNT] = {
		[KP_CONTEXT_USER] = "user",       [KP_CONTEXT_KERNEL] = "kernel",
		[KP_CONTEXT_SOFTIRQ] = "softirq", [KP_CONTEXT_IRQ] = "irq",
		[KP_CONTEXT_GUEST] = "guest",     [KP_CONTEXT_IDLE] = "idle",
	};
	return names[context];
}
