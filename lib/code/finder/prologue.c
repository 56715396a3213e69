#include "code/finder/prologue.h"

enum {
	LONGEST_WALK = 48,
	STACK_ALIGNMENT = 16,
};

struct walk {
	const struct kp_convention *convention;
	kp_registers defined, saved;
	int64_t stack;
	int steps;
	bool marked, has_frame, jumped;
};

/* False if the instruction breaks the convention. */
static bool step(struct walk *walk, const struct kp_instruction *instruction,
		 const struct kp_reg_usage *effects)
{
	const struct kp_convention *convention = walk->convention;
	walk->stack += instruction->stack;
	walk->has_frame |= instruction->stack > 0 && !walk->jumped;
	/* Storing a preserved register is saving it only in a frame of the function's own. */
	if (walk->stack > 0)
		walk->saved |= effects->saves;
	else if (effects->saves)
		return false;

	if (instruction->flow == KP_FLOW_CALL)
		return !(effects->reads & ~walk->defined) &&
		       (walk->saved & convention->saved_to_call) == convention->saved_to_call;
	if ((effects->reads & ~walk->defined) ||
	    (effects->writes & convention->preserved & ~walk->saved))
		return false;
	walk->defined |= effects->writes;
	return walk->stack >= 0 && instruction->flow != KP_FLOW_INVALID;
}

static enum kp_entry_verdict conclude(const struct walk *walk, uint64_t start,
				      const struct kp_instruction *last)
{
	if (last->flow != KP_FLOW_CALL || !walk->convention->aligns_stack ||
	    walk->stack % STACK_ALIGNMENT == walk->convention->stack_to_call)
		return walk->marked || walk->has_frame ? KP_VERDICT_LIKELY : KP_VERDICT_POSSIBLE;
	bool like_a_function =
		walk->stack > 0 ||
		(walk->steps > 1 && start % KP_FUNCTION_ALIGNMENT == 0 && !walk->jumped);
	return like_a_function && last->operand == KP_OPERAND_CODE ? KP_VERDICT_DOUBTFUL
								   : KP_VERDICT_NO;
}

enum kp_entry_verdict kp_judge_entry(struct kp_disassembler *disassembler, uint64_t start)
{
	struct walk walk = { .convention = kp_disassembler_convention(disassembler) };
	walk.defined = walk.convention->arguments;
	kp_disassembler_restart(disassembler);

	struct kp_instruction instruction = { 0 };
	for (uint64_t address = start; walk.steps++ < LONGEST_WALK;) {
		struct kp_reg_usage effects;
		if (!kp_disassemble_fully(disassembler, address, &instruction, &effects))
			break;
		/* A trap by itself is what is left of code that cannot be reached. */
		bool traps = instruction.flow == KP_FLOW_TRAP || instruction.flow == KP_FLOW_FILLER;
		if (!step(&walk, &instruction, &effects) || (traps && walk.steps == 1))
			return KP_VERDICT_NO;
		walk.marked |= walk.steps == 1 && effects.marks_entry;

		/* What a tail call leads to must keep the rules too, and a cold part will not. */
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
	return conclude(&walk, start, &instruction);
}
