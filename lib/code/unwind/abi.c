#include "code/unwind/abi.h"

#include "base/macros.h"
#include "code/isa/arm64_encoding.h"

/* Where the registers are in the frames that the kernel builds for a signal handler, once the
 * handler has returned. */
enum {
	X86_64_SIGNAL_REGISTERS = 40,
	I386_SIGNAL_REGISTERS = 20,
	I386_RT_SIGNAL_REGISTERS = 176,
	ARM64_SIGNAL_REGISTERS = 312,
	ARM64_PC = 32,
};

#define STARTS_WITH(code, bytes) \
	((code).left >= sizeof(bytes) - 1 && memcmp((code).at, bytes, sizeof(bytes) - 1) == 0)

static void set_saved(struct kp_cfi_rules *rules, uint8_t target, int32_t offset)
{
	if (target < KP_UNWOUND_REGISTERS)
		rules->of[target] = (struct kp_cfi_rule){ .kind = KP_RULE_SAVED, .offset = offset };
}

void kp_rules_at_entry(const struct kp_abi *abi, struct kp_cfi_rules *rules)
{
	*rules = (struct kp_cfi_rules){
		.cfa = { KP_RULE_REGISTER, 0, abi->sp, kp_call_size(abi), 0 },
		.return_register = abi->link,
	};
	if (kp_call_size(abi))
		set_saved(rules, abi->pc, -kp_call_size(abi));
}

/* `order` lists the saved registers and ends with the pc. If NULL, they are in order of number. */
static bool set_signal_frame(const struct kp_abi *abi, int32_t offset, const uint8_t *order,
			     struct kp_cfi_rules *rules)
{
	*rules = (struct kp_cfi_rules){ .cfa = { KP_RULE_REGISTER, 0, abi->sp, offset, 0 },
					.return_register = abi->pc,
					.signal_frame = true };
	for (uint8_t i = 0; rules->of[abi->pc].kind == KP_RULE_SAME; i++)
		set_saved(rules, order ? order[i] : i, i * abi->word);
	return true;
}

static bool x86_64_signal_return(struct kp_cursor code, struct kp_cfi_rules *rules)
{
	static const uint8_t order[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };
	/* mov $SYS_rt_sigreturn, %rax or %eax; syscall */
	return (STARTS_WITH(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") ||
		STARTS_WITH(code, "\xb8\x0f\0\0\0\x0f\x05")) &&
	       set_signal_frame(&kp_x86_64_abi, X86_64_SIGNAL_REGISTERS, order, rules);
}

static bool i386_signal_return(struct kp_cursor code, struct kp_cfi_rules *rules)
{
	static const uint8_t order[] = {
		7, 6, 5, 4, 3, 2, 1, 0, KP_NO_REGISTER, KP_NO_REGISTER, 8
	};
	/* pop %eax; mov $SYS_sigreturn, %eax; int $0x80 */
	if (STARTS_WITH(code, "\x58\xb8\x77\0\0\0\xcd\x80"))
		return set_signal_frame(&kp_i386_abi, I386_SIGNAL_REGISTERS, order, rules);
	/* mov $SYS_rt_sigreturn, %eax; int $0x80 */
	return STARTS_WITH(code, "\xb8\xad\0\0\0\xcd\x80") &&
	       set_signal_frame(&kp_i386_abi, I386_RT_SIGNAL_REGISTERS, order, rules);
}

static bool arm64_signal_return(struct kp_cursor code, struct kp_cfi_rules *rules)
{
	/* mov x8, #SYS_rt_sigreturn; svc #0 */
	return STARTS_WITH(code, "\x68\x11\x80\xd2\x01\0\0\xd4") &&
	       set_signal_frame(&kp_arm64_abi, ARM64_SIGNAL_REGISTERS, NULL, rules);
}

const struct kp_abi kp_x86_64_abi = {
	.machine = EM_X86_64,
	.word = 8,
	.pc = 16,
	.sp = 7,
	.fp = 6,
	.link = 16,
	.preserved = 1 << 3 | 1 << 6 | 0xf << 12,
	.decode = kp_x86_64_operation,
	.signal_return = x86_64_signal_return,
	.min_call_size = 2,
	.max_call_size = 7,
};

const struct kp_abi kp_i386_abi = {
	.machine = EM_386,
	.word = 4,
	.pc = 8,
	.sp = 4,
	.fp = 5,
	.link = 8,
	.preserved = 1 << 3 | 7 << 5,
	.decode = kp_i386_operation,
	.signal_return = i386_signal_return,
	.min_call_size = 2,
	.max_call_size = 7,
};

const struct kp_abi kp_arm64_abi = {
	.machine = EM_AARCH64,
	.word = 8,
	.pc = ARM64_PC,
	.sp = KP_ARM64_SP,
	.fp = KP_ARM64_FP,
	.link = KP_ARM64_LINK,
	.preserved = 0x7ff << 19,
	.signs_addresses = true,
	.decode = kp_arm64_operation,
	.signal_return = arm64_signal_return,
	.min_call_size = KP_ARM64_WIDTH,
	.max_call_size = KP_ARM64_WIDTH,
};

const struct kp_abi *kp_abi_of(uint16_t machine)
{
	static const struct kp_abi *const all[] = { &kp_x86_64_abi, &kp_i386_abi, &kp_arm64_abi };
	for (size_t i = 0; i < KP_COUNT(all); i++) {
		if (all[i]->machine == machine)
			return all[i];
	}
	return NULL;
}
