/* Finds the 32-bit displacements and addresses in x86-64 code, without decoding it. */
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

/* The top bit of each byte. */
static uint64_t gather(block marks)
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

/* A bit for each place of a stride, set if the two bytes before it say that a displacement is
 * there. */
static uint64_t find_displacements(const uint8_t *at)
{
	uint64_t places = 0;
	for (int i = 0; i < STRIDE; i += BLOCK) {
		block last = load(at + i - 1);
		block before = load(at + i - 2);
		places |= gather((block)(((last & 0xfe) == CALL) |
					 ((before == ESCAPE) & ((last & 0xf0) == 0x80)) |
					 ((before == LEA) & ((last & 0xc7) == 0x05))))
			  << i;
	}
	return places;
}

/* The same at either end of the code, where there is not a whole stride to read. */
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

static bool scan_displacements(struct kp_code code, struct kp_address_bitmap sieve, kp_xrefs *found)
{
	for (size_t first = 0; first < code.size; first += STRIDE) {
		bool at_edge = first == 0 || code.size - first < STRIDE + OPERAND_SIZE;
		for (uint64_t places = at_edge ? find_at_edge(&code, first)
					       : find_displacements(code.bytes + first);
		     places; places &= places - 1) {
			size_t at = first + (size_t)__builtin_ctzll(places);
			int32_t displacement;
			memcpy(&displacement, code.bytes + at, sizeof displacement);
			uint64_t target = code.address + at + OPERAND_SIZE + (uint64_t)displacement;
			if (kp_address_bitmap_has(&sieve, target) &&
			    !kp_vec_push(found, (struct kp_xref){ target, code.address + at,
								  kind_after(code.bytes[at - 1]) }))
				return false;
		}
	}
	return true;
}

/* A bit for each place of a stride, set if the top two bytes of the number there allow it to be
 * between `low` and `high`. */
static uint64_t find_numbers(const uint8_t *at, uint32_t low, uint32_t high)
{
	uint8_t least_top = (uint8_t)(low >> 24);
	uint64_t places = 0;
	for (int i = 0; i < STRIDE; i += BLOCK) {
		block top = load(at + i + 3);
		block next = load(at + i + 2);
		places |= gather((block)(((top > least_top) |
					  ((top == least_top) & (next >= (uint8_t)(low >> 16)))) &
					 (top <= (uint8_t)(high >> 24))))
			  << i;
	}
	return places;
}

/* Code at a fixed address takes that of a function as a plain number, in a move of any form. */
static bool scan_numbers(struct kp_code code, struct kp_address_bitmap sieve, kp_xrefs *found)
{
	bool wraps = sieve.size > UINT32_MAX - (uint32_t)sieve.start;
	uint32_t low = wraps ? 0 : (uint32_t)sieve.start;
	uint32_t high = wraps ? UINT32_MAX : low + (uint32_t)sieve.size;
	for (size_t first = 1; first + OPERAND_SIZE <= code.size; first += STRIDE) {
		size_t whole_operands = code.size - first - OPERAND_SIZE + 1;
		for (uint64_t places = whole_operands < STRIDE
					       ? (UINT64_C(1) << whole_operands) - 1
					       : find_numbers(code.bytes + first, low, high);
		     places; places &= places - 1) {
			size_t at = first + (size_t)__builtin_ctzll(places);
			int32_t number;
			memcpy(&number, code.bytes + at, sizeof number);
			struct kp_xref reference = { (uint64_t)number, code.address + at,
						     KP_XREF_ADDRESS };
			if (kp_address_bitmap_has(&sieve, reference.target) &&
			    !kp_vec_push(found, reference))
				return false;
		}
	}
	return true;
}

bool kp_x86_scan(const struct kp_code *code, const struct kp_address_bitmap *sieve, kp_xrefs *found)
{
	return scan_displacements(*code, *sieve, found) &&
	       (!code->image->fixed || scan_numbers(*code, *sieve, found));
}
