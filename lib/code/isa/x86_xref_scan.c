/* x86_xref_scan.c - find 32-bit displacements and addresses in x86-64 code, without decoding. */
#include "code/isa/vector_scan.h"

enum {
	CALL = 0xe8,
	JUMP = 0xe9,
	ESCAPE = 0x0f, /* and then 0x8N, for a conditional jump */
	LEA = 0x8d,    /* and then a ModRM byte that says "relative to rip" */
	PUSH = 0x68,
	MOV_TO_REGISTER = 0xb8, /* plus the register */
	MOV_TO_MODRM = 0xc7,
	OPERAND_SIZE = 4,
};

/* Matches after an opcode that takes a displacement. */
static inline kp_byte_vector displacement_pattern(const uint8_t *at, const struct kp_scan *scan)
{
	(void)scan;
	kp_byte_vector last = kp_vector_load(at - 1);
	kp_byte_vector before = kp_vector_load(at - 2);
	return (kp_byte_vector)(((last & 0xfe) == CALL) |
				((before == ESCAPE) & ((last & 0xf0) == 0x80)) |
				((before == LEA) & ((last & 0xc7) == 0x05)));
}

static bool add_displacements(const struct kp_code *code, struct kp_scan scan, size_t first,
			      size_t length, kp_xrefs *found)
{
	/* By the byte before the displacement: its top four bits, and its lowest bit. */
	static const uint8_t kinds[16][2] = {
		{ KP_XREF_ADDRESS, KP_XREF_ADDRESS },
		{ KP_XREF_ADDRESS, KP_XREF_ADDRESS },
		{ KP_XREF_ADDRESS, KP_XREF_ADDRESS },
		{ KP_XREF_ADDRESS, KP_XREF_ADDRESS },
		[0x8] = { KP_XREF_BRANCH, KP_XREF_BRANCH },
		[CALL >> 4] = { KP_XREF_CALL, KP_XREF_JUMP },
	};
	struct kp_scan_matches matches;
	kp_scan_batch(code, &scan, first, length, displacement_pattern, &matches);
	if (!matches.count || !kp_vec_reserve(found, matches.count))
		return !matches.count;

	const uint8_t *bytes = code->bytes + first;
	uint64_t address = code->address + first;
	struct kp_xref *end = found->items + found->count;
	for (size_t i = 0; i < matches.count; i++) {
		const uint8_t *operand = bytes + matches.items[i];
		int32_t displacement;
		memcpy(&displacement, operand, sizeof displacement);
		uint64_t source = address + matches.items[i];
		struct kp_xref xref = { source + OPERAND_SIZE + (uint64_t)displacement, source,
					kinds[operand[-1] >> 4][operand[-1] & 1] };
		kp_scan_offer(&scan, xref, &end);
	}
	found->count = (size_t)(end - found->items);
	return true;
}

/* Matches the immediate of a push or a mov. ModRM, SIB and a displacement take up to six bytes. */
static inline kp_byte_vector immediate_pattern(const uint8_t *at, const struct kp_scan *scan)
{
	kp_byte_vector last = kp_vector_load(at - 1);
	kp_byte_vector top = kp_vector_load(at + OPERAND_SIZE - 1);
	uint8_t lowest = (uint8_t)(scan->targets.start >> 24);
	uint8_t spread = (uint8_t)KP_MIN(
		((scan->targets.end - 1) >> 24) - (scan->targets.start >> 24), (uint64_t)UINT8_MAX);
	return (kp_byte_vector)((top - lowest <= spread) &
				((last == PUSH) | ((last & 0xf8) == MOV_TO_REGISTER) |
				 (kp_vector_load(at - 2) == MOV_TO_MODRM) |
				 (kp_vector_load(at - 3) == MOV_TO_MODRM) |
				 (kp_vector_load(at - 4) == MOV_TO_MODRM) |
				 (kp_vector_load(at - 6) == MOV_TO_MODRM) |
				 (kp_vector_load(at - 7) == MOV_TO_MODRM)));
}

/* Position-dependent code takes a function's address as an immediate. */
static bool add_immediates(const struct kp_code *code, struct kp_scan scan, size_t first,
			   size_t length, kp_xrefs *found)
{
	struct kp_scan_matches matches;
	kp_scan_batch(code, &scan, first, length, immediate_pattern, &matches);
	for (size_t i = 0; i < matches.count; i++) {
		size_t at = first + matches.items[i];
		int32_t number;
		memcpy(&number, code->bytes + at, sizeof number);
		struct kp_xref xref = { (uint64_t)number, code->address + at, KP_XREF_ADDRESS };
		if (kp_range_has(scan.targets, xref.target) && !kp_vec_push(found, xref))
			return false;
	}
	return true;
}

bool kp_x86_scan(const struct kp_code *code, const struct kp_scan *scan, kp_xrefs *found)
{
	size_t end =
		KP_MIN(scan->sources.end - code->address, kp_sub_sat(code->size + 1, OPERAND_SIZE));
	for (size_t first = scan->sources.start - code->address; first < end;
	     first += KP_SCAN_BATCH) {
		size_t length = KP_MIN(end - first, (size_t)KP_SCAN_BATCH);
		if (!add_displacements(code, *scan, first, length, found) ||
		    (code->image->non_pie && !add_immediates(code, *scan, first, length, found)))
			return false;
	}
	return true;
}
