/* calltree.c - call trees, as the folded and svg formats show them. */
#include "unit.h"

#include "base/text.h"
#include "report/flame/layout.h"
#include "report/formats.h"

enum {
	PERIOD = 1000
};

enum module {
	APP,
	LIBRARY,
	KERNEL,
	JIT,
	TRUNCATED,
};

struct fixture {
	struct kp_profile profile;
	struct kp_view_options options;
	struct kp_view view;
};

static void fixture_deinit(struct fixture *fixture)
{
	kp_view_options_deinit(&fixture->options);
	kp_profile_deinit(&fixture->profile);
}

static void start(struct fixture *fixture, const char *process, const char *library_build)
{
	struct kp_error err;
	*fixture = (struct fixture){ 0 };
	struct kp_profile *profile = &fixture->profile;
	require(kp_profile_init(profile, &err) == 0);
	struct kp_catalog *catalog = &profile->catalog;
	kp_catalog_add_module(catalog, KP_MODULE_FILE, process, "/app");
	kp_catalog_add_module(catalog, KP_MODULE_FILE, "libz.so", "/libz.so");
	kp_catalog_add_module(catalog, KP_MODULE_KERNEL, "[kernel]", "");
	kp_catalog_add_module(catalog, KP_MODULE_JIT, "[jit]", "");
	kp_catalog_add_module(catalog, KP_MODULE_MARKER, KP_TRUNCATED_NAME, "");
	catalog->modules.items[LIBRARY].build_id =
		kp_build_id_make(library_build, strlen(library_build));
	kp_catalog_add_task(&catalog->processes, 7, process);
	profile->run = (struct kp_run){ "host", "6.1", "x86_64", 1, "kprof", "app", .duration = 1 };
	profile->events[profile->event_count++] =
		(struct kp_profile_event){ .name = "cycles", .rate.period = PERIOD };
	profile->has_stacks = true;
}

/* A name's prefix selects its module. Each use makes a new site, as a different call would. */
static uint32_t add_site(struct kp_profile *profile, const char *name)
{
	struct kp_function function = { .name = kp_intern(profile->catalog.strings, name),
					.named_by = KP_NAME_SYMTAB };
	struct kp_site site = { .module = APP, .function = (uint32_t)profile->functions.count };
	if (kp_starts_with(name, "sub_")) {
		site.module = LIBRARY;
		function.named_by = KP_NAME_NONE;
		function.bounded_by = KP_BOUNDS_FDE;
	} else if (kp_starts_with(name, "sys_")) {
		site.module = KERNEL;
	} else if (kp_starts_with(name, "js_")) {
		site.module = JIT;
	} else if (strcmp(name, KP_TRUNCATED_NAME) == 0) {
		site = (struct kp_site){ .module = TRUNCATED, .function = KP_NONE };
	}
	require(kp_vec_push(&profile->functions, function) && kp_vec_push(&profile->sites, site));
	return (uint32_t)profile->sites.count - 1;
}

/* `stack` is outermost first, with "|" between frames. */
static struct kp_bin *add(struct fixture *fixture, const char *stack, uint64_t hits)
{
	struct kp_profile *profile = &fixture->profile;
	KP_AUTO_FREE char *copy = strdup(stack);
	struct kp_bin bin = { { .callers = KP_NONE, .cgroup = KP_NONE },
			      { hits, hits * PERIOD, 0 } };
	for (char *rest = copy; rest;) {
		bin.key.site = add_site(profile, strsep(&rest, "|"));
		if (!rest)
			break;
		require(kp_vec_push(&profile->frames,
				    (struct kp_frame){ bin.key.site, bin.key.callers }));
		bin.key.callers = (uint32_t)profile->frames.count - 1;
	}
	require(kp_vec_push(&profile->bins, bin));
	return kp_vec_last(&profile->bins);
}

static const struct kp_view *view_of(struct fixture *fixture)
{
	if (fixture)
		kp_view_init(&fixture->view, &fixture->profile, &fixture->options);
	return fixture ? &fixture->view : NULL;
}

static char *draw(const char *format, struct fixture *old, struct fixture *new, const char *keys)
{
	char *text;
	size_t size;
	struct kp_error err;
	struct kp_grouping grouping = { 0 };
	require(!keys || kp_grouping_add(&grouping, keys, &err) == 0);
	struct kp_writer writer = { .out = open_memstream(&text, &size) };
	struct kp_format_input input = { view_of(new), view_of(old), .grouping = &grouping };
	require(kp_format_find(format)->draw(&input, &writer, &err) == 0);
	require(kp_close_memstream(writer.out, &text));
	return text;
}

static void assert_folds(struct fixture *old, struct fixture *new, const char *expected)
{
	KP_AUTO_FREE char *text = draw("folded", old, new, NULL);
	assert_string_equal(text, expected);
}

#define FIXTURE(name, ...)                           \
	KP_AUTO(fixture_deinit) struct fixture name; \
	start(&name, __VA_ARGS__)

TEST(stacks_merge_by_name_and_are_sorted)
{
	FIXTURE(app, "app", "a");
	add(&app, "main|write|sys_write", 5);
	add(&app, "main|js_run|sub_10", 2);
	add(&app, "main", 1);
	add(&app, "main|write|sys_write", 6);
	add(&app, "[cut]|deep|deep", 3);
	assert_folds(NULL, &app,
		     "app;[cut];deep;deep 3\n"
		     "app;main 1\n"
		     "app;main;js_run_[j];sub_10 [libz.so] 2\n"
		     "app;main;write;sys_write_[k] 11\n");
}

TEST(processes_that_share_frames_stay_apart)
{
	FIXTURE(app, "app", "a");
	struct kp_bin bin = *add(&app, "main|f|g", 1);
	require(kp_vec_push(&app.profile.bins, bin));
	bin.key.process = kp_catalog_add_task(&app.profile.catalog.processes, 8, "other");
	bin.key.cpu = 3;
	require(kp_vec_push(&app.profile.bins, bin));
	assert_folds(NULL, &app, "app;main;f;g 2\nother;main;f;g 1\n");
	KP_AUTO_FREE char *text = draw("folded", NULL, &app, "cpu,process");
	assert_string_equal(text, "cpu=0;pid=7;app;main;f;g 2\ncpu=3;pid=8;other;main;f;g 1\n");
}

TEST(names_cannot_break_a_line)
{
	FIXTURE(app, "", "a");
	add(&app, "<[u8; 4]>::f|a\nb\xff|Worker 2", 1);
	assert_folds(NULL, &app, "[unknown];<[u8: 4]>::f;a\\nb\\xff;Worker_2 1\n");
}

TEST(counts_are_hits_unless_hits_are_unequal)
{
	FIXTURE(app, "app", "a");
	add(&app, "f", 2);
	struct kp_bin *bin = add(&app, "g", 2);
	assert_folds(NULL, &app, "app;f 2\napp;g 2\n");
	bin->value.weight = 50;
	assert_folds(NULL, &app, "app;f 2000\napp;g 50\n");
	bin->value.bytes = 64;
	assert_folds(NULL, &app, "app;g 64\n");
}

TEST(one_wait_is_still_a_time)
{
	FIXTURE(app, "app", "a");
	app.profile.events[0] =
		(struct kp_profile_event){ "blocked", { .period = 1 }, .kind = KP_EVENT_OFF_CPU };
	add(&app, "read", 1);
	assert_folds(NULL, &app, "app;read 1000\n");
}

TEST(each_event_has_a_root_and_a_unit)
{
	FIXTURE(app, "app", "a");
	app.profile.events[app.profile.event_count++].name = "alloc";
	add(&app, "f", 2);
	struct kp_bin *bin = add(&app, "f", 1);
	bin->key.event = 1;
	bin->value.bytes = 4096;
	assert_folds(NULL, &app, "cycles;app;f 2\nalloc;app;f 4096\n");
}

TEST(options_choose_stacks)
{
	FIXTURE(app, "app", "a");
	add(&app, "main|a|leaf", 1);
	add(&app, "main|b|leaf", 5);
	add(&app, "main|c", 3);
	struct kp_bin *idle = add(&app, "rest", 9);
	idle->key.context = KP_CONTEXT_IDLE;
	idle->value.weight += 17;
	app.options = (struct kp_view_options){ .top = 2, .idle = true };
	assert_folds(NULL, &app, "app;main;b;leaf 5\napp;rest 9\n");
	app.options = (struct kp_view_options){ .min_hits = 3 };
	assert_folds(NULL, &app, "app;main;b;leaf 5\napp;main;c 3\n");

	struct kp_error err;
	app.options.min_hits = 0;
	require(kp_vec_push(&app.options.zooms, (struct kp_zoom){ 0 }));
	require(kp_zoom_init(app.options.zooms.items, ":a", &err) == 0);
	assert_folds(NULL, &app, "app;main;a;leaf 1\n");
}

TEST(one_build_is_compared_by_address)
{
	FIXTURE(old, "app-1", "a");
	FIXTURE(new, "app-2", "a");
	add(&old, "main|gone", 4);
	add(&old, "main|sub_10|sub_20", 1);
	add(&new, "main|sub_10|sub_20", 2);
	add(&new, "main|sub_30", 3);
	assert_folds(&old, &new,
		     "app-2;main;gone 4 0\n"
		     "app-2;main;sub_10 [libz.so];sub_20 [libz.so] 1 2\n"
		     "app-2;main;sub_30 [libz.so] 0 3\n");
}

TEST(other_builds_are_compared_by_module)
{
	static const char *const builds[][2] = { { "a", "b" }, { "", "" } };
	for (size_t i = 0; i < KP_COUNT(builds); i++) {
		FIXTURE(old, "app", builds[i][0]);
		FIXTURE(new, "app", builds[i][1]);
		add(&old, "main|sub_10|sub_20|callback", 1);
		add(&new, "main|sub_18|callback", 2);
		assert_folds(&old, &new, "app;main;unnamed code [libz.so];callback 1 2\n");
	}
}

TEST(two_rates_are_compared_by_weight)
{
	FIXTURE(old, "app", "a");
	FIXTURE(new, "app", "a");
	add(&old, "f", 4);
	add(&new, "f", 8)->value.weight /= 2;
	assert_folds(&old, &new, "app;f 4000 4000\n");

	struct kp_error err;
	KP_AUTO(kp_calltrees_deinit) kp_calltrees trees;
	old.profile.events[0].name = "faults";
	assert_int_equal(kp_calltrees_init(&trees, &old.view, &new.view, NULL, &err), -1);
	assert_contains(err.text, "no event in common");
}

TEST(only_a_change_beyond_noise_has_a_colour)
{
	FIXTURE(old, "app", "a");
	FIXTURE(new, "app", "a");
	add(&old, "gone", 500);
	add(&old, "same", 500);
	add(&new, "born", 980);
	add(&new, "same", 1020);
	KP_AUTO_FREE char *svg = draw("svg", &old, &new, NULL);
	assert_contains(svg, "\"grew s2\" data-box=\"2 0 0.245\"><title>born\n");
	assert_contains(svg, "\"shrank s2\" data-box=\"2 0.245 0.25\"><title>gone\n");
	assert_contains(svg, "\"steady s0\" data-box=\"2 0.495 0.505\"><title>same\nin app\n"
			     "old: 50.00%, 500 hits\nnew: 51.00%, 1,020 hits\n+1.00 points");
}

TEST(a_large_graph_is_bounded_and_says_so)
{
	FIXTURE(app, "app", "a");
	for (int i = 0; i < 24000; i++) {
		char stack[32];
		snprintf(stack, sizeof stack, "main|f%d", i);
		add(&app, stack, i % 100 ? 1 : 50);
	}
	KP_AUTO_FREE char *svg = draw("svg", NULL, &app, NULL);
	assert_contains(svg, "Merged 23,760 of 24,003 frames: those under 0.00");
	assert_contains(svg, "<title>(23760 more)\n66.44%, 23,760 hits<");
	assert_contains(svg, "<title>f23900\n");
}

TEST(a_deep_graph_is_bounded_and_says_so)
{
	FIXTURE(app, "app", "a");
	char stack[2 * 1000] = "";
	for (size_t i = 0; i + 1 < sizeof stack; i++)
		stack[i] = i % 2 ? '|' : 'f';
	add(&app, stack, 1);
	KP_AUTO_FREE char *svg = draw("svg", NULL, &app, NULL);
	assert_contains(svg, "Merged 602 of 1,002 frames: those 400 or more deep.");
}

TEST(top_merges_the_narrower_callees)
{
	FIXTURE(app, "app", "a");
	add(&app, "a|x", 1);
	add(&app, "b", 6);
	add(&app, "c", 1);
	app.options.top = 1;
	KP_AUTO_FREE char *svg = draw("svg", NULL, &app, NULL);
	assert_contains(svg, "data-box=\"2 0 0.25\"><title>(2 more)\n");
	assert_contains(svg, "data-box=\"2 0.25 0.75\"><title>b\n");
	assert_contains(svg, "Merged 3 of 6 frames");
}

TEST(an_empty_graph_says_so)
{
	FIXTURE(app, "app", "a");
	assert_folds(NULL, &app, "");
	KP_AUTO_FREE char *svg = draw("svg", NULL, &app, NULL);
	assert_contains(svg, "There is nothing to draw.");
}

RUN_TESTS(cmocka_unit_test(stacks_merge_by_name_and_are_sorted),
	  cmocka_unit_test(processes_that_share_frames_stay_apart),
	  cmocka_unit_test(names_cannot_break_a_line),
	  cmocka_unit_test(counts_are_hits_unless_hits_are_unequal),
	  cmocka_unit_test(one_wait_is_still_a_time),
	  cmocka_unit_test(each_event_has_a_root_and_a_unit),
	  cmocka_unit_test(options_choose_stacks),
	  cmocka_unit_test(one_build_is_compared_by_address),
	  cmocka_unit_test(other_builds_are_compared_by_module),
	  cmocka_unit_test(two_rates_are_compared_by_weight),
	  cmocka_unit_test(only_a_change_beyond_noise_has_a_colour),
	  cmocka_unit_test(a_large_graph_is_bounded_and_says_so),
	  cmocka_unit_test(a_deep_graph_is_bounded_and_says_so),
	  cmocka_unit_test(top_merges_the_narrower_callees),
	  cmocka_unit_test(an_empty_graph_says_so))
