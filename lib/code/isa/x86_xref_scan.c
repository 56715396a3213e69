/* x86_xref_scan.c - find 32-bit displacements and addresses in x86-64 code, without decoding. */
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/macros.h"
#include "code/isa/isa.h"

enum {
	CALL = 0xe8,
	JUMP = 0xe9,
	ESCAPE = 0x0f, /* and then 0x8N, for a conditional jump */
	LEA = 0x8d,    /* and then a ModRM byte that says "relative to rip" */
	OPERAND_SIZE = 4,
	LOOK_BEHIND = 2,
	BLOCK = 16,
	STRIDE = 64,
};

typedef uint8_t block __attribute__((vector_size(BLOCK)));

static block load(const uint8_t *bytes)
{
	block loaded;
	memcpy(&loaded, bytes, sizeof loaded);
	return loaded;
}

/* Packs the top bit of each byte into a mask. */
static uint64_t movemask(block marks)
{
#ifdef __SSE2__
	return (uint64_t)_mm_movemask_epi8((__m128i)marks);
#else
	uint64_t bits = 0;
	for (int i = 0; i < BLOCK; i++)
		bits |= (uint64_t)(marks[i] >> 7) << i;
	return bits;
#endif
}

/* Returns a bit for each of STRIDE offsets, set if the two preceding bytes are an opcode that takes
 * a displacement. */
static uint64_t find_displacements(const uint8_t *at)
{
	uint64_t offsets = 0;
	for (int i = 0; i < STRIDE; i += BLOCK) {
		block last = load(at + i - 1);
		block before = load(at + i - 2);
		offsets |= movemask((block)(((last & 0xfe) == CALL) |
					    ((before == ESCAPE) & ((last & 0xf0) == 0x80)) |
					    ((before == LEA) & ((last & 0xc7) == 0x05))))
			   << i;
	}
	return offsets;
}

/* find_displacements() at either end of the code, where a whole stride cannot be read. */
static uint64_t find_at_edge(const struct kp_code *code, size_t first)
{
	uint8_t copy[LOOK_BEHIND + STRIDE];
	for (size_t i = 0, from = first - LOOK_BEHIND; i < sizeof copy; i++, from++)
		copy[i] = from < code->size ? code->bytes[from] : 0;
	uint64_t whole_operands = kp_sub_sat(code->size - first + 1, OPERAND_SIZE);
	return find_displacements(copy + LOOK_BEHIND) &
	       (whole_operands < STRIDE ? (UINT64_C(1) << whole_operands) - 1 : UINT64_MAX);
}

static enum kp_xref_kind kind_after(uint8_t last)
{
	if (last == CALL || last == JUMP)
		return last == CALL ? KP_XREF_CALL : KP_XREF_JUMP;
	return last >= 0x80 ? KP_XREF_BRANCH : KP_XREF_ADDRESS;
}

static bool scan_displacements(struct kp_code code, struct kp_address_bitmap bitmap,
			       kp_xrefs *found)
{
	for (size_t first = 0; first < code.size; first += STRIDE) {
		bool at_edge = first == 0 || code.size - first < STRIDE + OPERAND_SIZE;
		for (uint64_t offsets = at_edge ? find_at_edge(&code, first)
						: find_displacements(code.bytes + first);
		     offsets; offsets &= offsets - 1) {
			size_t at = first + (size_t)__builtin_ctzll(offsets);
			int32_t displacement;
			memcpy(&displacement, code.bytes + at, sizeof displacement);
			uint64_t target = code.address + at + OPERAND_SIZE + (uint64_t)displacement;
			if (kp_address_bitmap_has(&bitmap, target) &&
			    !kp_vec_push(found, (struct kp_xref){ target, code.address + at,
								  kind_after(code.bytes[at - 1]) }))
				return false;
		}
	}
	return true;
}

/* Returns a bit for each of STRIDE offsets, set if the top two bytes of the 32-bit number there
 * allow it to be between `low` and `high`. */
static uint64_t find_numbers(const uint8_t *at, uint32_t low, uint32_t high)
{
	uint8_t min_top = (uint8_t)(low >> 24);
	uint64_t offsets = 0;
	for (int i = 0; i < STRIDE; i += BLOCK) {
		block top = load(at + i + 3);
		block next = load(at + i + 2);
		offsets |= movemask((block)(((top > min_top) |
					     ((top == min_top) & (next >= (uint8_t)(low >> 16)))) &
					    (top <= (uint8_t)(high >> 24))))
			   << i;
	}
	return offsets;
}

/* Position-dependent code takes a function's address as an immediate, in any form of mov. */
static bool scan_numbers(struct kp_code code, struct kp_address_bitmap bitmap, kp_xrefs *found)
{
	bool wraps = bitmap.size > UINT32_MAX - (uint32_t)bitmap.start;
	uint32_t low = wraps ? 0 : (uint32_t)bitmap.start;
	uint32_t high = wraps ? UINT32_MAX : low + (uint32_t)bitmap.size;
	for (size_t first = 1; first + OPERAND_SIZE <= code.size; first += STRIDE) {
		size_t whole_operands = code.size - first - OPERAND_SIZE + 1;
		for (uint64_t offsets = whole_operands < STRIDE
						? (UINT64_C(1) << whole_operands) - 1
						: find_numbers(code.bytes + first, low, high);
		     offsets; offsets &= offsets - 1) {
			size_t at = first + (size_t)__builtin_ctzll(offsets);
			int32_t number;
			memcpy(&number, code.bytes + at, sizeof number);
			struct kp_xref xref = { (uint64_t)number, code.address + at,
						KP_XREF_ADDRESS };
			if (kp_address_bitmap_has(&bitmap, xref.target) &&
			    !kp_vec_push(found, xref))
				return false;
		}
	}
	return true;
}

bool kp_x86_scan(const struct kp_code *code, const struct kp_address_bitmap *bitmap,
		 kp_xrefs *found)
{
	return scan_displacements(*code, *bitmap, found) &&
	       (!code->image->non_pie || scan_numbers(*code, *bitmap, found));
}
