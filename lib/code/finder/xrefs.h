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
bool kp_references_find(const struct kp_image *image, const struct kp_disassembler *disassembler,
			const kp_ranges *targets, kp_references *found);

void kp_references_sort(kp_references *references);

/* The part of sorted references whose targets lie in a range. It refers to their memory. */
kp_references kp_references_into(const kp_references *references, struct kp_range range);

/* False if it is only a look-alike inside other instructions. */
bool kp_reference_is_real(const struct kp_image *image, struct kp_disassembler *disassembler,
			  const struct kp_reference *reference);

#endif
