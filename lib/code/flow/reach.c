#include "code/flow/reach.h"

enum {
	BUDGET = 1 << 15
};

void kp_reach_deinit(struct kp_reach *reach)
{
	kp_vec_deinit(&reach->code);
	kp_vec_deinit(&reach->callees);
}

bool kp_find_reach(struct kp_flow_search *search, uint64_t target, struct kp_reach *reach)
{
	*reach = (struct kp_reach){ 0 };
	search->budget = BUDGET;
	kp_flow_search_start(search, target);
	for (const struct kp_flow_node *node; (node = kp_flow_search_next(search));) {
		struct kp_range range = { node->address, node->address + node->operation.size };
		reach->anywhere |= kp_is_indirect_jump(&node->operation);
		if (node->operation.flow == KP_FLOW_CALL && node->operation.target &&
		    !kp_vec_push(&reach->callees, node->operation.target))
			return false;
		if (reach->code.count && kp_vec_last(&reach->code)->end == range.start)
			kp_vec_last(&reach->code)->end = range.end;
		else if (!kp_vec_push(&reach->code, range))
			return false;
	}
	reach->anywhere |= search->incomplete;
	kp_ranges_normalise(&reach->code);
	return true;
}
