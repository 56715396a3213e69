/* clues.h - clues to the identity of an unnamed function: its neighbours, callers and strings. */
#ifndef KP_CODE_FUNCMAP_CLUES_H
#define KP_CODE_FUNCMAP_CLUES_H

#include "code/funcmap/funcmap.h"

enum kp_clue_kind {
	KP_CLUE_AFTER,       /* the previous named function; `number` is the bytes between */
	KP_CLUE_BEFORE,      /* the next named function */
	KP_CLUE_JUMPED_FROM, /* a function that jumps to it */
	KP_CLUE_CALLER,
	KP_CLUE_ADDRESS_TAKEN_BY, /* a function that takes its address */
	KP_CLUE_POINTER,          /* data points to it; there is no text */
	KP_CLUE_CALLEE,
	KP_CLUE_STRING,
	KP_CLUE_IRQ_ENABLE,   /* for any function; see irq_enable_sites.h */
	KP_CLUE_COLD_PART_OF, /* a function that jumps to its start, and into which it jumps back */
	KP_CLUE_KIND_COUNT,
};

struct kp_clue {
	uint32_t function; /* an index in the caller's list */
	enum kp_clue_kind kind;
	const char *text;
	uint64_t number;
};

typedef KP_VEC(struct kp_clue) kp_clues;

/* The clue's text is valid only during the call. */
typedef void kp_clue_handler(void *context, const struct kp_clue *clue);

/* Finds a few clues of each kind for each function, the most informative first. The functions must
 * be sorted, and must come from the map. False if memory ran out. */
bool kp_find_clues(struct kp_funcmap *map, const kp_functions *functions, kp_clue_handler *handle,
		   void *context);

/* Returns the string at an address, or NULL unless it is printable and has several letters. */
const char *kp_string_at(const struct kp_image *image, uint64_t address);

#endif
