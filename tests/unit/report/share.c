/* share.c - the notes and the finding of a profile that has several events. */
#include "unit.h"

#include "base/clock.h"
#include "base/text.h"
#include "report/notes/notes.h"
#include "report/text/section.h"

/* Each is a module, with one site. */
enum place {
	NAMED,
	STRIPPED,
	UNMAPPED,
};

static void start(struct kp_profile *profile, const char *const *names)
{
	struct kp_error err;
	require(kp_profile_init(profile, &err) == 0);
	profile->run =
		(struct kp_run){ "", "", "", 8, "", "", .duration = KP_SECOND, .imported = true };
	for (; *names; names++)
		profile->events[profile->event_count++] =
			(struct kp_profile_event){ .name = *names, .rate.frequency = 1000 };
	struct kp_catalog *catalog = &profile->catalog;
	kp_catalog_add_task(&catalog->processes, 7, "job");
	kp_catalog_add_module(catalog, KP_MODULE_FILE, "named", "/named");
	kp_catalog_add_module(catalog, KP_MODULE_FILE, "bare", "/bare");
	kp_catalog_add_module(catalog, KP_MODULE_UNKNOWN, "[unknown]", "");
	catalog->modules.items[STRIPPED].stripped = true;
	require(kp_vec_push(&profile->functions,
			    (struct kp_function){ .name = "work", .named_by = KP_NAME_SYMTAB }));
	for (uint32_t place = NAMED; place <= UNMAPPED; place++) {
		struct kp_site site = { .module = place, .function = place == NAMED ? 0 : KP_NONE };
		require(kp_vec_push(&profile->sites, site));
	}
}

static void add(struct kp_profile *profile, uint8_t event, enum place place, uint64_t hits,
		uint64_t period)
{
	struct kp_bin_key key = { .site = place,
				  .callers = KP_NONE,
				  .cgroup = KP_NONE,
				  .driver = KP_NONE,
				  .event = event,
				  .context = KP_CONTEXT_USER };
	require(kp_vec_push(&profile->bins, (struct kp_bin){ key, { hits, hits * period, 0 } }));
}

static char *report_of(const struct kp_profile *profile, const struct kp_view_options *options)
{
	struct kp_view view;
	kp_view_init(&view, profile, options);
	char *text;
	size_t size;
	struct kp_writer writer = { .out = open_memstream(&text, &size), .width = 400 };
	require(writer.out);
	kp_write_full_report(&view, &writer);
	return kp_close_memstream(writer.out, &text);
}

static const struct kp_view_options plain;

TEST(an_empty_event_changes_no_share)
{
	for (uint8_t busy = 0; busy < 2; busy++) {
		KP_AUTO(kp_profile_deinit) struct kp_profile profile;
		start(&profile, (const char *[]){ "branches", "branch-misses", NULL });
		add(&profile, busy, NAMED, 600, 5);
		add(&profile, busy, STRIPPED, 300, 5);
		add(&profile, busy, UNMAPPED, 100, 5);
		KP_AUTO_FREE char *text = report_of(&profile, &plain);
		assert_contains(text, "bare is stripped, so 30.0% of hits have no name");
		assert_contains(text, "10.0% of hits are in no module");
		assert_contains(text, "function work alone took 60%");
		assert_contains(text, "-z named");
	}
}

TEST(each_event_keeps_its_own_share)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	start(&profile, (const char *[]){ "cycles", "cache-misses", NULL });
	add(&profile, 0, NAMED, 9000, 1000000);
	add(&profile, 0, STRIPPED, 1000, 1000000);
	add(&profile, 1, STRIPPED, 80, 3);
	add(&profile, 1, UNMAPPED, 20, 3);
	KP_AUTO_FREE char *text = report_of(&profile, &plain);
	assert_contains(text,
			"so 10.0% of cycles hits and 80.0% of cache-misses hits have no name");
	assert_contains(text, "- 20.0% of cache-misses hits are in no module");
	assert_contains(text, "has 10,000 busy hits of cycles");
}

TEST(a_few_stray_hits_make_no_note)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	start(&profile, (const char *[]){ "major-faults", "cycles", NULL });
	add(&profile, 0, STRIPPED, 2, 1);
	add(&profile, 1, NAMED, 1000, 1000);
	KP_AUTO_FREE char *text = report_of(&profile, &plain);
	assert_null(strstr(text, "is stripped"));
	assert_contains(text, "took 100% of cycles");
}

TEST(the_finding_rests_on_hits_that_can_be_trusted)
{
	static const struct {
		uint64_t faults, ticks;
		const char *whole, *next;
	} cases[] = {
		{ 24, 1500, "100% of the busy time", "took the most time" },
		{ 24, 300, "100% of the busy time", "took the most time" },
		{ 200, 300, "100% of page-faults", "with the most page-faults" },
		{ 400, 9000, "100% of page-faults", "with the most page-faults" },
	};
	for (size_t i = 0; i < KP_COUNT(cases); i++) {
		KP_AUTO(kp_profile_deinit) struct kp_profile profile;
		start(&profile, (const char *[]){ "page-faults", "cpu-clock", NULL });
		profile.events[1].kind = KP_EVENT_CPU_TIME;
		add(&profile, 0, NAMED, cases[i].faults, 100);
		add(&profile, 1, NAMED, cases[i].ticks, KP_MILLISECOND);
		KP_AUTO_FREE char *text = report_of(&profile, &plain);
		assert_contains(text, cases[i].whole);
		assert_contains(text, cases[i].next);
	}
}

TEST(the_finding_is_of_the_cores_that_did_most)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	start(&profile, (const char *[]){ "cpu_atom/cycles/P", "cpu_core/cycles/P",
					  "cpu_core/instructions/", NULL });
	add(&profile, 0, STRIPPED, 50, 1000);
	add(&profile, 1, NAMED, 1000, 1000);
	add(&profile, 2, STRIPPED, 2000, 1000);
	KP_AUTO_FREE char *text = report_of(&profile, &plain);
	assert_contains(text, "took 100% of cpu_core/cycles/P");
	assert_contains(text, "-z named");
}

TEST(an_empty_zoom_lists_the_modules_of_every_event)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	start(&profile, (const char *[]){ "cycles", "cache-misses", NULL });
	add(&profile, 0, NAMED, 100, 1);
	add(&profile, 1, STRIPPED, 100, 1);
	KP_AUTO(kp_view_options_deinit) struct kp_view_options options = { 0 };
	struct kp_error err;
	require(kp_vec_push(&options.zooms, (struct kp_zoom){ 0 }));
	require(kp_zoom_init(options.zooms.items, "absent", &err) == 0);
	KP_AUTO_FREE char *text = report_of(&profile, &options);
	assert_contains(text, "Modules with hits: named, bare.");
}

TEST(a_throttled_counter_explains_no_time_that_the_timer_missed)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	start(&profile, (const char *[]){ "cycles", "cpu-clock", NULL });
	profile.events[0].throttled = KP_SECOND;
	profile.events[1].kind = KP_EVENT_CPU_TIME;
	profile.coverage.sampled = 3 * KP_SECOND;
	profile.coverage.unsampled = KP_SECOND;
	add(&profile, 1, NAMED, 3000, KP_MILLISECOND);
	KP_AUTO_FREE char *text = report_of(&profile, &plain);
	assert_contains(text, "or 25.0% of the busy time");
}

RUN_TESTS(cmocka_unit_test(an_empty_event_changes_no_share),
	  cmocka_unit_test(each_event_keeps_its_own_share),
	  cmocka_unit_test(a_few_stray_hits_make_no_note),
	  cmocka_unit_test(the_finding_rests_on_hits_that_can_be_trusted),
	  cmocka_unit_test(the_finding_is_of_the_cores_that_did_most),
	  cmocka_unit_test(an_empty_zoom_lists_the_modules_of_every_event),
	  cmocka_unit_test(a_throttled_counter_explains_no_time_that_the_timer_missed))
