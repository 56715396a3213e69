/* reach.h - where a call can lead: the code of the function that it calls, and of the functions
 * that this one jumps to. */
#ifndef KP_CODE_FLOW_REACH_H
#define KP_CODE_FLOW_REACH_H

#include "code/flow/search.h"

struct kp_reach {
	kp_ranges code; /* normalised; the caller frees it */
	bool anywhere;  /* there is an indirect jump, or the search was incomplete */
};

/* False if memory ran out. */
bool kp_find_reach(struct kp_flow_search *search, uint64_t target, struct kp_reach *reach);

#endif
