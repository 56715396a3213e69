/* vector_scan.h - find the offsets in code at which a byte pattern matches, 64 offsets at a time.
 *
 * Private to this folder. The vectors compile to SSE2 on x86-64, and to NEON on arm64.
 */
#ifndef KP_CODE_ISA_VECTOR_SCAN_H
#define KP_CODE_ISA_VECTOR_SCAN_H

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "base/macros.h"
#include "code/isa/isa.h"

enum {
	KP_VECTOR_SIZE = 16,
	KP_SCAN_STRIDE = 4 * KP_VECTOR_SIZE,
	KP_SCAN_MARGIN = 8, /* a pattern may read this far before and after its offset */
	KP_SCAN_BATCH = 4096,
	KP_SCAN_GROUP = 4, /* offsets that are stored without a branch */
};

typedef uint8_t kp_byte_vector __attribute__((vector_size(KP_VECTOR_SIZE)));

/* Returns all ones for each of the offsets from `at` at which the pattern matches. */
typedef kp_byte_vector kp_scan_pattern(const uint8_t *at, const struct kp_scan *scan);

struct kp_scan_matches {
	uint16_t items[KP_SCAN_BATCH + KP_SCAN_GROUP]; /* from the start of the batch */
	size_t count;
};

static inline kp_byte_vector kp_vector_load(const uint8_t *bytes)
{
	kp_byte_vector loaded;
	memcpy(&loaded, bytes, sizeof loaded);
	return loaded;
}

/* Packs four vectors of comparisons into a bit for each byte. */
static inline uint64_t kp_vector_mask(kp_byte_vector a, kp_byte_vector b, kp_byte_vector c,
				      kp_byte_vector d)
{
#if defined(__SSE2__)
	return (uint64_t)_mm_movemask_epi8((__m128i)a) |
	       (uint64_t)_mm_movemask_epi8((__m128i)b) << 16 |
	       (uint64_t)_mm_movemask_epi8((__m128i)c) << 32 |
	       (uint64_t)_mm_movemask_epi8((__m128i)d) << 48;
#elif defined(__aarch64__)
	const kp_byte_vector bits = { 1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128 };
	uint8x16_t sums = vpaddq_u8(vpaddq_u8(a & bits, b & bits), vpaddq_u8(c & bits, d & bits));
	return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
#else
	const kp_byte_vector all[] = { a, b, c, d };
	uint64_t mask = 0;
	for (int i = 0; i < KP_SCAN_STRIDE; i++)
		mask |= (uint64_t)(all[i / KP_VECTOR_SIZE][i % KP_VECTOR_SIZE] & 1) << i;
	return mask;
#endif
}

/* Matches up to KP_SCAN_BATCH offsets of the code, from `first`. Bytes beyond the code read as 0.
 * This is always inlined, so that the pattern is too. */
__attribute__((always_inline)) static inline void
kp_scan_batch(const struct kp_code *code, const struct kp_scan *scan, size_t first, size_t length,
	      kp_scan_pattern *pattern, struct kp_scan_matches *matches)
{
	uint8_t padded[KP_SCAN_MARGIN + KP_SCAN_BATCH + KP_SCAN_MARGIN];
	const uint8_t *bytes = code->bytes + first;
	if (first < KP_SCAN_MARGIN || code->size - first < KP_SCAN_BATCH + KP_SCAN_MARGIN) {
		size_t before = KP_MIN(first, (size_t)KP_SCAN_MARGIN);
		memset(padded, 0, sizeof padded);
		memcpy(padded + KP_SCAN_MARGIN - before, bytes - before,
		       before + KP_MIN(code->size - first, length + KP_SCAN_MARGIN));
		bytes = padded + KP_SCAN_MARGIN;
	}

	size_t count = 0;
	for (size_t offset = 0; offset < length; offset += KP_SCAN_STRIDE) {
		const uint8_t *at = bytes + offset;
		uint64_t mask = kp_vector_mask(pattern(at, scan), pattern(at + 16, scan),
					       pattern(at + 32, scan), pattern(at + 48, scan));
		/* A branch for each match would be mispredicted at the end of each stride. */
		do {
#pragma GCC unroll 4
			for (int i = 0; i < KP_SCAN_GROUP; i++) {
				int lowest = __builtin_ctzll(mask | UINT64_C(1) << 63);
				matches->items[count] = (uint16_t)(offset + (size_t)lowest);
				count += mask != 0;
				mask &= mask - 1;
			}
		} while (mask);
	}
	while (count && matches->items[count - 1] >= length)
		count--;
	matches->count = count;
}

/* Appends an xref if the scan wants it, without a branch. There must be room at *end. */
static inline void kp_scan_offer(const struct kp_scan *scan, struct kp_xref xref,
				 struct kp_xref **end)
{
	bool is_near = kp_xref_is_within(&xref, scan->ignored_jumps);
	bool is_short = kp_xref_jumps(&xref) & is_near;
	**end = xref;
	*end += (xref.target - scan->targets.start < scan->targets.end - scan->targets.start) &
		!is_short;
}

#endif
