/* finder.h - find the functions in code that no symbol and no unwind record covers.
 *
 * The outline of a gap depends on the image and the gap alone, never on which addresses were asked
 * about. It is made in stages, each in a file of this folder:
 *
 *   tract     decode the gap from end to end, and set data apart
 *   marks     note what is called or pointed to, and where control cannot fall through
 *   switches  resolve jump tables
 *   edges     tell jumps inside a function from tail calls and jumps to cold parts
 *   cuts      split wherever no inside jump passes over, and a function could start
 */
#ifndef KP_CODE_FINDER_FINDER_H
#define KP_CODE_FINDER_FINDER_H

#include "code/isa/disassembler.h"
#include "code/symbols/candidates.h"

struct kp_found_function {
	struct kp_function function;
	/* If it is entered only by jumps from elsewhere, the address of one; else 0. A cold part
	 * may come as several such pieces, which only their sources show to be one. */
	uint64_t entered_from;
	bool cold; /* it cannot be a function that those jumps call */
};

typedef KP_VEC(struct kp_found_function) kp_found_functions;

/* What is known of the image outside the gap. */
struct kp_finder {
	const struct kp_image *image;
	struct kp_disassembler *disassembler;
	const kp_functions *known;   /* sorted */
	const kp_functions *unsized; /* sorted; starts with no known end, named or not */
	/* The references into every gap, or NULL if memory ran out. Padding does not need them. */
	const kp_xrefs *(*references)(void *context);
	void (*progress)(void *context, uint64_t bytes); /* that many more have been decoded */
	void *context;
};

/* Appends the pieces of a gap, in order. Padding is in none. False if memory ran out. */
bool kp_find_functions(const struct kp_finder *finder, struct kp_range gap,
		       kp_found_functions *pieces);

#endif
