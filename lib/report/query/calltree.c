#include "report/query/calltree.h"

static enum kp_unit choose_unit(const struct kp_calltree *tree)
{
	const struct kp_calltree_source *source = &tree->source;
	uint64_t period = 0;
	bool one_period = true;
	const struct kp_profile_event *event = kp_calltree_event(tree);
	for (enum kp_side side = 0; side < KP_SIDE_COUNT && source->views[side]; side++) {
		if (source->views[side]->totals[source->events[side]].bytes)
			return KP_UNIT_BYTES;
		KP_EACH(bin, &source->views[side]->profile->bins) {
			/* Idle hits are rounded from measured time, so ignore their period. */
			if (!kp_calltree_has_bin(tree, side, bin) ||
			    bin->key.context == KP_CONTEXT_IDLE || !bin->value.hits)
				continue;
			period = period ?: bin->value.weight / bin->value.hits;
			one_period &= bin->value.weight == bin->value.hits * period;
		}
	}
	if (one_period && event->kind != KP_EVENT_OFF_CPU)
		return KP_UNIT_HITS;
	return kp_measures_time(event) ? KP_UNIT_NANOSECONDS : KP_UNIT_EVENTS;
}

int kp_calltrees_init(kp_calltrees *trees, const struct kp_view *old, const struct kp_view *view,
		      const struct kp_grouping *grouping, struct kp_error *err)
{
	*trees = (kp_calltrees){ 0 };
	for (size_t event = 0; event < view->profile->event_count; event++) {
		struct kp_calltree_source source = { { view, old }, { (uint8_t)event }, grouping };
		if (old && !kp_find_event(old->profile, view->profile->events[event].name,
					  &source.events[KP_SIDE_OLD]))
			continue;
		struct kp_calltree tree = { .source = source };
		tree.unit = choose_unit(&tree);
		for (enum kp_side side = 0; side < KP_SIDE_COUNT && source.views[side]; side++)
			tree.whole[side] = kp_calltree_count(
				&tree, source.views[side]->totals[source.events[side]]);
		if (!kp_vec_push(trees, tree))
			return kp_no_memory(err);
	}
	return old && !kp_count_common_events(old->profile, view->profile, err) ? -1 : 0;
}

void kp_calltrees_deinit(kp_calltrees *trees)
{
	kp_vec_deinit(trees);
}
