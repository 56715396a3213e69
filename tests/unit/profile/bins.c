/* bins.c - at the memory cap, rare keys lose detail, but hot keys and the totals are unchanged. */
#include "unit.h"

#include "base/macros.h"
#include "profile/data/bins.h"

enum {
	MEMORY = 128 << 10,
	HITS = 200000,
	PERIOD = 7,
};

struct hit {
	struct kp_bin_key key;
	struct kp_site site, callers[3];
};

static size_t size_of(const struct kp_dense_map *map)
{
	return map->slot_count * (map->entry_size / 2 + sizeof *map->slots);
}

static bool is_intact(const struct kp_stacks *stacks, struct kp_bin_key key, const struct hit *hit)
{
	const struct kp_site *site = kp_dense_map_at(&stacks->sites, key.site);
	bool same = key.thread == hit->key.thread && key.process == hit->key.process &&
		    key.driver == hit->key.driver && site->address == hit->site.address &&
		    site->module == hit->site.module;
	for (size_t i = 0; same && i < KP_COUNT(hit->callers); i++) {
		const struct kp_frame *frame = kp_dense_map_at(&stacks->frames, key.callers);
		site = kp_dense_map_at(&stacks->sites, frame->site);
		same = site->address == hit->callers[i].address;
		key.callers = frame->caller;
	}
	return same && key.callers == KP_NONE;
}

/* Every tenth hit has the same hot key, and vary() makes the other keys distinct. */
static void check_cap(void (*vary)(struct hit *, uint32_t), enum kp_detail expected)
{
	const struct hit hot = { { .process = 1, .thread = 1 },
				 { .address = 1, .module = 1 },
				 { { .address = 1 }, { .address = 1 }, { .address = 1 } } };
	KP_AUTO(kp_bins_deinit) struct kp_bins bins;
	require(kp_bins_init(&bins, MEMORY));
	for (uint32_t i = 0; i < HITS; i++) {
		struct hit hit = hot;
		if (i % 10)
			vary(&hit, i + 1);
		assert_true(kp_bins_add(&bins, (struct kp_bin){ hit.key, { 1, PERIOD, 0 } },
					&hit.site,
					&(kp_sites){ hit.callers, KP_COUNT(hit.callers), 0 }));
	}
	assert_int_equal(bins.least_detail, expected);
	assert_true(size_of(&bins.map) + size_of(&bins.stacks.sites) +
			    size_of(&bins.stacks.frames) <=
		    MEMORY);

	KP_AUTO_VEC kp_bin_list list = { 0 };
	require(kp_bins_take(&bins, &list));
	uint64_t hits = 0;
	uint64_t hot_hits = 0;
	KP_EACH(bin, &list) {
		assert_int_equal(bin->value.weight, bin->value.hits * PERIOD);
		hits += bin->value.hits;
		hot_hits += is_intact(&bins.stacks, bin->key, &hot) ? bin->value.hits : 0;
	}
	assert_int_equal(hits, HITS);
	assert_int_equal(hot_hits, HITS / 10);
}

#define VARYING(name, field, detail)                             \
	static void vary_##name(struct hit *hit, uint32_t value) \
	{                                                        \
		hit->field = value;                              \
	}                                                        \
	TEST(many_##name)                                        \
	{                                                        \
		check_cap(vary_##name, detail);                  \
	}

VARYING(stacks, callers[2].address, KP_DETAIL_NO_STACK)
VARYING(threads, key.thread, KP_DETAIL_NO_THREAD)
VARYING(processes, key.process, KP_DETAIL_NO_PROCESS)
VARYING(addresses, site.address, KP_DETAIL_NO_ADDRESS)
VARYING(modules, site.module, KP_DETAIL_NONE)
VARYING(drivers, key.driver, KP_DETAIL_NONE)

/* The cap must grow, or every further hit would cost a sweep of all the bins. */
TEST(many_runs)
{
	KP_AUTO(kp_bins_deinit) struct kp_bins bins;
	require(kp_bins_init(&bins, 0));
	const size_t runs = 4 * bins.max_bins;
	for (uint32_t run = 0; run < runs; run++)
		assert_true(kp_bins_add(&bins, (struct kp_bin){ { .run = run }, { .hits = 1 } },
					&(struct kp_site){ 0 }, &(kp_sites){ 0 }));
	assert_in_range(bins.max_bins, runs, 2 * runs);
	KP_AUTO_VEC kp_bin_list list = { 0 };
	require(kp_bins_take(&bins, &list));
	assert_int_equal(list.count, runs);
}

RUN_TESTS(cmocka_unit_test(many_runs), cmocka_unit_test(many_stacks),
	  cmocka_unit_test(many_threads), cmocka_unit_test(many_processes),
	  cmocka_unit_test(many_addresses), cmocka_unit_test(many_modules),
	  cmocka_unit_test(many_drivers))
