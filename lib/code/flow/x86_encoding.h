/* x86_encoding.h - split an x86 instruction into its fields, which also gives its length. */
#ifndef KP_CODE_FLOW_X86_ENCODING_H
#define KP_CODE_FLOW_X86_ENCODING_H

#include "base/cursor.h"

enum {
	KP_X86_NONE = UINT8_MAX, /* no register */
	KP_X86_ESCAPE = 0x0f00,  /* added to an opcode that follows the byte 0f */
	KP_X86_OTHER = 0xffff,   /* an opcode of any later map, or with a VEX or EVEX prefix */
};

/* Registers have the numbers of the encoding. */
struct kp_x86_fields {
	uint8_t size;
	uint16_t opcode;
	bool word_sized; /* the operands are as wide as a pointer */
	uint8_t reg;     /* of the ModRM byte, or else of the opcode's low bits */
	uint8_t rm;      /* KP_X86_NONE if the operand is in memory */
	uint8_t base;    /* KP_X86_NONE unless the operand's address is `base` + `displacement` */
	int32_t displacement;
	int64_t immediate;
};

/* `word` is 8 for x86-64, and 4 for i386. False if no program would hold the instruction. */
bool kp_x86_split(struct kp_cursor in, uint8_t word, struct kp_x86_fields *fields);

#endif
