/* instruction.h - a decoded instruction and its xrefs, in a form that all processors share. */
#ifndef KP_CODE_ISA_INSTRUCTION_H
#define KP_CODE_ISA_INSTRUCTION_H

#include "base/containers/range.h"

enum kp_flow {
	KP_FLOW_NEXT,
	KP_FLOW_NOP,
	KP_FLOW_CALL,
	KP_FLOW_BRANCH, /* a conditional jump */

	/* These do not fall through to the next instruction. */
	KP_FLOW_JUMP,
	KP_FLOW_RETURN,
	KP_FLOW_TRAP,
	KP_FLOW_FILLER,  /* a trap that linkers pad with */
	KP_FLOW_INVALID, /* no compiler would emit it, so it is probably data */
};

/* What `target` is. */
enum kp_operand {
	KP_OPERAND_NONE,
	KP_OPERAND_CODE,    /* the destination of a call or jump */
	KP_OPERAND_ADDRESS, /* an address that is taken, as by lea */
	KP_OPERAND_MEMORY,  /* an address that is read or written, or jumped or called through */
	KP_OPERAND_PUSHED,  /* a small constant that is pushed, as in a PLT stub */
};

/* The layout of a possible jump table. Each target is base + (entry << shift). */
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
	int32_t stack;     /* bytes pushed; negative if popped */
	bool enables_irqs; /* it may enable interrupts */
	struct kp_jump_table table;
};

struct kp_insn_text {
	char text[200];
};

/* Sets of general registers, as bits. */
typedef uint64_t kp_registers;

struct kp_reg_usage {
	kp_registers reads, writes;
	kp_registers saves; /* stored on the stack; these are not among the reads */
	bool marks_entry;   /* a marker of a function entry, such as endbr64 or bti c */
};

/* What the calling convention promises at the start of a function. */
struct kp_convention {
	kp_registers arguments; /* only these may be read before they are written */
	kp_registers preserved; /* callee-saved: must be saved before they are written */
	kp_registers saved_to_call;
	int32_t stack_to_call; /* the growth, modulo 16, that aligns the stack for a call */
	bool aligns_stack;     /* false in a kernel */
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
	uint64_t source; /* any byte of the instruction, or the address of the pointer */
	enum kp_xref_kind kind;
};

typedef KP_VEC(struct kp_xref) kp_xrefs;

/* The address after a call or jump that a scan found. Its source is its last four bytes. */
static inline uint64_t kp_xref_next(const struct kp_xref *xref)
{
	return xref->source + sizeof(uint32_t);
}

static inline bool kp_xref_jumps(const struct kp_xref *xref)
{
	return (xref->kind == KP_XREF_JUMP) | (xref->kind == KP_XREF_BRANCH);
}

/* True if the source and the target are no further apart than `distance`, unless that is 0. */
static inline bool kp_xref_is_within(const struct kp_xref *xref, uint64_t distance)
{
	return xref->target - xref->source + distance < 2 * distance;
}

/* A scan for the xrefs from one range of code to another. */
struct kp_scan {
	struct kp_range sources; /* within one range of the image's code */
	struct kp_range targets;
	uint64_t ignored_jumps; /* jumps within this distance are left out */
};

#endif
