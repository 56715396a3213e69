/* event_ratios.c - several events in one profile: scaling, ratios, and the side-by-side table. */
#include "unit.h"

#include "base/text.h"
#include "report/notes/notes.h"
#include "report/query/event_ratios.h"
#include "report/text/section.h"
#include "session/sample/coverage.h"

static void start(struct kp_profile *profile, const char *const *names)
{
	struct kp_error err;
	require(kp_profile_init(profile, &err) == 0);
	kp_catalog_add_module(&profile->catalog, KP_MODULE_FILE, "app", "/app");
	profile->run.cpu_count = 12;
	for (; *names; names++)
		profile->events[profile->event_count++] =
			(struct kp_profile_event){ .name = *names, .rate.period = 1000 };
}

struct hits {
	uint64_t of_event[KP_MAX_EVENTS];
};

static void add_function(struct kp_profile *profile, const char *name, struct hits hits)
{
	uint32_t index = (uint32_t)profile->functions.count;
	require(kp_vec_push(&profile->sites, (struct kp_site){ .function = index }));
	for (size_t event = 0; event < profile->event_count; event++) {
		struct kp_bin bin = { { .site = index, .event = (uint8_t)event },
				      { hits.of_event[event], hits.of_event[event] * 1000, 0 } };
		require(!bin.value.hits || kp_vec_push(&profile->bins, bin));
	}
	require(kp_vec_push(&profile->functions,
			    (struct kp_function){ .name = name, .named_by = KP_NAME_SYMTAB }));
}

static char *side_by_side(const struct kp_profile *profile)
{
	struct kp_view_options options = { 0 };
	struct kp_view view;
	kp_view_init(&view, profile, &options);
	char *text;
	size_t size;
	struct kp_writer writer = { .out = open_memstream(&text, &size),
				    .width = KP_DEFAULT_WIDTH };
	kp_write_multi_event(&view, &writer);
	require(kp_close_memstream(writer.out, &text));
	return text;
}

TEST(ratios_by_function)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	start(&profile, (const char *[]){ "cycles", "instructions", "cache-misses", NULL });
	add_function(&profile, "compute", (struct hits){ { 1000, 3000, 3 } });
	add_function(&profile, "chase", (struct hits){ { 8992, 1992, 197 } });
	add_function(&profile, "rare", (struct hits){ { 8, 8, 0 } });
	KP_AUTO_FREE char *text = side_by_side(&profile);
	assert_contains(text,
			"cycles  instructions   IPC  cache-misses  /1k ins  Module  Function\n"
			" 89.9%         39.8%  0.22         98.5%    98.90  app     chase\n"
			" 10.0%         60.0%  3.00          1.5%    ~1.00  app     compute\n"
			"  0.1%          0.2%                   -           app     rare\n"
			"100.0%        100.0%  0.50        100.0%    40.00          (all)\n");
}

TEST(many_events_continue_below)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	start(&profile, (const char *[]){ "instructions", "L1-dcache-load-misses",
					  "stalled-cycles-frontend", NULL });
	add_function(&profile, "only", (struct hits){ { 1000, 200, 500 } });
	KP_AUTO_FREE char *text = side_by_side(&profile);
	assert_contains(text, "\n\nstalled-cycles-frontend  /1k ins  Module  Function\n"
			      "                 100.0%      500  app     only\n");
}

static bool gives_ipc(const char *instructions, const char *cycles, struct kp_event_scope scope)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	start(&profile, (const char *[]){ instructions, cycles, NULL });
	profile.events[1].scope = scope;
	struct kp_ratio ratio;
	return kp_ratio_find(&profile, 0, &ratio) && ratio.kind == KP_RATIO_PER_CYCLE;
}

TEST(a_ratio_needs_known_events_of_one_scope)
{
	const struct kp_event_scope all = { 0 };
	assert_true(gives_ipc("skl::inst_retired.any_p:pp", "CPU_CLK_UNHALTED:THREAD_P", all));
	assert_true(gives_ipc("armv8_pmuv3/inst_retired,period=9/", "cycles/freq=9/P", all));
	assert_true(
		gives_ipc("instructions", "cycles", (struct kp_event_scope){ .cpu_count = 12 }));
	assert_false(gives_ipc("cpu/instructions,cmask=2/", "cycles", all));
	assert_false(gives_ipc("instructions", "ref-cycles", all));
	assert_false(gives_ipc("instructions", "cycles:u",
			       (struct kp_event_scope){ .no_kernel_mode = true }));
	assert_false(gives_ipc("instructions", "cpu_core/cycles/",
			       (struct kp_event_scope){ .cpu_count = 4 }));
}

TEST(multiplexed_events_are_scaled_and_noted)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	start(&profile, (const char *[]){ "cycles", "instructions", "branches", NULL });
	add_function(&profile, "only", (struct hits){ { 100, 100, 0 } });
	profile.events[0].scope.cpu_count = 4;
	struct kp_totals totals = { .events = {
					    { .reading = { .enabled = 10000, .running = 9999 } },
					    { .reading = { .enabled = 10000, .running = 2500 } },
					    { .reading = { .enabled = 10000 } },
				    } };
	kp_scale_multiplexed(&profile, &totals);
	assert_int_equal(profile.bins.items[0].value.weight, 100000);
	assert_int_equal(profile.bins.items[1].value.weight, 400000);
	assert_int_equal(profile.bins.items[1].value.hits, 100);

	KP_AUTO(kp_notes_deinit) struct kp_notes notes = { 0 };
	for (size_t i = 0; i < profile.event_count; i++)
		kp_notes_on_counter(&notes, &profile, i);
	require(notes.list.count == 3);
	assert_contains(notes.list.items[0].text, "Only 4 of the 12 CPUs have cycles");
	assert_contains(notes.list.items[1].text, "25.0% of the time");
	assert_contains(notes.list.items[2].text, "branches never got a counter");
}

RUN_TESTS(cmocka_unit_test(ratios_by_function), cmocka_unit_test(many_events_continue_below),
	  cmocka_unit_test(a_ratio_needs_known_events_of_one_scope),
	  cmocka_unit_test(multiplexed_events_are_scaled_and_noted))
