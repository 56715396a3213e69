/* cfi.h - interpret DWARF call frame information: the rules that recover a caller's registers.
 *
 * libdw can do this, but it sizes its tables by numbers in the file, and this code runs with
 * kprof's privileges while the ring buffers fill. Here time and memory have small bounds. Registers
 * have their DWARF numbers.
 */
#ifndef KP_CODE_UNWIND_CFI_H
#define KP_CODE_UNWIND_CFI_H

#include "code/unwind/eh_frame.h"

enum {
	KP_UNWOUND_REGISTERS = 33, /* the general registers and the program counter */
};

/* The canonical frame address (CFA) is the value of the stack pointer before the call. */
enum kp_cfi_rule_kind {
	KP_RULE_SAME,
	KP_RULE_UNDEFINED,
	KP_RULE_SAVED,    /* stored at CFA + `offset` */
	KP_RULE_VALUE,    /* equal to CFA + `offset` */
	KP_RULE_REGISTER, /* equal to register `source` + `offset` */
	KP_RULE_LOADED,   /* equal to the word at register `source` + `offset`, plus `addend` */
	KP_RULE_SAVED_AT_EXPRESSION,
	KP_RULE_EXPRESSION, /* for these two, `offset` locates the expression */
};

struct kp_cfi_rule {
	uint8_t kind;   /* enum kp_cfi_rule_kind */
	uint8_t target; /* the register that it recovers */
	uint8_t source;
	int32_t offset, addend;
};

struct kp_cfi_rules {
	struct kp_cfi_rule cfa;
	struct kp_cfi_rule of[KP_UNWOUND_REGISTERS];
	uint8_t return_register;
	bool signal_frame; /* the "caller" was interrupted, and made no call */
};

/* Runs an FDE's instructions up to an address. The offsets of expressions are relative to `base`.
 * False if the instructions are invalid or too long. */
bool kp_cfi_rules_at(const struct kp_fde *fde, const uint8_t *base, uint64_t address,
		     struct kp_cfi_rules *rules);

#endif
