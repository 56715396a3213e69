/* FDEs and CIEs, as they are read during sampling. An input is an ELF file, and also the stack. */
#include "base/file.h"
#include "code/unwind/fde_table.h"
#include "code/unwind/step.h"
#include "fuzz.h"

enum {
	MAX_OFFSETS = 96,
	STACK_START = 0x7000,
};

KP_DEFINE_CLEANUP(struct kp_fde_table, kp_fde_table_destroy)

static void step(const struct kp_fde_table *table, const struct kp_frame_info *info,
		 const struct kp_cfi_rules *rules, struct kp_cursor bytes)
{
	struct kp_stack_copy stack = { STACK_START, bytes.at, bytes.left, false };
	struct kp_frame_state state = { .abi = kp_fde_table_abi(table) };
	struct kp_frame_state caller;
	for (uint8_t i = 0; i < (uint8_t)KP_UNWOUND_REGISTERS; i++)
		kp_state_set(&state, i, STACK_START + i * sizeof(uint64_t));
	kp_state_set(&state, state.abi->pc, info->address);
	if (!info->has_rules) {
		kp_step_frameless(&state, &stack, &caller);
		kp_step_by_frame_pointer(&state, &stack, &caller);
		return;
	}

	struct kp_cfi_rule changes[KP_UNWOUND_REGISTERS];
	struct kp_cfi_rule_list list = { .cfa = rules->cfa,
					 .rules = changes,
					 .return_register = rules->return_register,
					 .signal_frame = rules->signal_frame,
					 .expressions = kp_fde_table_bytes(table) };
	for (uint8_t i = 0; i < (uint8_t)KP_UNWOUND_REGISTERS; i++) {
		changes[list.count] = rules->of[i];
		changes[list.count].target = i;
		if (rules->of[i].kind != KP_RULE_SAME)
			list.count++;
	}
	kp_step_by_rules(&state, &list, &stack, &caller);
}

FUZZ(in)
{
	KP_AUTO_ELF struct kp_elf *elf = kp_elf_create(kp_memfd_from(in.at, in.left));
	insist(elf);
	KP_AUTO(kp_fde_table_destroy_p)
	struct kp_fde_table *table = kp_fde_table_create(elf);
	/* An odd stride reaches every alignment within an instruction. */
	size_t stride = in.left / MAX_OFFSETS | 1;
	for (uint64_t offset = 1; table && offset < in.left; offset += stride) {
		struct kp_frame_info info;
		struct kp_cfi_rules rules;
		kp_fde_table_find(table, offset, offset % 3 == 0, &info, &rules);
		step(table, &info, &rules, in);
	}
}
