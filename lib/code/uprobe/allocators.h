/* allocators.h - recognise allocator functions by their symbols, and decode their arguments. */
#ifndef KP_CODE_UPROBE_ALLOCATORS_H
#define KP_CODE_UPROBE_ALLOCATORS_H

#include <stdbool.h>
#include <stdint.h>

enum {
	KP_ALLOCATOR_ARGUMENTS = 3
};

/* Identifies an allocator by rank. An allocator may tail-call only an allocator of higher rank. */
typedef uint32_t kp_allocator;

struct kp_allocation {
	uint64_t bytes; /* 0 if the size is impossibly large */
	bool resizes;   /* the call passes an existing block, not a null pointer */
	bool frees;     /* a resize to zero bytes, which is not an allocation */
};

/* False if the symbol is not an allocator. */
bool kp_allocator_find(const char *symbol, kp_allocator *allocator);

/* `allocator` need not be valid: any number is safe. */
struct kp_allocation kp_allocator_read(kp_allocator allocator,
				       const uint64_t arguments[KP_ALLOCATOR_ARGUMENTS]);

#endif
