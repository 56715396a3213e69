/* xrefs.h - find the cross-references to some addresses, from anywhere in an image.
 *
 * Decoding a whole image takes seconds; scanning it for displacements takes hundredths of a second.
 * So xrefs are found by scanning, and kp_xref_is_real() checks an xref when it matters.
 */
#ifndef KP_CODE_FINDER_XREFS_H
#define KP_CODE_FINDER_XREFS_H

#include "code/isa/disassembler.h"

/* Finds the possible xrefs into `targets`, which must be normalised. Sorts them by target and then
 * by source. False if memory ran out. */
bool kp_xrefs_find(const struct kp_image *image, const struct kp_disassembler *disassembler,
		   const kp_ranges *targets, kp_xrefs *found);

void kp_xrefs_sort(kp_xrefs *xrefs);

/* Returns the sorted xrefs whose targets are in a range, as a borrowed slice. */
static inline kp_xrefs kp_xrefs_into(const kp_xrefs *xrefs, struct kp_range range)
{
	return kp_vec_slice(xrefs, target, range.start, range.end);
}

#endif
