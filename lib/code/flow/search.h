/* search.h - visit the instructions that control can reach from an address, without entering calls.
 *
 * A call may never return, and then the code after it belongs to something else. So paths that pass
 * fewer calls are visited first. Each instruction is visited once, and remembers the path that led
 * to it.
 */
#ifndef KP_CODE_FLOW_SEARCH_H
#define KP_CODE_FLOW_SEARCH_H

#include "base/containers/dense_map.h"
#include "code/flow/code_reader.h"

#define KP_NO_PARENT UINT32_MAX

struct kp_flow_node {
	uint64_t address;
	struct kp_operation operation;
	uint32_t index, parent;
};

typedef KP_VEC(struct kp_flow_edge {
	uint64_t target;
	uint32_t source;
}) kp_flow_edges;

/* Starts zeroed, and may be used for any number of searches. */
struct kp_flow_search {
	struct kp_code_reader reader;
	size_t budget; /* instructions that may still be visited or followed; the caller sets it */
	bool incomplete; /* the budget or memory ran out */
	bool saw_call;
	struct kp_dense_map nodes;
	kp_flow_edges pending, after_calls;
	KP_VEC(const struct kp_flow_node *) path;
};

void kp_flow_search_deinit(struct kp_flow_search *search);

void kp_flow_search_start(struct kp_flow_search *search, uint64_t address);

/* Returns the next instruction, valid until the next call; or NULL at the end. */
const struct kp_flow_node *kp_flow_search_next(struct kp_flow_search *search);

/* Adds an edge that the instructions do not show, such as that of an indirect jump. */
void kp_flow_search_link(struct kp_flow_search *search, struct kp_flow_edge edge);

/* Keeps this search away from an instruction. */
void kp_flow_search_exclude(struct kp_flow_search *search, uint64_t address);

/* Sets search->path to the instructions that led to `node`, last first, without `node` itself.
 * False if the budget or memory ran out. */
bool kp_flow_search_trace(struct kp_flow_search *search, const struct kp_flow_node *node);

static inline bool kp_is_indirect_jump(const struct kp_operation *operation)
{
	return operation->flow == KP_FLOW_JUMP && !operation->target;
}

#endif
