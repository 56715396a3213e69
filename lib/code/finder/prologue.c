#include "code/finder/prologue.h"

enum {
	MAX_INSTRUCTIONS = 48,
	STACK_ALIGNMENT = 16,
};

struct walk {
	const struct kp_convention *convention;
	kp_registers defined, saved;
	int64_t stack;
	int count;
	bool has_marker, has_frame, jumped;
};

/* False if the instruction breaks the convention. */
static bool check_instruction(struct walk *walk, const struct kp_instruction *instruction,
			      const struct kp_reg_usage *usage)
{
	const struct kp_convention *convention = walk->convention;
	walk->stack += instruction->stack;
	walk->has_frame |= instruction->stack > 0 && !walk->jumped;
	/* A store saves a callee-saved register only if the function has made its own frame. */
	if (walk->stack > 0)
		walk->saved |= usage->saves;
	else if (usage->saves)
		return false;

	if (instruction->flow == KP_FLOW_CALL)
		return !(usage->reads & ~walk->defined) &&
		       (walk->saved & convention->saved_to_call) == convention->saved_to_call;
	if ((usage->reads & ~walk->defined) ||
	    (usage->writes & convention->preserved & ~walk->saved))
		return false;
	walk->defined |= usage->writes;
	return walk->stack >= 0 && instruction->flow != KP_FLOW_INVALID;
}

static enum kp_entry_rating rate_walk(const struct walk *walk, uint64_t start,
				      const struct kp_instruction *last)
{
	if (last->flow != KP_FLOW_CALL || !walk->convention->aligns_stack ||
	    walk->stack % STACK_ALIGNMENT == walk->convention->stack_to_call)
		return walk->has_marker || walk->has_frame ? KP_ENTRY_LIKELY : KP_ENTRY_POSSIBLE;
	bool like_a_function =
		walk->stack > 0 ||
		(walk->count > 1 && start % KP_FUNCTION_ALIGNMENT == 0 && !walk->jumped);
	return like_a_function && last->operand == KP_OPERAND_CODE ? KP_ENTRY_DOUBTFUL
								   : KP_ENTRY_NO;
}

enum kp_entry_rating kp_rate_entry(struct kp_disassembler *disassembler, uint64_t start)
{
	struct walk walk = { .convention = kp_disassembler_convention(disassembler) };
	walk.defined = walk.convention->arguments;
	kp_disassembler_restart(disassembler);

	struct kp_instruction instruction = { 0 };
	for (uint64_t address = start; walk.count++ < MAX_INSTRUCTIONS;) {
		struct kp_reg_usage usage;
		if (!kp_disassemble_fully(disassembler, address, &instruction, &usage))
			break;
		/* A lone trap is the remnant of unreachable code. */
		bool traps = instruction.flow == KP_FLOW_TRAP || instruction.flow == KP_FLOW_FILLER;
		if (!check_instruction(&walk, &instruction, &usage) || (traps && walk.count == 1))
			return KP_ENTRY_NO;
		walk.has_marker |= walk.count == 1 && usage.marks_entry;

		/* The target of a tail call must obey the rules too; a cold part will not. */
		if (instruction.flow == KP_FLOW_JUMP && instruction.operand == KP_OPERAND_CODE) {
			address = instruction.target;
			walk.jumped = true;
		} else if (kp_flow_continues(instruction.flow) &&
			   instruction.flow != KP_FLOW_CALL) {
			address += instruction.size;
		} else {
			break;
		}
	}
	return rate_walk(&walk, start, &instruction);
}
