#include "profile/data/bins.h"

#include "base/macros.h"
#include "code/symbols/jit.h"

/* More than twice the keys that one run has at KP_DETAIL_NONE: one for each event and context. */
enum {
	MIN_CAPACITY = 512
};

/* What refers to a site or a frame, during a sweep. */
enum use {
	UNUSED,
	RARE_BINS,
	KEPT_WHOLE,
};

/* For each site and each frame: first its enum use, and after compact() its new index. */
struct sweep {
	uint32_t *sites, *frames;
};

_Static_assert(sizeof(struct kp_bin_key) == 40, "a key is compared as bytes, so it has no padding");

static size_t capacity(size_t record_size, size_t memory)
{
	return KP_MAX(kp_dense_map_fit(record_size, memory), (size_t)MIN_CAPACITY);
}

bool kp_bins_init(struct kp_bins *bins, size_t memory)
{
	*bins = (struct kp_bins){
		.map = kp_dense_map_make(sizeof(struct kp_bin_key), sizeof(struct kp_bin)),
		.max_bins = capacity(sizeof(struct kp_bin), memory / 16 * 9),
		.max_sites = capacity(sizeof(struct kp_site), memory / 16 * 3),
		.max_frames = capacity(sizeof(struct kp_frame), memory / 4),
	};
	return kp_stacks_init(&bins->stacks);
}

void kp_bins_deinit(struct kp_bins *bins)
{
	kp_dense_map_deinit(&bins->map);
	kp_stacks_deinit(&bins->stacks);
}

static void merge_bins(void *into, const void *from)
{
	kp_sample_value_add(&((struct kp_bin *)into)->value, ((const struct kp_bin *)from)->value);
}

static void reduce_key(struct kp_bin_key *key, enum kp_detail detail)
{
	if (key->callers != KP_NONE)
		key->callers = KP_OTHER_CALLERS;
	key->driver_frames = (struct kp_driver_frames){ 0 };
	if (detail >= KP_DETAIL_NO_THREAD)
		key->thread = KP_NONE;
	if (detail >= KP_DETAIL_NO_CPU)
		key->cpu = KP_ANY_CPU;
	if (detail >= KP_DETAIL_NO_PROCESS)
		key->process = key->cgroup = KP_NONE;
	if (detail >= KP_DETAIL_NONE) {
		key->site = KP_OTHER_SITE;
		key->callers = key->driver = KP_NONE;
		key->irqs_off = false;
		key->late_place = 0;
	}
}

static void reduce_site(struct kp_site *site, enum kp_detail detail)
{
	if (detail >= KP_DETAIL_NO_THREAD)
		site->epoch = KP_ANY_EPOCH;
	if (detail >= KP_DETAIL_NO_ADDRESS) {
		site->address = KP_ANY_ADDRESS;
		site->function = KP_NONE;
	}
}

/* Returns a power of two such that at least three bins in four have fewer hits. */
static uint64_t rarity_limit(const struct kp_dense_map *map)
{
	size_t by_magnitude[64] = { 0 };
	for (size_t i = 0; i < map->count; i++) {
		const struct kp_bin *bin = kp_dense_map_at(map, i);
		by_magnitude[63 - __builtin_clzll(bin->value.hits | 1)]++;
	}
	size_t below = 0;
	for (int magnitude = 0; magnitude < 63; magnitude++) {
		below += by_magnitude[magnitude];
		if (below >= map->count / 4 * 3)
			return UINT64_C(2) << magnitude;
	}
	return UINT64_MAX;
}

/* Reduces the keys of bins with under `limit` hits, and fills `uses`. True if a key changed. */
static bool reduce_rare_bins(struct kp_bins *bins, enum kp_detail detail, uint64_t limit,
			     struct sweep uses)
{
	bool changed = false;
	uses.frames[KP_OTHER_CALLERS] = KEPT_WHOLE;
	for (size_t i = 0; i < bins->map.count; i++) {
		struct kp_bin *bin = kp_dense_map_at(&bins->map, i);
		bool rare = bin->value.hits < limit;
		struct kp_bin_key before = bin->key;
		if (rare)
			reduce_key(&bin->key, detail);
		changed = changed || memcmp(&before, &bin->key, sizeof before) != 0;
		uses.sites[bin->key.site] = KP_MAX(uses.sites[bin->key.site],
						   (uint32_t)(rare ? RARE_BINS : KEPT_WHOLE));
		if (bin->key.callers != KP_NONE)
			uses.frames[bin->key.callers] = KEPT_WHOLE;
	}
	for (size_t i = bins->stacks.frames.count; i--;) {
		const struct kp_frame *frame = kp_dense_map_at(&bins->stacks.frames, i);
		if (uses.frames[i] == UNUSED)
			continue;
		uses.sites[frame->site] = KEPT_WHOLE;
		if (frame->caller != KP_NONE)
			uses.frames[frame->caller] = KEPT_WHOLE;
	}
	return changed;
}

static bool would_change(const struct kp_stacks *stacks, enum kp_detail detail, struct sweep uses)
{
	for (size_t i = 0; i < stacks->sites.count; i++) {
		const struct kp_site *site = kp_dense_map_at(&stacks->sites, i);
		struct kp_site reduced = *site;
		reduce_site(&reduced, detail);
		if (uses.sites[i] == UNUSED ||
		    (uses.sites[i] == RARE_BINS && memcmp(site, &reduced, sizeof reduced) != 0))
			return true;
	}
	for (size_t i = 0; i < stacks->frames.count; i++) {
		if (uses.frames[i] == UNUSED)
			return true;
	}
	return false;
}

static uint32_t renumber(const uint32_t *indices, uint32_t index)
{
	return index == KP_NONE ? KP_NONE : indices[index];
}

/* Refills each table in place, which needs no memory because no record moves to a later index. */
static void compact(struct kp_bins *bins, enum kp_detail detail, struct sweep sweep)
{
	struct kp_stacks *stacks = &bins->stacks;
	for (size_t i = 0, count = kp_dense_map_clear(&stacks->sites); i < count; i++) {
		struct kp_site site = *(struct kp_site *)kp_dense_map_at(&stacks->sites, i);
		if (sweep.sites[i] == RARE_BINS)
			reduce_site(&site, detail);
		if (sweep.sites[i] != UNUSED)
			kp_stacks_add_site(stacks, &site, &sweep.sites[i]);
	}
	for (size_t i = 0, count = kp_dense_map_clear(&stacks->frames); i < count; i++) {
		const struct kp_frame *frame = kp_dense_map_at(&stacks->frames, i);
		if (sweep.frames[i] != UNUSED)
			kp_stacks_add_frame(
				stacks,
				(struct kp_frame){ sweep.sites[frame->site],
						   renumber(sweep.frames, frame->caller) },
				&sweep.frames[i]);
	}
	for (size_t i = 0; i < bins->map.count; i++) {
		struct kp_bin_key *key = kp_dense_map_at(&bins->map, i);
		key->site = sweep.sites[key->site];
		key->callers = renumber(sweep.frames, key->callers);
	}
}

static bool drop_detail(struct kp_bins *bins, enum kp_detail detail, uint64_t limit)
{
	KP_AUTO_FREE uint32_t *sites = calloc(bins->stacks.sites.count, sizeof *sites);
	KP_AUTO_FREE uint32_t *frames = calloc(bins->stacks.frames.count, sizeof *frames);
	if (!sites || !frames)
		return false;
	struct sweep sweep = { sites, frames };
	bool keys_changed = reduce_rare_bins(bins, detail, limit, sweep);
	bool stacks_changed = would_change(&bins->stacks, detail, sweep);
	if (stacks_changed)
		compact(bins, detail, sweep);
	if (keys_changed || stacks_changed)
		kp_dense_map_reindex(&bins->map, merge_bins);
	bins->least_detail = KP_MAX(bins->least_detail, detail);
	return true;
}

static bool is_crowded(const struct kp_dense_map *map, size_t max)
{
	return map->count > max / 4 * 3;
}

/* Frees at least a quarter of each table, so that the cost is spread over many hits. */
static bool coarsen(struct kp_bins *bins)
{
	const struct kp_stacks *stacks = &bins->stacks;
	bool ok = true;
	for (uint64_t limit = 2; ok && limit && is_crowded(&stacks->frames, bins->max_frames);
	     limit *= 2)
		ok = drop_detail(bins, KP_DETAIL_NO_STACK, limit);
	for (enum kp_detail detail = KP_DETAIL_NO_STACK;
	     ok && detail <= KP_DETAIL_NONE &&
	     (is_crowded(&bins->map, bins->max_bins) ||
	      is_crowded(&stacks->sites, bins->max_sites));
	     detail++)
		ok = drop_detail(bins, detail, rarity_limit(&bins->map));
	/* A key never loses its run, so a merge of very many runs has to exceed the cap. */
	if (is_crowded(&bins->map, bins->max_bins))
		bins->max_bins *= 2;
	return ok;
}

static bool has_room(const struct kp_bins *bins, size_t depth)
{
	return bins->map.count + bins->pending_count < bins->max_bins &&
	       bins->stacks.sites.count + bins->pending_count + depth < bins->max_sites &&
	       bins->stacks.frames.count + depth <= bins->max_frames;
}

bool kp_bins_flush(struct kp_bins *bins)
{
	struct kp_pending_hit *pending = bins->pending;
	uint32_t hashes[KP_MAX_PENDING_HITS];
	size_t count = bins->pending_count;
	bins->pending_count = 0;
	for (size_t i = 0; i < count; i++)
		hashes[i] = kp_dense_map_prefetch_slot(&bins->stacks.sites, &pending[i].site);
	for (size_t i = 0; i < count; i++)
		kp_dense_map_prefetch_entry(&bins->stacks.sites, hashes[i]);
	for (size_t i = 0; i < count; i++) {
		struct kp_bin_key *key = &pending[i].bin.key;
		if (!kp_stacks_add_hashed_site(&bins->stacks, &pending[i].site, hashes[i],
					       &key->site))
			return false;
	}

	for (size_t i = 0; i < count; i++)
		hashes[i] = kp_dense_map_prefetch_slot(&bins->map, &pending[i].bin.key);
	for (size_t i = 0; i < count; i++)
		kp_dense_map_prefetch_entry(&bins->map, hashes[i]);
	for (size_t i = 0; i < count; i++) {
		struct kp_bin *bin =
			kp_dense_map_insert_hashed(&bins->map, &pending[i].bin.key, hashes[i]);
		if (!bin)
			return false;
		kp_sample_value_add(&bin->value, pending[i].bin.value);
	}
	return true;
}

bool kp_bins_add(struct kp_bins *bins, struct kp_bin bin, const struct kp_site *site,
		 const kp_sites *callers)
{
	if ((bins->pending_count == KP_MAX_PENDING_HITS || !has_room(bins, callers->count)) &&
	    (!kp_bins_flush(bins) || (!has_room(bins, callers->count) && !coarsen(bins))))
		return false;
	struct kp_pending_hit *entry = &bins->pending[bins->pending_count];
	*entry = (struct kp_pending_hit){ bin, *site };
	if (callers->count && !has_room(bins, callers->count)) {
		entry->bin.key.callers = KP_OTHER_CALLERS;
		bins->least_detail = KP_MAX(bins->least_detail, (enum kp_detail)KP_DETAIL_NO_STACK);
	} else if (!kp_stacks_add_callers(&bins->stacks, callers, &entry->bin.key.callers)) {
		return false;
	}
	bins->pending_count++;
	return true;
}

bool kp_bins_take(struct kp_bins *bins, kp_bin_list *list)
{
	if (!kp_bins_flush(bins))
		return false;
	*list = (kp_bin_list){ KP_TAKE(bins->map.entries), bins->map.count, bins->map.count };
	kp_dense_map_deinit(&bins->map);
	return true;
}
