#include "report/flame/stack_index.h"

typedef KP_VEC(uint32_t) numbers;

/* A stable counting sort. Returns the items in order of keys[item], or NULL if memory ran out. With
 * no `items`, sorts the numbers below `count`. `starts` has key_count + 1 zeroed entries, and gets
 * the position of each key's first item. */
static uint32_t *sort_by_key(const uint32_t *items, size_t count, const uint32_t *keys,
			     uint32_t *starts, size_t key_count)
{
	uint32_t *sorted = starts ? calloc(count + 1, sizeof *sorted) : NULL;
	if (!sorted)
		return NULL;
	for (size_t i = 0; i < count; i++)
		starts[keys[items ? items[i] : i]]++;
	for (size_t key = 0; key < key_count; key++)
		starts[key + 1] += starts[key];
	for (size_t i = count; i--;) {
		uint32_t item = items ? items[i] : (uint32_t)i;
		sorted[--starts[keys[item]]] = item;
	}
	return sorted;
}

static uint32_t entry_of(const struct kp_stack_index *index, uint32_t frame)
{
	return frame == KP_NONE ? (uint32_t)index->profile->frames.count : frame;
}

static uint32_t callers_of(const struct kp_stack_index *index, const struct kp_bin *bin)
{
	return index->has_callers ? bin->key.callers : KP_NONE;
}

/* A frame comes after its caller, so this needs no recursion, however deep a stack is. */
static bool index_frames(struct kp_stack_index *index)
{
	const kp_frames *frames = &index->profile->frames;
	uint32_t *entries = index->preorder = calloc(frames->count + 1, sizeof *entries);
	if (!entries)
		return false;
	for (size_t i = 0; i < frames->count; i++)
		entries[i] = entry_of(index, frames->items[i].caller);
	index->first_callee = calloc(frames->count + 2, sizeof *index->first_callee);
	index->callees =
		sort_by_key(NULL, frames->count, entries, index->first_callee, frames->count + 1);
	if (!index->callees)
		return false;

	/* An entry first gets the size of its frame's subtree, and then the frame's position. */
	memset(entries, 0, frames->count * sizeof *entries);
	for (size_t i = frames->count; i--;) {
		entries[i]++;
		entries[entry_of(index, frames->items[i].caller)] += entries[i];
	}
	entries[frames->count] = 0;
	for (size_t i = 0; i <= frames->count; i++) {
		size_t caller = i ? i - 1 : frames->count;
		uint32_t next = entries[caller] + 1;
		for (size_t at = index->first_callee[caller]; at < index->first_callee[caller + 1];
		     at++) {
			uint32_t size = entries[index->callees[at]];
			entries[index->callees[at]] = next;
			next += size;
		}
	}
	return true;
}

/* Lists the bins that have a count, and whose stacks a zoom matches at any depth. */
static bool choose_bins(const struct kp_stack_index *index, const struct kp_calltree *tree,
			enum kp_side side, numbers *chosen)
{
	const struct kp_view *view = tree->source.views[side];
	const struct kp_profile *profile = index->profile;
	KP_AUTO_FREE bool *own = calloc(profile->sites.count + 1, sizeof *own);
	KP_AUTO_FREE bool *sites = calloc(profile->sites.count + 1, sizeof *sites);
	KP_AUTO_FREE bool *frames = calloc(profile->frames.count + 1, sizeof *frames);
	if (!own || !sites || !frames)
		return false;
	for (uint32_t i = 0; i < profile->sites.count; i++)
		sites[i] = own[i] = kp_view_is_zoomed(view, &(struct kp_bin){ .key.site = i });
	for (uint32_t i = 0; index->has_callers && i < profile->sites.count; i++) {
		for (uint32_t at = i; at != KP_NONE && !sites[i];
		     at = kp_inlined_call_of(profile, at))
			sites[i] = own[at];
	}
	for (size_t i = 0; i < profile->frames.count; i++)
		frames[i] = sites[profile->frames.items[i].site] ||
			    frames[entry_of(index, profile->frames.items[i].caller)];

	for (uint32_t i = 0; i < profile->bins.count; i++) {
		const struct kp_bin *bin = &profile->bins.items[i];
		if (kp_calltree_has_bin(tree, side, bin) &&
		    kp_calltree_count(tree, bin->value).units &&
		    (sites[bin->key.site] || frames[entry_of(index, callers_of(index, bin))] ||
		     (kp_bin_driver(profile, bin) && kp_view_is_zoomed(view, bin))) &&
		    !kp_vec_push(chosen, i))
			return false;
	}
	return true;
}

/* Gives equal numbers in groups[], which is by bin, to the bins whose keys have equal labels. */
static bool number_groups(struct kp_stack_index *index, struct kp_call_labels *labels,
			  enum kp_side side, const numbers *bins, uint32_t *groups)
{
	struct subgroup {
		uint32_t group, label;
	};
	KP_AUTO(kp_dense_map_deinit)
	struct kp_dense_map subgroups =
		kp_dense_map_make(sizeof(struct subgroup), sizeof(struct subgroup));
	KP_AUTO_FREE uint16_t *positions = calloc(bins->count + 1, sizeof *positions);
	if (!positions)
		return false;
	/* Each round splits the groups by one more label. */
	for (bool more = true; more; index->group_count = kp_dense_map_clear(&subgroups)) {
		more = false;
		for (size_t i = 0; i < bins->count; i++) {
			uint32_t bin = bins->items[i];
			struct subgroup key = { .group = groups[bin] };
			if (!kp_call_labels_next_key(labels, side, &index->profile->bins.items[bin],
						     &positions[i], &key.label))
				return false;
			const struct subgroup *entry = kp_dense_map_insert(&subgroups, &key);
			if (!entry)
				return false;
			groups[bin] = (uint32_t)(entry - (struct subgroup *)subgroups.entries);
			more |= key.label != KP_NONE;
		}
	}
	return true;
}

static uint32_t caller_order(const struct kp_stack_index *index, uint32_t bin)
{
	return index
		->preorder[entry_of(index, callers_of(index, &index->profile->bins.items[bin]))];
}

static bool sort_stacks(struct kp_stack_index *index, struct kp_call_labels *labels,
			enum kp_side side, const numbers *bins)
{
	size_t order_count = index->profile->frames.count + 1;
	KP_AUTO_FREE uint32_t *keys = calloc(index->profile->bins.count + 1, sizeof *keys);
	KP_AUTO_FREE uint32_t *starts = calloc(order_count + 1, sizeof *starts);
	if (!keys)
		return false;
	KP_EACH(bin, bins)
		keys[*bin] = caller_order(index, *bin);
	KP_AUTO_FREE uint32_t *by_callers =
		sort_by_key(bins->items, bins->count, keys, starts, order_count);
	memset(keys, 0, index->profile->bins.count * sizeof *keys);
	if (!by_callers || !number_groups(index, labels, side, bins, keys))
		return false;
	index->first_of_group = calloc(index->group_count + 1, sizeof *index->first_of_group);
	index->bins = sort_by_key(by_callers, bins->count, keys, index->first_of_group,
				  index->group_count);
	return index->bins;
}

bool kp_stack_index_init(struct kp_stack_index *index, struct kp_call_labels *labels,
			 enum kp_side side)
{
	const struct kp_calltree *tree = labels->tree;
	const struct kp_profile *profile = tree->source.views[side]->profile;
	struct kp_bin of_event = { .key.event = tree->source.events[side] };
	*index = (struct kp_stack_index){ profile,
					  .has_callers = kp_bin_has_stack(profile, &of_event) };
	KP_AUTO_VEC numbers bins = { 0 };
	if (!index_frames(index) || !choose_bins(index, tree, side, &bins) ||
	    !sort_stacks(index, labels, side, &bins))
		return false;

	index->sites = calloc(bins.count + 1, sizeof *index->sites);
	index->caller_orders = calloc(bins.count + 1, sizeof *index->caller_orders);
	index->before = calloc(bins.count + 1, sizeof *index->before);
	if (!index->sites || !index->caller_orders || !index->before)
		return false;
	for (uint32_t i = 0; i < bins.count; i++) {
		index->sites[i] = kp_stack_index_bin(index, i)->key.site;
		index->caller_orders[i] = caller_order(index, index->bins[i]);
		index->before[i + 1] = kp_calltree_count(tree, kp_stack_index_bin(index, i)->value);
		kp_count_add(&index->before[i + 1], index->before[i]);
	}
	return true;
}

void kp_stack_index_deinit(struct kp_stack_index *index)
{
	free(index->preorder);
	free(index->first_callee);
	free(index->callees);
	free(index->bins);
	free(index->sites);
	free(index->caller_orders);
	free(index->before);
	free(index->first_of_group);
}

/* Returns the last position in a range whose value is at most `limit`, or else the first. The
 * values are values[positions[i]], or values[i] with no `positions`, and are sorted. */
static uint32_t last_up_to(const uint32_t *values, const uint32_t *positions,
			   struct kp_stack_range range, uint32_t limit)
{
	while (range.end - range.first > 1) {
		uint32_t middle = range.first + (range.end - range.first) / 2;
		if (values[positions ? positions[middle] : middle] <= limit)
			range.first = middle;
		else
			range.end = middle;
	}
	return range.first;
}

uint32_t kp_stack_index_descend(const struct kp_stack_index *index, uint32_t frame,
				struct kp_stack_range *range)
{
	uint32_t entry = entry_of(index, frame);
	uint32_t order = index->caller_orders[range->first];
	if (order == index->preorder[entry]) {
		range->end = range->first + 1;
		return KP_NONE;
	}
	struct kp_stack_range callees = { index->first_callee[entry],
					  index->first_callee[entry + 1] };
	uint32_t at = last_up_to(index->preorder, index->callees, callees, order);
	if (at + 1 < callees.end) {
		uint32_t last_order = index->preorder[index->callees[at + 1]] - 1;
		range->end = last_up_to(index->caller_orders, NULL, *range, last_order) + 1;
	}
	return index->callees[at];
}
