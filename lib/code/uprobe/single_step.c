#include "code/uprobe/single_step.h"

#include <elf.h>

enum {
	REX_B = 0x41,
	VEX2 = 0xc5,
	VEX3 = 0xc4,
	EVEX = 0x62,
};

static bool is_push(uint8_t opcode)
{
	return (opcode & 0xf8) == 0x50;
}

/* The short conditional jumps; nop, call, and the two jumps. */
static bool is_branch(uint8_t opcode)
{
	return (opcode & 0xf0) == 0x70 || opcode == 0x90 || opcode == 0xe8 || opcode == 0xe9 ||
	       opcode == 0xeb;
}

/* popf, the returns, and the far call and jump. */
static bool needs_fixup(uint8_t opcode)
{
	static const uint8_t opcodes[] = { 0x9a, 0x9d, 0xc2, 0xc3, 0xca, 0xcb, 0xea };
	return memchr(opcodes, opcode, sizeof opcodes);
}

/* The prefixes es, cs, ss, ds and lock; int3 and hlt. Letting the kernel refuse these costs 0.1 s
 * when other probes are attached in the same call. */
static bool is_refused(uint8_t first)
{
	static const uint8_t bytes[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0, 0xcc, 0xf4 };
	return memchr(bytes, first, sizeof bytes);
}

enum kp_stepping kp_stepping_at(const struct kp_image *image, uint64_t address)
{
	if (image->machine != EM_X86_64)
		return KP_STEPPING_SINGLE;
	struct kp_cursor in = kp_image_at(image, address);
	uint8_t first = kp_cursor_u8(&in);
	if (is_push(first) || is_branch(first) || (first == REX_B && is_push(kp_cursor_u8(&in))))
		return KP_STEPPING_EMULATED;
	if (is_refused(first))
		return KP_STEPPING_UNSAFE;
	if (first != VEX2 && first != VEX3 && first != EVEX)
		return KP_STEPPING_SINGLE;

	/* Many Linux versions look up a vector instruction's opcode in the one-byte opcode
	 * table. */
	kp_cursor_take(&in, first == VEX2 ? 1 : first == VEX3 ? 2 : 3);
	uint8_t opcode = kp_cursor_u8(&in);
	return is_branch(opcode) || needs_fixup(opcode) ? KP_STEPPING_UNSAFE : KP_STEPPING_SINGLE;
}
