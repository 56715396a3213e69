/* allocators.h - the functions that allocate memory, by their symbols, and what they are asked for.
 */
#ifndef KP_CODE_UPROBE_ALLOCATORS_H
#define KP_CODE_UPROBE_ALLOCATORS_H

#include <stdbool.h>
#include <stdint.h>

enum {
	KP_ALLOCATOR_ARGUMENTS = 3
};

/* An allocator is known by its rank. One may hand its work to another of higher rank by a jump, but
 * not to one of lower. */
typedef uint32_t kp_allocator;

struct kp_allocation {
	uint64_t bytes; /* 0 if it asks for more than there can be */
	bool resizes;   /* it is given a block, not a null pointer */
	bool frees;     /* it resizes the block to nothing, which is no allocation */
};

/* False if this is not the symbol of one. */
bool kp_allocator_find(const char *symbol, kp_allocator *allocator);

/* Accepts any number for the allocator. */
struct kp_allocation kp_allocator_read(kp_allocator allocator,
				       const uint64_t arguments[KP_ALLOCATOR_ARGUMENTS]);

#endif
