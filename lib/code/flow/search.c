#include "code/flow/search.h"

enum {
	MAX_NODES = 1 << 15
};

void kp_flow_search_deinit(struct kp_flow_search *search)
{
	kp_dense_map_deinit(&search->nodes);
	kp_vec_deinit(&search->pending);
	kp_vec_deinit(&search->after_calls);
	kp_vec_deinit(&search->path);
}

void kp_flow_search_link(struct kp_flow_search *search, struct kp_flow_edge edge)
{
	search->incomplete |= !kp_vec_push(&search->pending, edge);
}

void kp_flow_search_start(struct kp_flow_search *search, uint64_t address)
{
	/* Most searches are short, and must not pay to clear the table of a long search. */
	if (search->nodes.count > MAX_NODES / 32 || !search->nodes.entry_size) {
		kp_dense_map_deinit(&search->nodes);
		search->nodes = kp_dense_map_make(sizeof address, sizeof(struct kp_flow_node));
	}
	kp_dense_map_clear(&search->nodes);
	search->pending.count = search->after_calls.count = 0;
	search->incomplete = search->saw_call = false;
	kp_flow_search_link(search, (struct kp_flow_edge){ address, KP_NO_PARENT });
}

void kp_flow_search_exclude(struct kp_flow_search *search, uint64_t address)
{
	struct kp_flow_node *node = kp_dense_map_insert(&search->nodes, &address);
	if (node)
		node->operation.size = 1; /* as if it had been visited */
	search->incomplete |= !node;
}

static bool spend(struct kp_flow_search *search)
{
	search->incomplete |= !search->budget;
	search->budget -= !search->incomplete;
	return !search->incomplete;
}

static void add_successors(struct kp_flow_search *search, const struct kp_flow_node *node)
{
	const struct kp_operation *operation = &node->operation;
	struct kp_flow_edge next = { node->address + operation->size, node->index };
	if (operation->flow == KP_FLOW_CALL) {
		search->saw_call = true;
		search->incomplete |= !kp_vec_push(&search->after_calls, next);
		return;
	}
	if (operation->target)
		kp_flow_search_link(search,
				    (struct kp_flow_edge){ operation->target, node->index });
	if (kp_flow_continues(operation->flow))
		kp_flow_search_link(search, next);
}

static bool next_edge(struct kp_flow_search *search, struct kp_flow_edge *edge)
{
	/* The calls that were found first are continued first. */
	if (!search->pending.count) {
		while (search->after_calls.count)
			kp_flow_search_link(search,
					    search->after_calls.items[--search->after_calls.count]);
	}
	if (!search->pending.count)
		return false;
	*edge = search->pending.items[--search->pending.count];
	return true;
}

const struct kp_flow_node *kp_flow_search_next(struct kp_flow_search *search)
{
	for (struct kp_flow_edge edge; next_edge(search, &edge) && spend(search);) {
		uint32_t index = (uint32_t)search->nodes.count;
		struct kp_flow_node *node =
			index < MAX_NODES ? kp_dense_map_insert(&search->nodes, &edge.target)
					  : NULL;
		search->incomplete |= !node;
		if (!node || node->operation.size)
			continue;
		*node = (struct kp_flow_node){ edge.target,
					       kp_code_decode(&search->reader, edge.target), index,
					       edge.source };
		add_successors(search, node);
		return node;
	}
	return NULL;
}

bool kp_flow_search_trace(struct kp_flow_search *search, const struct kp_flow_node *node)
{
	search->path.count = 0;
	while (node->parent != KP_NO_PARENT) {
		node = kp_dense_map_at(&search->nodes, node->parent);
		if (!spend(search) || !kp_vec_push(&search->path, node))
			return false;
	}
	return true;
}
