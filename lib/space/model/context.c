#include "space/model/context.h"

#include "base/containers/hash.h"
#include "base/macros.h"
#include "base/text.h"

/* Functions are matched by name, because the kernel's text sections are unreliable: the softirq
 * section may lack the softirq loop, and the irq section includes the page fault entry. */
static const struct known_symbol {
	const char *prefix;
	enum kp_context context;
	bool is_entry; /* the outermost frame of an interrupt */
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

bool kp_context_symbols_know_idle(const struct kp_context_symbols *symbols)
{
	return symbols->pid_zero_is_idle ||
	       (symbols->names && kp_kernel_names_address(symbols->names, "cpu_startup_entry"));
}

static uint8_t find_row(const char *name)
{
	for (size_t i = 0; i < KP_COUNT(known_symbols); i++) {
		if (kp_starts_with(name, known_symbols[i].prefix))
			return (uint8_t)(i + 1);
	}
	return 0;
}

static const struct known_symbol *symbol_at(struct kp_context_symbols *symbols, uint64_t address)
{
	size_t slot = kp_hash_mix(0, address) >> (64 - KP_CONTEXT_CACHE_BITS);
	if (symbols->addresses[slot] != address) {
		symbols->addresses[slot] = address;
		symbols->rows[slot] = find_row(kp_kernel_names_at(symbols->names, address)->name);
	}
	return symbols->rows[slot] ? &known_symbols[symbols->rows[slot] - 1] : NULL;
}

bool kp_context_symbols_is_entry(struct kp_context_symbols *symbols, uint64_t address)
{
	const struct known_symbol *symbol = symbol_at(symbols, address);
	return symbol && symbol->is_entry;
}

enum kp_context kp_context_of(struct kp_context_symbols *symbols, const struct kp_record *sample,
			      size_t *depth)
{
	*depth = 0;
	if (sample->sample.mode != KP_MODE_KERNEL)
		return sample->sample.mode == KP_MODE_USER ? KP_CONTEXT_USER : KP_CONTEXT_GUEST;

	/* The innermost match decides, because a softirq runs on return from an interrupt. */
	bool interrupt_is_over = false;
	while (*depth < sample->sample.callchain_length) {
		const struct known_symbol *symbol =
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
