#include "space/model/context.h"

#include "base/macros.h"

/* Functions are matched by name, because the kernel's text sections are unreliable: the softirq
 * section may lack the softirq loop, and the irq section includes the page fault entry. */
static const struct {
	const char *prefix;
	enum kp_context context;
	bool is_entry;
} known_symbols[] = {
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
	/* On return from an interrupt, a task does its own work again: signals and scheduling. */
	{ "irqentry_exit", KP_CONTEXT_KERNEL, false },
	{ "exit_to_user_mode_", KP_CONTEXT_KERNEL, false },
	{ "preempt_schedule_irq", KP_CONTEXT_KERNEL, false },
};

static int by_start(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_context_symbol *)a)->code.start,
			  ((const struct kp_context_symbol *)b)->code.start);
}

bool kp_context_symbols_init(struct kp_context_symbols *symbols, const struct kp_kallsyms *kallsyms,
			     bool sees_all_pids)
{
	*symbols = (struct kp_context_symbols){ .pid_zero_is_idle = sees_all_pids };
	for (size_t i = 0; kallsyms && i < KP_COUNT(known_symbols); i++) {
		KP_AUTO_VEC kp_ranges found = { 0 };
		if (!kp_kallsyms_find(kallsyms, known_symbols[i].prefix, &found))
			return false;
		KP_EACH(code, &found) {
			if (!kp_vec_push(&symbols->list, (struct kp_context_symbol){
								 *code, known_symbols[i].context,
								 known_symbols[i].is_entry }))
				return false;
		}
	}
	kp_vec_sort(&symbols->list, by_start);
	return true;
}

void kp_context_symbols_deinit(struct kp_context_symbols *symbols)
{
	kp_vec_deinit(&symbols->list);
}

bool kp_context_symbols_know_idle(const struct kp_context_symbols *symbols)
{
	bool known = symbols->pid_zero_is_idle;
	KP_EACH(symbol, &symbols->list)
		known |= symbol->context == KP_CONTEXT_IDLE;
	return known;
}

static const struct kp_context_symbol *symbol_at(const struct kp_context_symbols *symbols,
						 uint64_t address)
{
	const struct kp_context_symbol *symbol = kp_vec_floor(&symbols->list, code.start, address);
	return symbol && address < symbol->code.end ? symbol : NULL;
}

bool kp_context_symbols_is_entry(const struct kp_context_symbols *symbols, uint64_t address)
{
	const struct kp_context_symbol *symbol = symbol_at(symbols, address);
	return symbol && symbol->is_entry;
}

enum kp_context kp_context_of(const struct kp_context_symbols *symbols,
			      const struct kp_record *sample, size_t *depth)
{
	*depth = 0;
	if (sample->sample.mode != KP_MODE_KERNEL)
		return sample->sample.mode == KP_MODE_USER ? KP_CONTEXT_USER : KP_CONTEXT_GUEST;

	/* The innermost match decides, because a softirq runs on return from an interrupt. */
	bool interrupt_is_over = false;
	while (*depth < sample->sample.callchain_length) {
		const struct kp_context_symbol *symbol =
			symbol_at(symbols, sample->sample.callchain[(*depth)++]);
		if (!symbol)
			continue;
		if (symbol->context == KP_CONTEXT_KERNEL)
			interrupt_is_over = true;
		else if (symbol->context != KP_CONTEXT_IRQ || !interrupt_is_over)
			return symbol->context;
	}
	return sample->tid == 0 && symbols->pid_zero_is_idle ? KP_CONTEXT_IDLE : KP_CONTEXT_KERNEL;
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
