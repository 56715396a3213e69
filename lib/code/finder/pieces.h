/* pieces.h - divide a large gap into pieces that the finder can decode one at a time.
 *
 * A program without symbols and unwind tables is one gap, which for a browser would take a minute
 * to decode. So the gap is divided where a function certainly starts. Each boundary depends only on
 * the image, and finding a piece reads only the code near it.
 */
#ifndef KP_CODE_FINDER_PIECES_H
#define KP_CODE_FINDER_PIECES_H

#include "code/finder/finder.h"

/* Finds the piece of a gap that contains an address. A small gap is one piece. False if memory ran
 * out. */
bool kp_find_piece(struct kp_finder *finder, struct kp_range gap, uint64_t address,
		   struct kp_range *piece);

#endif
