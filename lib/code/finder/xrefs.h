/* xrefs.h - the cross-references to any range of an image's code, from anywhere in the image.
 *
 * Decoding a whole image takes seconds; scanning it for displacements takes hundredths of a second.
 * So xrefs are found by scanning, and kp_xref_is_real() checks an xref when it matters.
 *
 * The first query scans the image once, on several CPUs, and keeps an index. Most xrefs are jumps
 * over a short distance. The index omits those, and each query scans its own surroundings instead.
 */
#ifndef KP_CODE_FINDER_XREFS_H
#define KP_CODE_FINDER_XREFS_H

#include "code/isa/disassembler.h"

enum {
	/* Of the other xrefs of one kind to one address, a query gives only the first so many. */
	KP_MAX_XREFS_PER_TARGET = 200
};

struct kp_xref_index;

/* The arguments must outlive the index. NULL if memory ran out. */
struct kp_xref_index *kp_xref_index_create(const struct kp_image *image,
					   const struct kp_disassembler *disassembler);
void kp_xref_index_destroy(struct kp_xref_index *index); /* accepts NULL */

/* Replaces `found` with the possible xrefs into `targets`, sorted by target and then by source.
 * False if memory ran out. */
bool kp_xref_index_find(struct kp_xref_index *index, struct kp_range targets, kp_xrefs *found);

/* The same, but only calls, which is cheaper. */
bool kp_xref_index_find_calls(struct kp_xref_index *index, struct kp_range targets,
			      kp_xrefs *found);

void kp_xrefs_sort(kp_xrefs *xrefs);

/* Returns the sorted xrefs whose targets are in a range, as a borrowed slice. */
static inline kp_xrefs kp_xrefs_into(const kp_xrefs *xrefs, struct kp_range range)
{
	return kp_vec_slice(xrefs, target, range.start, range.end);
}

#endif
