#include "session/wakeups/split_stack.h"

void kp_split_stack_deinit(struct kp_split_stack *split)
{
	kp_vec_deinit(&split->kernel.sites);
	kp_vec_deinit(&split->user.sites);
}

int kp_stack_half_set(struct kp_stack_half *half, struct kp_machine *machine,
		      const struct kp_record *sample, enum kp_context context, struct kp_error *err)
{
	kp_sites stack;
	kp_stack_half_clear(half);
	half->time = sample->time;
	half->tid = sample->tid;
	if (kp_machine_callchain(machine, sample, context, &stack, err))
		return -1;
	return kp_sites_append(&half->sites, &stack) ? 0 : kp_no_memory(err);
}

static bool is_truncated(const kp_sites *stack, const struct kp_catalog *catalog)
{
	return stack->count &&
	       catalog->modules.items[kp_vec_last(stack)->module].kind == KP_MODULE_MARKER;
}

int kp_split_stack_join(const struct kp_split_stack *split, bool expected,
			struct kp_machine *machine, const struct kp_catalog *catalog,
			kp_sites *stack, struct kp_error *err)
{
	stack->count = 0;
	if (!kp_sites_append(stack, &split->kernel.sites))
		return kp_no_memory(err);
	if (!expected || is_truncated(stack, catalog))
		return 0;
	if (!kp_sites_append(stack, &split->user.sites))
		return kp_no_memory(err);

	/* /proc gives only two registers, so the unwinder most likely needed another. */
	bool lacked_registers = split->user.from_proc && is_truncated(stack, catalog);
	if (split->user.time && !lacked_registers)
		return 0;
	stack->count -= lacked_registers;
	struct kp_site marker;
	if (kp_machine_truncation_site(machine, KP_TRUNCATED_NOT_COPIED, &marker, err))
		return -1;
	return kp_vec_push(stack, marker) ? 1 : kp_no_memory(err);
}
