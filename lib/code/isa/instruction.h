/* instruction.h - what finding functions needs to know of an instruction, on any processor. */
#ifndef KP_CODE_ISA_INSTRUCTION_H
#define KP_CODE_ISA_INSTRUCTION_H

#include <stdbool.h>
#include <stdint.h>

enum kp_flow {
	KP_FLOW_NEXT,
	KP_FLOW_NOP,
	KP_FLOW_CALL,
	KP_FLOW_BRANCH, /* a conditional jump */

	/* Control does not pass from these to the next instruction. */
	KP_FLOW_JUMP,
	KP_FLOW_RETURN,
	KP_FLOW_TRAP,
	KP_FLOW_FILLER,  /* a trap that linkers pad with */
	KP_FLOW_INVALID, /* no compiler would write it: data, most likely */
};

/* What `target` is. */
enum kp_operand {
	KP_OPERAND_NONE,
	KP_OPERAND_CODE,    /* where a call or a jump goes */
	KP_OPERAND_ADDRESS, /* an address that it takes */
	KP_OPERAND_MEMORY,  /* an address that it reads or writes, or jumps or calls through */
	KP_OPERAND_PUSHED,  /* a small number that it pushes */
};

/* The shape of what may be a table of jump targets: each is base + (entry << shift). */
struct kp_jump_table {
	uint64_t address, base;
	uint32_t count; /* 0 if unknown */
	uint8_t width;  /* of an entry; 0 if there is no table */
	uint8_t shift;
	bool is_signed;
};

struct kp_instruction {
	uint8_t size;
	enum kp_flow flow;
	enum kp_operand operand;
	uint64_t target;
	int32_t stack; /* by how much it grows the stack */
	bool unmasks;  /* it turns interrupts on, or may */
	struct kp_jump_table table;
};

/* Sets of general registers, as bits. */
typedef uint64_t kp_registers;

struct kp_reg_usage {
	kp_registers reads, writes;
	kp_registers saves; /* stored on the stack; these are not among the reads */
	bool marks_entry;   /* it is there for indirect calls to land on */
};

/* What the calling convention promises at the start of a function. */
struct kp_convention {
	kp_registers arguments; /* these alone hold anything of use */
	kp_registers preserved; /* these must be saved before they are written */
	kp_registers saved_to_call;
	int32_t stack_to_call; /* the growth, modulo 16, that aligns the stack for a call */
	bool aligns_stack;     /* a kernel does not */
};

static inline bool kp_flow_continues(enum kp_flow flow)
{
	return flow < KP_FLOW_JUMP;
}

static inline bool kp_flow_is_padding(enum kp_flow flow)
{
	return flow == KP_FLOW_NOP || flow == KP_FLOW_FILLER;
}

enum kp_xref_kind {
	KP_XREF_CALL,
	KP_XREF_JUMP,
	KP_XREF_BRANCH,
	KP_XREF_ADDRESS, /* code takes the address */
	KP_XREF_POINTER, /* data holds it */
};

struct kp_xref {
	uint64_t target;
	uint64_t source; /* some byte of the instruction, or the place of the pointer */
	enum kp_xref_kind kind;
};

#endif
