#include "code/finder/xrefs.h"

#include "base/macros.h"

enum {
	/* Decoding from a wrong place falls into step within this many bytes, nearly always. */
	RUN_UP = 40,

	/* Code is scanned in parts. On arm64, an address may be made some way before its use. */
	PART_SIZE = 4 << 20,
	OVERLAP = 16 << 10,
};

/* Code spread wider than this is not a program that was linked. */
static const uint64_t widest_sieve = UINT64_C(1) << 32;

struct search {
	struct kp_address_bitmap sieve;
	kp_xrefs *found;
};

static void sieve_add(struct kp_address_bitmap *sieve, struct kp_range range)
{
	uint64_t at = range.start - sieve->start;
	uint64_t end = KP_MIN(range.end - sieve->start, sieve->size);
	while (at < end) {
		if (at % 8 == 0 && end - at >= 8) {
			memset(&sieve->bits[at / 8], UINT8_MAX, (end - at) / 8);
			at += (end - at) / 8 * 8;
		} else {
			sieve->bits[at / 8] |= (uint8_t)(1U << at % 8);
			at++;
		}
	}
}

static bool check_pointer(void *context, uint64_t place, uint64_t value)
{
	struct search *search = context;
	return !kp_address_bitmap_has(&search->sieve, value) ||
	       kp_vec_push(search->found, (struct kp_xref){ value, place, KP_XREF_POINTER });
}

static int by_target(const void *first, const void *second)
{
	const struct kp_xref *a = first;
	const struct kp_xref *b = second;
	return KP_COMPARE(a->target, b->target) ?: KP_COMPARE(a->source, b->source);
}

void kp_xrefs_sort(kp_xrefs *references)
{
	kp_vec_sort_on(references, target, by_target);
}

static bool scan_part(const struct kp_disassembler *disassembler, struct kp_range code,
		      struct kp_range part, struct search *search)
{
	kp_xrefs *found = search->found;
	size_t kept = found->count;
	struct kp_range wider = { part.start - KP_MIN(part.start - code.start, (uint64_t)OVERLAP),
				  part.end + KP_MIN(code.end - part.end, (uint64_t)OVERLAP) };
	if (!kp_disassembler_scan(disassembler, wider, &search->sieve, found))
		return false;
	for (size_t i = kept; i < found->count; i++) {
		if (kp_range_has(part, found->items[i].source))
			found->items[kept++] = found->items[i];
	}
	found->count = kept;
	return true;
}

bool kp_xrefs_find(const struct kp_image *image, const struct kp_disassembler *disassembler,
		   const kp_ranges *targets, kp_xrefs *found)
{
	/* A small file may claim gigabytes of code that it does not have. */
	KP_AUTO_VEC kp_ranges present = { 0 };
	KP_EACH(range, targets) {
		uint64_t end = range->start + kp_image_bytes(image, *range).left;
		if (end > range->start &&
		    !kp_vec_push(&present, (struct kp_range){ range->start, end }))
			return false;
	}
	if (!present.count)
		return true;
	uint64_t start = present.items[0].start;
	uint64_t size = KP_MIN(kp_vec_last(&present)->end - start, widest_sieve);
	KP_AUTO_FREE uint8_t *bits = calloc(size / 8 + 1, 1);
	if (!bits)
		return false;
	struct search search = { { start, size, bits }, found };
	KP_EACH(range, &present)
		sieve_add(&search.sieve, *range);

	KP_EACH(code, &image->code) {
		struct kp_range held = { code->start,
					 code->start + kp_image_bytes(image, *code).left };
		for (uint64_t at = held.start, length; at < held.end; at += length) {
			length = KP_MIN(held.end - at, (uint64_t)PART_SIZE);
			if (!scan_part(disassembler, held, (struct kp_range){ at, at + length },
				       &search))
				return false;
			if (length == PART_SIZE)
				kp_image_drop_pages(image);
		}
	}
	if (!kp_image_each_pointer(image, check_pointer, &search))
		return false;
	kp_xrefs_sort(found);
	return true;
}

kp_xrefs kp_xrefs_into(const kp_xrefs *references, struct kp_range range)
{
	return kp_vec_slice(references, target, range.start, range.end);
}

bool kp_xref_is_real(const struct kp_image *image, struct kp_disassembler *disassembler,
		     const struct kp_xref *reference)
{
	const struct kp_range *code = kp_ranges_find(&image->code, reference->source);
	if (!code || kp_disassembler_alignment(disassembler) > 1)
		return true;

	uint64_t address = KP_MAX(code->start, kp_sub_sat(reference->source, RUN_UP));
	struct kp_instruction instruction;
	while (kp_disassemble(disassembler, address, code->end, &instruction)) {
		address += instruction.size;
		if (address > reference->source)
			return instruction.target == reference->target &&
			       instruction.operand == (reference->kind == KP_XREF_ADDRESS
							       ? KP_OPERAND_ADDRESS
							       : KP_OPERAND_CODE);
	}
	return false;
}
