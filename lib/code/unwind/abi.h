/* abi.h - what unwinding needs to know about each processor. Registers have their DWARF numbers. */
#ifndef KP_CODE_UNWIND_ABI_H
#define KP_CODE_UNWIND_ABI_H

#include "code/flow/code_reader.h"
#include "code/unwind/cfi.h"

enum {
	KP_STACK_ALIGNMENT = 16 /* of the stack pointer at a call, in every supported ABI */
};

struct kp_abi {
	uint16_t machine; /* EM_* */
	uint8_t word;     /* the size of an address */
	uint8_t pc, sp, fp;
	uint8_t link;         /* the link register; `pc` if a call pushes the return address */
	uint32_t preserved;   /* a bit for each callee-saved register */
	bool signs_addresses; /* the high bits of a return address may hold a signature */
	kp_operation_decoder *decode;

	/* False unless the sigreturn trampoline, to which a signal handler returns, starts there.
	 */
	bool (*signal_return)(struct kp_cursor code, struct kp_cfi_rules *rules);

	/* The sizes that a call instruction may have, without its prefixes. */
	uint8_t min_call_size, max_call_size;
};

extern const struct kp_abi kp_x86_64_abi, kp_i386_abi, kp_arm64_abi;

/* NULL if stacks cannot be unwound on this kind of machine. */
const struct kp_abi *kp_abi_of(uint16_t machine);

/* The bytes that a call pushes. */
static inline int32_t kp_call_size(const struct kp_abi *abi)
{
	return abi->link == abi->pc ? abi->word : 0;
}

/* Sets the rules for a function that has not touched the stack. */
void kp_rules_at_entry(const struct kp_abi *abi, struct kp_cfi_rules *rules);

#endif
