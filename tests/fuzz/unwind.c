/* Unwind rules, as they are read or inferred during sampling. An input is an ELF file, and also
 * its .debug_frame and the stack. */
#include "base/file.h"
#include "code/flow/reach.h"
#include "code/unwind/frame_rules.h"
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
	struct kp_stack_copy stack = { .start = STACK_START,
				       .bytes = bytes.at,
				       .size = bytes.left,
				       .word = kp_fde_table_abi(table)->word };
	struct kp_frame_state state = { .abi = kp_fde_table_abi(table),
					.address_mask = UINT64_MAX };
	struct kp_frame_state caller;
	for (uint8_t i = 0; i < (uint8_t)KP_UNWOUND_REGISTERS; i++)
		kp_state_set(&state, i, STACK_START + i * sizeof(uint64_t));
	kp_state_set(&state, state.abi->pc, info->address);
	if (!rules) {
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
	if (!table)
		return;
	insist(kp_fde_table_add_debug_frame(table, in));
	static struct kp_inference inference;
	/* An odd stride reaches every alignment within an instruction. */
	size_t stride = in.left / MAX_OFFSETS | 1;
	unsigned int turn = 0;
	for (uint64_t offset = 1; offset < in.left; offset += stride, turn++) {
		struct kp_rules_query query = { offset, offset % 3 == 0,
						turn % 2 ? KP_BY_FDE
							 : turn / 2 % (KP_BY_STACK_START + 1) };
		struct kp_frame_info info;
		struct kp_cfi_rules rules;
		bool found =
			kp_has_rules(kp_find_frame_rules(&inference, table, query, &info, &rules));
		step(table, &info, found ? &rules : NULL, in);
		struct kp_reach reach;
		insist(kp_find_reach(&inference.search, info.call.target, &reach));
		kp_reach_deinit(&reach);
	}
	kp_code_forget(&inference.search.reader);
}
