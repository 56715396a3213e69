/* x86_regs.c - the general registers that an x86-64 instruction reads and writes. */
#include "base/macros.h"
#include "code/isa/isa.h"

#define FAMILY(letter, bit)                                             \
	[X86_REG_R##letter##X] = (bit), [X86_REG_E##letter##X] = (bit), \
	[X86_REG_##letter##X] = (bit), [X86_REG_##letter##L] = (bit),   \
	[X86_REG_##letter##H] = (bit)
#define INDEX(name, bit)                                                                \
	[X86_REG_R##name] = (bit), [X86_REG_E##name] = (bit), [X86_REG_##name] = (bit), \
	[X86_REG_##name##L] = (bit)
#define NUMBERED(n)                                                                            \
	[X86_REG_R##n] = 1 << (n), [X86_REG_R##n##D] = 1 << (n), [X86_REG_R##n##W] = 1 << (n), \
	[X86_REG_R##n##B] = 1 << (n)

/* The stack pointer is left out: it is always in use. */
static kp_registers bit_of(unsigned int name)
{
	static const kp_registers bits[X86_REG_ENDING] = {
		FAMILY(A, KP_RAX), FAMILY(B, KP_RBX), FAMILY(C, KP_RCX), FAMILY(D, KP_RDX),
		INDEX(BP, KP_RBP), INDEX(SI, KP_RSI), INDEX(DI, KP_RDI), NUMBERED(8),
		NUMBERED(9),       NUMBERED(10),      NUMBERED(11),      NUMBERED(12),
		NUMBERED(13),      NUMBERED(14),      NUMBERED(15),
	};
	return name < KP_COUNT(bits) ? bits[name] : 0;
}

static kp_registers set_of(const uint16_t *names, uint8_t count)
{
	kp_registers set = 0;
	for (uint8_t i = 0; i < count; i++)
		set |= bit_of(names[i]);
	return set;
}

static kp_registers register_in(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG ? bit_of(operand->reg) : 0;
}

/* xor eax, eax and its like give the same result whatever the register held. */
static bool ignores_its_input(const cs_insn *decoded)
{
	const cs_x86_op *operands = decoded->detail->x86.operands;
	if (decoded->detail->x86.op_count != 2 || operands[0].type != X86_OP_REG)
		return false;
	if (operands[1].type == X86_OP_IMM)
		return (decoded->id == X86_INS_OR && (int32_t)operands[1].imm == -1) ||
		       (decoded->id == X86_INS_AND && operands[1].imm == 0);
	return (decoded->id == X86_INS_XOR || decoded->id == X86_INS_SUB ||
		decoded->id == X86_INS_SBB) &&
	       operands[1].type == X86_OP_REG && operands[0].reg == operands[1].reg;
}

static kp_registers saved_by(const cs_insn *decoded)
{
	const cs_x86_op *operands = decoded->detail->x86.operands;
	if (decoded->id == X86_INS_PUSH)
		return register_in(&operands[0]);
	bool stores_on_stack = decoded->id == X86_INS_MOV && operands[0].type == X86_OP_MEM &&
			       operands[0].mem.base == X86_REG_RSP && operands[1].size == 8;
	return stores_on_stack ? register_in(&operands[1]) & kp_x86_64.convention.preserved : 0;
}

void kp_x86_reg_usage(const struct kp_capstone *capstone, const struct kp_code *code,
		      struct kp_reg_usage *usage)
{
	usage->marks_entry = kp_x86_entry_marker(code);
	if (usage->marks_entry)
		return;
	const cs_insn *decoded = kp_capstone_decode(capstone, code);
	cs_regs read;
	cs_regs written;
	uint8_t read_count;
	uint8_t written_count;
	if (!decoded || cs_regs_access(capstone->handle, decoded, read, &read_count, written,
				       &written_count) != CS_ERR_OK) {
		usage->writes = ~kp_x86_64.convention.preserved;
		return;
	}

	const cs_x86_op *operands = decoded->detail->x86.operands;
	bool compares = decoded->id == X86_INS_TEST || decoded->id == X86_INS_CMP;
	usage->saves = saved_by(decoded);
	usage->reads = ignores_its_input(decoded) ? 0 : set_of(read, read_count) & ~usage->saves;
	usage->writes = compares ? 0 : set_of(written, written_count);
	/* Capstone omits many destinations. To assume that one is written is harmless here. */
	if (decoded->detail->x86.op_count && !compares && decoded->id != X86_INS_PUSH)
		usage->writes |= register_in(&operands[0]) & ~usage->reads;
	/* A variadic function is told in al how many vector registers hold arguments. */
	if (decoded->id == X86_INS_TEST && operands[0].type == X86_OP_REG &&
	    operands[0].reg == X86_REG_AL)
		usage->reads &= ~(kp_registers)KP_RAX;
	if (decoded->id == X86_INS_SYSCALL)
		usage->writes |= KP_RAX;
	usage->marks_entry = decoded->id == X86_INS_ENDBR64;
}
