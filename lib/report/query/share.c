#include "report/query/share.h"

#include "base/containers/dense_map.h"
#include "base/macros.h"
#include "report/output/writer.h"

void kp_share_add(struct kp_share *share, const struct kp_bin *bin)
{
	share->bin = share->bin ?: bin;
	share->hits += bin->value.hits;
	share->weight[bin->key.event] += bin->value.weight;
}

void kp_share_merge(struct kp_share *sum, const struct kp_share *part)
{
	sum->bin = sum->bin ?: part->bin;
	sum->hits += part->hits;
	for (size_t event = 0; event < KP_MAX_EVENTS; event++)
		sum->weight[event] += part->weight[event];
}

struct kp_share kp_share_of(const struct kp_view *view, struct kp_selection selection)
{
	const kp_bin_list *bins = selection.bins ?: &view->profile->bins;
	struct kp_share share = { 0 };
	KP_EACH(bin, bins) {
		kp_bins_prefetch(view->profile, bins, bin);
		if (kp_is_selected(view, &selection, bin))
			kp_share_add(&share, bin);
	}
	return share;
}

static double percent_in(const struct kp_view *view, const struct kp_share *share, uint8_t event)
{
	return kp_percent(share->weight[event], view->totals[event].weight);
}

uint8_t kp_share_event(const struct kp_view *view, const struct kp_share *share)
{
	uint8_t largest = view->main_event;
	for (uint8_t event = 0; event < view->profile->event_count; event++) {
		if (kp_view_has_enough_hits(view, event) &&
		    percent_in(view, share, event) > percent_in(view, share, largest))
			largest = event;
	}
	return largest;
}

double kp_share_percent(const struct kp_view *view, const struct kp_share *share)
{
	return percent_in(view, share, kp_share_event(view, share));
}

static void append_event(struct kp_share_text *result, const struct kp_view *view, uint8_t event,
			 double percent, const char *noun)
{
	bool is_alone = view->busy_hits_of[event] == view->busy_hits;
	size_t used = strlen(result->text);
	snprintf(result->text + used, sizeof result->text - used, "%s%s of %.*s%s%s",
		 used ? " and " : "", kp_format_percent(percent).text, KP_EVENT_NAME_SIZE,
		 is_alone ? "" : view->profile->events[event].name, is_alone ? "" : " ", noun);
}

struct kp_share_text kp_share_format(const struct kp_view *view, const struct kp_share *share,
				     const char *noun)
{
	struct kp_share_text result = { "" };
	uint8_t event = kp_share_event(view, share);
	double largest = percent_in(view, share, event);
	double of_main = percent_in(view, share, view->main_event);
	bool gives_main = of_main >= KP_NOTABLE_PERCENT;
	if (gives_main)
		append_event(&result, view, view->main_event, of_main, noun);
	if (!gives_main || largest >= of_main + KP_NOTABLE_PERCENT)
		append_event(&result, view, event, largest, noun);
	return result;
}

static int by_percent(const void *first, const void *second, void *view)
{
	const struct kp_share *a = first;
	const struct kp_share *b = second;
	double of_a = kp_share_percent(view, a);
	double of_b = kp_share_percent(view, b);
	return KP_COMPARE(of_b, of_a) ?: KP_COMPARE(a->bin, b->bin);
}

bool kp_shares_by(kp_shares *list, const struct kp_view *view,
		  uint64_t (*identity)(const struct kp_view *view, const struct kp_bin *bin),
		  struct kp_selection selection)
{
	struct entry {
		uint64_t identity;
		uint64_t position; /* in the list, from 1 */
	};
	KP_AUTO(kp_dense_map_deinit)
	struct kp_dense_map index = kp_dense_map_make(sizeof(uint64_t), sizeof(struct entry));
	const kp_bin_list *bins = selection.bins ?: &view->profile->bins;
	KP_EACH(bin, bins) {
		kp_bins_prefetch(view->profile, bins, bin);
		if (!kp_is_selected(view, &selection, bin))
			continue;
		struct entry *entry =
			kp_dense_map_insert(&index, &(uint64_t){ identity(view, bin) });
		if (!entry || (!entry->position && !kp_vec_push(list, (struct kp_share){ 0 })))
			return false;
		entry->position = entry->position ?: list->count;
		kp_share_add(&list->items[entry->position - 1], bin);
	}
	struct kp_view context = *view;
	kp_vec_sort_with(list, by_percent, &context);
	return true;
}
