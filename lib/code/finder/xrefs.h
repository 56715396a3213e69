/* xrefs.h - who, anywhere in an image, refers to some of its addresses.
 *
 * Decoding a whole image takes seconds, and scanning it for displacements a few hundredths of one.
 * So references are found by scanning, and each is checked, when it matters, by decoding around it.
 */
#ifndef KP_CODE_FINDER_XREFS_H
#define KP_CODE_FINDER_XREFS_H

#include "code/isa/disassembler.h"

/* Finds what may be references into normalised ranges of code, sorted by target and then source.
 * False if memory ran out. */
bool kp_xrefs_find(const struct kp_image *image, const struct kp_disassembler *disassembler,
		   const kp_ranges *targets, kp_xrefs *found);

void kp_xrefs_sort(kp_xrefs *references);

/* The part of sorted references whose targets lie in a range. It refers to their memory. */
kp_xrefs kp_xrefs_into(const kp_xrefs *references, struct kp_range range);

/* False if it is only a look-alike inside other instructions. */
bool kp_xref_is_real(const struct kp_image *image, struct kp_disassembler *disassembler,
		     const struct kp_xref *reference);

#endif
