#include "code/finder/xrefs.h"

#include "base/macros.h"

enum {
	/* Code is scanned in parts, which overlap because an adrp may be far before its use. */
	PART_SIZE = 4 << 20,
	OVERLAP = 16 << 10,
};

/* No linker spreads code over more addresses than this. */
static const uint64_t max_bitmap_size = UINT64_C(1) << 32;

struct search {
	struct kp_address_bitmap bitmap;
	kp_xrefs *found;
};

static void bitmap_add(struct kp_address_bitmap *bitmap, struct kp_range range)
{
	uint64_t at = range.start - bitmap->start;
	uint64_t end = KP_MIN(range.end - bitmap->start, bitmap->size);
	while (at < end) {
		if (at % 8 == 0 && end - at >= 8) {
			memset(&bitmap->bits[at / 8], UINT8_MAX, (end - at) / 8);
			at += (end - at) / 8 * 8;
		} else {
			bitmap->bits[at / 8] |= (uint8_t)(1U << at % 8);
			at++;
		}
	}
}

static bool check_pointer(void *context, uint64_t location, uint64_t value)
{
	struct search *search = context;
	return !kp_address_bitmap_has(&search->bitmap, value) ||
	       kp_vec_push(search->found, (struct kp_xref){ value, location, KP_XREF_POINTER });
}

static int by_target(const void *first, const void *second)
{
	const struct kp_xref *a = first;
	const struct kp_xref *b = second;
	return KP_COMPARE(a->target, b->target) ?: KP_COMPARE(a->source, b->source);
}

void kp_xrefs_sort(kp_xrefs *xrefs)
{
	kp_vec_sort_on(xrefs, target, by_target);
}

static bool scan_part(const struct kp_disassembler *disassembler, struct kp_range code,
		      struct kp_range part, struct search *search)
{
	kp_xrefs *found = search->found;
	size_t kept = found->count;
	struct kp_range wider = { part.start - KP_MIN(part.start - code.start, (uint64_t)OVERLAP),
				  part.end + KP_MIN(code.end - part.end, (uint64_t)OVERLAP) };
	if (!kp_disassembler_scan(disassembler, wider, &search->bitmap, found))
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
	/* The headers of a small file may declare gigabytes of code that it does not contain. */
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
	uint64_t size = KP_MIN(kp_vec_last(&present)->end - start, max_bitmap_size);
	KP_AUTO_FREE uint8_t *bits = calloc(size / 8 + 1, 1);
	if (!bits)
		return false;
	struct search search = { { start, size, bits }, found };
	KP_EACH(range, &present)
		bitmap_add(&search.bitmap, *range);

	KP_EACH(code, &image->code) {
		struct kp_range readable = { code->start,
					     code->start + kp_image_bytes(image, *code).left };
		for (uint64_t at = readable.start, length; at < readable.end; at += length) {
			length = KP_MIN(readable.end - at, (uint64_t)PART_SIZE);
			if (!scan_part(disassembler, readable, (struct kp_range){ at, at + length },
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
