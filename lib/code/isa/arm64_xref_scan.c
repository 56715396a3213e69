/* arm64_xref_scan.c - find the branches in arm64 code, and the addresses that it takes.
 *
 * Every instruction is aligned, so there are no false matches, except in data.
 */
#include "code/isa/arm64_encoding.h"
#include "code/isa/vector_scan.h"

enum {
	MAX_ADRP_DISTANCE = 16 << 10, /* from an adrp to the add that uses it */
	ADRP_PAGE = 1 << KP_ARM64_PAGE_SHIFT,
};

/* Matches b and bl, b.cc, cbz and tbz, and adr and adrp, by the top byte of each word. */
static inline kp_byte_vector opcode_pattern(const uint8_t *at, const struct kp_scan *scan)
{
	(void)scan;
	const kp_byte_vector aligned = { 255, 0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0 };
	kp_byte_vector top = kp_vector_load(at + KP_ARM64_WIDTH - 1);
	return aligned &
	       (kp_byte_vector)(((top & 0x5c) == 0x14) | (top == 0x54) | ((top & 0x1f) == 0x10));
}

static uint32_t word_at(const struct kp_code *code, size_t offset)
{
	uint32_t word;
	memcpy(&word, code->bytes + offset, sizeof word);
	return word;
}

/* Finds each add to the page that an adrp has loaded, until the register is overwritten. */
static bool follow_page(const struct kp_code *code, const struct kp_scan *scan, size_t offset,
			uint64_t page, kp_xrefs *found)
{
	uint32_t holder = kp_bits(word_at(code, offset), 0, 5);
	size_t last = KP_MIN(code->size - KP_ARM64_WIDTH, offset + MAX_ADRP_DISTANCE);
	for (size_t at = offset + KP_ARM64_WIDTH; holder != KP_ARM64_SP && at <= last;
	     at += KP_ARM64_WIDTH) {
		uint32_t word = word_at(code, at);
		struct kp_xref xref = { page + kp_arm64_immediate(word), code->address + at,
					KP_XREF_ADDRESS };
		if (kp_matches(word, 0xff800000, 0x91000000) && kp_bits(word, 5, 5) == holder &&
		    kp_range_has(scan->targets, xref.target) && !kp_vec_push(found, xref))
			return false;
		if (kp_bits(word, 0, 5) == holder && kp_arm64_writes_first_register(word) &&
		    !kp_arm64_decode_control(word, xref.source, &(struct kp_instruction){ 0 }))
			break;
	}
	return true;
}

static bool add_xrefs(const struct kp_code *code, const struct kp_scan *scan, size_t offset,
		      kp_xrefs *found)
{
	static const enum kp_xref_kind kinds[] = {
		[KP_FLOW_NEXT] = KP_XREF_ADDRESS,
		[KP_FLOW_CALL] = KP_XREF_CALL,
		[KP_FLOW_BRANCH] = KP_XREF_BRANCH,
		[KP_FLOW_JUMP] = KP_XREF_JUMP,
	};
	uint32_t word = word_at(code, offset);
	uint64_t address = code->address + offset;
	struct kp_instruction instruction = { .flow = KP_FLOW_NEXT };
	if (kp_arm64_is_adr(word))
		instruction.target = kp_arm64_adr_target(word, address);
	else
		kp_arm64_decode_control(word, address, &instruction);

	uint64_t target = instruction.target;
	if (kp_arm64_is_adr(word) && word >> 31)
		return target >= scan->targets.end ||
		       kp_sub_sat(scan->targets.start, target) >= ADRP_PAGE ||
		       follow_page(code, scan, offset, target, found);
	if (!kp_vec_reserve(found, 1))
		return false;
	struct kp_xref *end = found->items + found->count;
	kp_scan_offer(scan, (struct kp_xref){ target, address, kinds[instruction.flow] }, &end);
	found->count = (size_t)(end - found->items);
	return true;
}

bool kp_arm64_scan(const struct kp_code *code, const struct kp_scan *scan, kp_xrefs *found)
{
	size_t end = KP_MIN(scan->sources.end - code->address,
			    kp_sub_sat(code->size + 1, KP_ARM64_WIDTH));
	uint64_t start = scan->sources.start + -scan->sources.start % KP_ARM64_WIDTH;
	for (size_t first = start - code->address; first < end; first += KP_SCAN_BATCH) {
		struct kp_scan_matches matches;
		kp_scan_batch(code, scan, first, KP_MIN(end - first, (size_t)KP_SCAN_BATCH),
			      opcode_pattern, &matches);
		for (size_t i = 0; i < matches.count; i++) {
			if (!add_xrefs(code, scan, first + matches.items[i], found))
				return false;
		}
	}
	return true;
}
