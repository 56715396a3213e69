/* cfi.h - how a caller's registers are recovered from those at one address of its callee.
 *
 * libdw can work these out too, but it sizes its tables by numbers in the file, and this runs with
 * kprof's privileges while the rings fill. Here both time and memory have a small bound.
 * Registers go by DWARF's numbers.
 */
#ifndef KP_CODE_UNWIND_CFI_H
#define KP_CODE_UNWIND_CFI_H

#include "code/unwind/eh_frame.h"

enum {
	KP_UNWOUND_REGISTERS = 33, /* the general ones, and the program counter */
};

/* The frame's address, or CFA, is what the stack pointer was before the call. */
enum kp_cfi_rule_kind {
	KP_RULE_SAME,
	KP_RULE_UNDEFINED,
	KP_RULE_SAVED,    /* at the frame's address plus `offset` */
	KP_RULE_VALUE,    /* it is that sum */
	KP_RULE_REGISTER, /* it is register `source` plus `offset` */
	KP_RULE_SAVED_AT_EXPRESSION,
	KP_RULE_EXPRESSION, /* for these two, `offset` is where it lies */
};

struct kp_cfi_rule {
	uint8_t kind;   /* enum kp_cfi_rule_kind */
	uint8_t target; /* the register that it recovers */
	uint8_t source;
	int32_t offset;
};

struct kp_cfi_rules {
	struct kp_cfi_rule frame;
	struct kp_cfi_rule of[KP_UNWOUND_REGISTERS];
	uint8_t return_register;
	bool signal_frame; /* the "caller" was interrupted, and made no call */
};

/* Runs a record's program as far as an address. The offsets of expressions count from `base`.
 * False if it is damaged, or too long. */
bool kp_cfi_rules_at(const struct kp_fde *record, const uint8_t *base, uint64_t address,
		     struct kp_cfi_rules *rules);

#endif
