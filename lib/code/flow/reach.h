/* reach.h - where a call can lead: the code of the function that it calls, and of the functions
 * that this one jumps to. */
#ifndef KP_CODE_FLOW_REACH_H
#define KP_CODE_FLOW_REACH_H

#include "code/flow/search.h"

struct kp_reach {
	kp_ranges code;           /* normalised */
	KP_VEC(uint64_t) callees; /* the targets of the direct calls in that code */
	bool anywhere;            /* there is an indirect jump, or the search was incomplete */
};

void kp_reach_deinit(struct kp_reach *reach);

/* False if memory ran out. Call kp_reach_deinit() either way. */
bool kp_find_reach(struct kp_flow_search *search, uint64_t target, struct kp_reach *reach);

#endif
