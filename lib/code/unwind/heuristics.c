#include "code/unwind/heuristics.h"

#include <elf.h>

#include "base/macros.h"

enum {
	WORD = 8,

	X86_FP = 6,
	X86_SP = 7,
	X86_PC = 16,
	X86_SIGNAL_REGISTERS = 40, /* in the frame that the kernel builds */
	X86_STUB_SIZE = 16,
	X86_MAX_CALL_SIZE = 7, /* without its prefixes */

	ARM_FP = 29,
	ARM_LINK = 30,
	ARM_SP = 31,
	ARM_PC = 32,
	ARM_SIGNAL_REGISTERS = 312,
	ARM_STUB_HEADER_SIZE = 32,
	ARM_SIZE = 4,
};

const struct kp_abi kp_x86_64_abi = { EM_X86_64, X86_PC, X86_SP, X86_FP, X86_PC, UINT64_MAX };
const struct kp_abi kp_arm64_abi = { EM_AARCH64, ARM_PC,   ARM_SP,
				     ARM_FP,     ARM_LINK, (UINT64_C(1) << 48) - 1 };

/* True if these bytes are at this distance from the address. */
static bool has_bytes(const struct kp_snippet *code, ptrdiff_t distance, const char *bytes,
		      size_t size)
{
	return distance >= -(ptrdiff_t)code->before &&
	       distance + (ptrdiff_t)size <= (ptrdiff_t)code->after &&
	       memcmp(code->at + distance, bytes, size) == 0;
}

#define HAS(code, distance, bytes) has_bytes(code, distance, bytes, sizeof(bytes) - 1)

static void set_saved(struct kp_cfi_rules *rules, uint8_t target, int32_t offset)
{
	rules->of[target] = (struct kp_cfi_rule){ KP_RULE_SAVED, target, 0, offset };
}

/* Sets the rules for a function that has only pushed `pushed` bytes. Returns true. */
static bool set_pushed(const struct kp_abi *abi, int32_t pushed, struct kp_cfi_rules *rules)
{
	bool by_stack = abi->link == abi->pc;
	*rules = (struct kp_cfi_rules){
		.cfa = { KP_RULE_REGISTER, 0, abi->sp, pushed + (by_stack ? WORD : 0) },
		.return_register = abi->link,
	};
	if (by_stack)
		set_saved(rules, abi->pc, -WORD);
	return true;
}

static void begin_signal_frame(const struct kp_abi *abi, int32_t registers,
			       struct kp_cfi_rules *rules)
{
	*rules = (struct kp_cfi_rules){ .cfa = { KP_RULE_REGISTER, 0, abi->sp, registers },
					.return_register = abi->pc,
					.signal_frame = true };
}

static bool x86_signal_return(const struct kp_snippet *code, struct kp_cfi_rules *rules)
{
	static const uint8_t order[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };
	/* mov $SYS_rt_sigreturn, %rax or %eax; syscall */
	if (!HAS(code, 0, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") &&
	    !HAS(code, 0, "\xb8\x0f\0\0\0\x0f\x05"))
		return false;
	begin_signal_frame(&kp_x86_64_abi, X86_SIGNAL_REGISTERS, rules);
	for (size_t i = 0; i < KP_COUNT(order); i++)
		set_saved(rules, order[i], (int32_t)i * WORD);
	return true;
}

static bool x86_stub(const struct kp_snippet *code, uint64_t offset, struct kp_cfi_rules *rules)
{
	if (offset < X86_STUB_SIZE && HAS(code, -(ptrdiff_t)offset, "\xff\x35"))
		return set_pushed(&kp_x86_64_abi, offset ? 2 * WORD : WORD, rules);
	bool has_pushed =
		HAS(code, -5, "\x68") && (HAS(code, 0, "\xe9") || HAS(code, 0, "\xf2\xe9"));
	return set_pushed(&kp_x86_64_abi, has_pushed ? WORD : 0, rules);
}

/* mov %rsp, %rbp, in either of its encodings */
static bool x86_sets_frame(const struct kp_snippet *code, ptrdiff_t distance)
{
	return HAS(code, distance, "\x48\x89\xe5") || HAS(code, distance, "\x48\x8b\xec");
}

static bool x86_frame_edge(const struct kp_snippet *code, struct kp_cfi_rules *rules)
{
	if (HAS(code, -1, "\x55") && x86_sets_frame(code, 0))
		return set_pushed(&kp_x86_64_abi, WORD, rules);
	return HAS(code, 0, "\xc3") && set_pushed(&kp_x86_64_abi, 0, rules);
}

/* Returns the length of the indirect call that starts at `bytes`, or 0 if there is none. */
static size_t x86_indirect_call_size(const uint8_t *bytes, size_t size)
{
	unsigned int mode = bytes[1] >> 6;
	unsigned int base = bytes[1] & 7;
	if (bytes[0] != 0xff || (bytes[1] >> 3 & 7) != 2)
		return 0;
	bool indexed = mode != 3 && base == 4;
	if (indexed && size > 2)
		base = bytes[2] & 7;
	size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
	return 2 + (size_t)indexed + displacement;
}

static bool x86_call(const struct kp_snippet *code, uint64_t *target)
{
	*target = 0;
	if (HAS(code, -5, "\xe8")) {
		int32_t displacement;
		memcpy(&displacement, code->at - sizeof displacement, sizeof displacement);
		*target = code->address + (uint64_t)displacement;
		return true;
	}
	for (size_t size = 2; size <= X86_MAX_CALL_SIZE && size <= code->before; size++) {
		if (x86_indirect_call_size(code->at - size, size) == size)
			return true;
	}
	return false;
}

static uint64_t x86_prologue(const struct kp_snippet *code)
{
	for (ptrdiff_t back = 1; back <= (ptrdiff_t)code->before; back++) {
		/* Go has lea n(%rsp), %rbp. */
		if (code->at[-back] == 0x48 &&
		    (x86_sets_frame(code, -back) || HAS(code, -back, "\x48\x8d\x6c\x24") ||
		     HAS(code, -back, "\x48\x8d\xac\x24") || HAS(code, -back, "\x48\x8d\x2c\x24")))
			return code->address - (uint64_t)back;
	}
	return 0;
}

/* Returns the instruction at a distance from the address, or 0 outside the snippet. */
static uint32_t arm_word(const struct kp_snippet *code, ptrdiff_t distance)
{
	uint32_t word = 0;
	if (distance >= -(ptrdiff_t)code->before && distance + ARM_SIZE <= (ptrdiff_t)code->after)
		memcpy(&word, code->at + distance, sizeof word);
	return word;
}

static bool arm_signal_return(const struct kp_snippet *code, struct kp_cfi_rules *rules)
{
	/* mov x8, #SYS_rt_sigreturn; svc #0 */
	if (arm_word(code, 0) != 0xd2801168 || arm_word(code, ARM_SIZE) != 0xd4000001)
		return false;
	begin_signal_frame(&kp_arm64_abi, ARM_SIGNAL_REGISTERS, rules);
	for (int i = 0; i <= ARM_PC; i++)
		set_saved(rules, (uint8_t)i, i * WORD);
	return true;
}

static bool arm_stub(const struct kp_snippet *code, uint64_t offset, struct kp_cfi_rules *rules)
{
	const uint32_t push = 0xa9bf7bf0; /* stp x16, x30, [sp, #-16]! */
	bool has_pushed = false;
	for (ptrdiff_t back = ARM_SIZE; offset < ARM_STUB_HEADER_SIZE && back <= (ptrdiff_t)offset;
	     back += ARM_SIZE)
		has_pushed |= arm_word(code, -back) == push;
	return set_pushed(&kp_arm64_abi, has_pushed ? 2 * WORD : 0, rules);
}

static bool arm_frame_edge(const struct kp_snippet *code, struct kp_cfi_rules *rules)
{
	return arm_word(code, 0) == 0xd65f03c0 /* ret */ && set_pushed(&kp_arm64_abi, 0, rules);
}

static bool arm_call(const struct kp_snippet *code, uint64_t *target)
{
	uint32_t word = arm_word(code, -ARM_SIZE);
	bool direct = word >> 26 == 0x25; /* bl */
	*target = direct ? code->address - ARM_SIZE + (uint64_t)kp_sign_extend(word, 26) * ARM_SIZE
			 : 0;
	return direct ||
	       (word & 0xfefff000) == 0xd63f0000; /* blr, with or without authentication */
}

static uint64_t arm_prologue(const struct kp_snippet *code)
{
	for (ptrdiff_t back = ARM_SIZE; back <= (ptrdiff_t)code->before; back += ARM_SIZE) {
		/* add x29, sp, #n; or in Go, sub */
		if ((arm_word(code, -back) & 0xbfc003ff) == 0x910003fd)
			return code->address - (uint64_t)back;
	}
	return 0;
}

const struct kp_heuristics *kp_heuristics_of(uint16_t machine)
{
	static const struct kp_heuristics all[] = {
		{ &kp_x86_64_abi, x86_signal_return, x86_stub, x86_frame_edge, x86_call,
		  x86_prologue },
		{ &kp_arm64_abi, arm_signal_return, arm_stub, arm_frame_edge, arm_call,
		  arm_prologue },
	};
	for (size_t i = 0; i < KP_COUNT(all); i++) {
		if (all[i].abi->machine == machine)
			return &all[i];
	}
	return NULL;
}
