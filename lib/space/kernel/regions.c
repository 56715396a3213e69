#include "space/kernel/regions.h"

#include "base/clock.h"
#include "base/macros.h"

/* How long an unloaded region is kept: longer than a sample waits in a ring buffer. */
static const uint64_t keep_unloaded = 5 * KP_SECOND;

/* A listing is trusted for this long before and after it. Over a longer time, other code could have
 * been loaded and unloaded unseen. */
static const uint64_t trust_margin = 250 * KP_MILLISECOND;

void kp_regions_deinit(struct kp_regions *regions)
{
	kp_vec_deinit(&regions->present);
	kp_vec_deinit(&regions->unloaded);
}

static void remove_from(kp_region_list *list, struct kp_range code)
{
	size_t kept = 0;
	KP_EACH(region, list) {
		bool overlaps = kp_range_has(code, region->code.start) ||
				(region->exact && kp_range_has(region->code, code.start));
		if (region->kind == KP_REGION_MODULE || !overlaps)
			list->items[kept++] = *region;
	}
	list->count = kept;
}

void kp_regions_remove(struct kp_regions *regions, struct kp_range code)
{
	remove_from(&regions->present, code);
	remove_from(&regions->unloaded, code);
}

bool kp_regions_add(struct kp_regions *regions, struct kp_region region)
{
	kp_region_list *list = &regions->present;
	size_t at = kp_vec_rank(list, code.start, region.code.start);
	if (!kp_vec_push(list, region))
		return false;
	memmove(&list->items[at + 1], &list->items[at], (list->count - 1 - at) * sizeof region);
	list->items[at] = region;
	return true;
}

/* A BPF program's name starts with a hash of its code. The rest differs between sources. */
static bool is_same(const struct kp_region *a, const struct kp_region *b)
{
	if (a->kind != b->kind || a->code.start != b->code.start || a->since > b->found_at ||
	    b->since > a->found_at)
		return false;
	return a->kind == KP_REGION_PROGRAM
		       ? strncmp(a->name, b->name, strlen("bpf_prog_0123456789abcdef")) == 0
		       : a->name == b->name;
}

static bool is_in(const kp_region_list *list, const struct kp_region *region)
{
	for (size_t i = kp_vec_rank(list, code.start, region->code.start);
	     i && list->items[i - 1].code.start == region->code.start; i--) {
		if (is_same(&list->items[i - 1], region))
			return true;
	}
	return false;
}

static int by_start(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_region *)a)->code.start,
			  ((const struct kp_region *)b)->code.start);
}

static void forget_old(kp_region_list *unloaded, uint64_t now)
{
	size_t kept = 0;
	KP_EACH(region, unloaded) {
		if (region->until + keep_unloaded > now)
			unloaded->items[kept++] = *region;
	}
	unloaded->count = kept;
}

static bool unload_unlisted(struct kp_regions *regions, const struct kp_region_listing *listing)
{
	size_t kept = 0;
	bool ok = true;
	KP_EACH(region, &regions->present) {
		if (region->kind != listing->kind || is_in(listing->list, region)) {
			regions->present.items[kept++] = *region;
			continue;
		}
		region->until = listing->time;
		region->awaits_record = listing->ends_are_recorded;
		region->trusted.end =
			region->awaits_record ? listing->time : listing->previous + trust_margin;
		ok = ok && kp_vec_push(&regions->unloaded, *region);
	}
	regions->present.count = kept;
	return ok;
}

bool kp_regions_update(struct kp_regions *regions, struct kp_region_listing listing)
{
	kp_vec_sort(listing.list, by_start);
	KP_EACH(region, listing.list)
		region->found_at = listing.time;
	forget_old(&regions->unloaded, listing.time);
	if (!unload_unlisted(regions, &listing))
		return false;
	KP_EACH(region, listing.list) {
		if (is_in(&regions->present, region))
			continue;
		if (!region->since) {
			region->since = listing.previous;
			region->trusted.start = kp_sub_sat(listing.time, trust_margin);
		}
		if (!kp_regions_add(regions, *region))
			return false;
	}
	return true;
}

void kp_regions_stop_waiting(struct kp_regions *regions, uint64_t time)
{
	KP_EACH(region, &regions->unloaded) {
		if (region->awaits_record)
			region->trusted.end = time;
		region->awaits_record = false;
	}
}

static bool may_contain(const struct kp_region *region, uint64_t address, uint64_t time)
{
	return kp_range_has(region->code, address) && time >= region->since && time < region->until;
}

struct kp_region *kp_regions_find(const struct kp_regions *regions, uint64_t address, uint64_t time)
{
	struct kp_region *found = kp_vec_floor(&regions->present, code.start, address);
	if (found && !may_contain(found, address, time))
		found = NULL;
	KP_EACH(region, &regions->unloaded) {
		if (!may_contain(region, address, time))
			continue;
		if (region->awaits_record && kp_range_has(region->trusted, time))
			return region;
		/* If `found` was inside `region` all along, the end of `region` is too high. */
		if (found && found->code.start > region->code.start &&
		    found->since <= region->since)
			continue;
		if (found && found->name != region->name)
			return NULL;
		if (!found || !kp_range_has(found->trusted, time))
			found = region;
	}
	return found && kp_range_has(found->trusted, time) ? found : NULL;
}
