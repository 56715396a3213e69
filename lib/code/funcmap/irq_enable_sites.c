#include "code/funcmap/irq_enable_sites.h"

void kp_find_irq_enable_sites(struct kp_disassembler *disassembler,
			      const struct kp_function *function, uint32_t index,
			      kp_clue_handler *handle, void *context)
{
	struct kp_instruction instruction;
	bool pending = false; /* on x86, sti takes effect only after the next instruction */
	for (uint64_t address = function->start;
	     kp_disassemble(disassembler, address, function->end, &instruction);
	     address += instruction.size) {
		struct kp_clue clue = { index, KP_CLUE_IRQ_ENABLE, "", address + instruction.size };
		if ((pending || instruction.enables_irqs) && kp_flow_continues(instruction.flow))
			handle(context, &clue);
		clue.number = instruction.target;
		if (pending && instruction.operand == KP_OPERAND_CODE)
			handle(context, &clue);
		pending = instruction.enables_irqs;
	}
}
