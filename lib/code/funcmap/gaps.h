/* gaps.h - the code between the known functions of a map, each gap split when first asked about. */
#ifndef KP_CODE_FUNCMAP_GAPS_H
#define KP_CODE_FUNCMAP_GAPS_H

#include "code/finder/finder.h"

struct kp_gaps;

/* The arguments must outlive it. NULL if memory ran out. */
struct kp_gaps *kp_gaps_create(const struct kp_image *image, const kp_functions *known,
			       const kp_functions *unsized);
void kp_gaps_destroy(struct kp_gaps *gaps); /* accepts NULL */

void kp_gaps_set_progress(struct kp_gaps *gaps, void (*progress)(void *context, uint64_t bytes),
			  void *context);

/* False if the address is in no gap. *padding says whether it is between two pieces of one. */
bool kp_gaps_find(struct kp_gaps *gaps, uint64_t address, struct kp_function *function,
		  bool *padding);

#endif
