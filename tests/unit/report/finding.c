/* finding.c - the finding, for profiles that a live run cannot easily give. */
#include "unit.h"

#include "base/clock.h"
#include "base/text.h"
#include "report/text/section.h"

static void add_hits(struct kp_profile *profile, uint32_t cgroup, uint64_t hits)
{
	struct kp_bin_key key = {
		.callers = KP_NONE, .cgroup = cgroup, .driver = KP_NONE, .context = KP_CONTEXT_USER
	};
	require(kp_vec_push(&profile->bins, (struct kp_bin){ key, { hits, hits, 0 } }));
}

static void init_profile(struct kp_profile *profile, const char *module)
{
	struct kp_error err;
	require(kp_profile_init(profile, &err) == 0);
	profile->run = (struct kp_run){ .target_type = KP_TARGET_SYSTEM, .duration = KP_SECOND };
	profile->events[profile->event_count++].kind = KP_EVENT_CPU_TIME;
	profile->coverage.sampled = KP_SECOND;
	kp_catalog_add_module(&profile->catalog, KP_MODULE_FILE, module, "");
	kp_catalog_add_task(&profile->catalog.processes, 7, "job");
	require(kp_vec_push(&profile->sites, (struct kp_site){ .function = KP_NONE }));
}

static char *finding_of(const struct kp_profile *profile)
{
	struct kp_view view;
	const struct kp_view_options options = { 0 };
	kp_view_init(&view, profile, &options);
	char *text;
	size_t size;
	struct kp_writer writer = { .out = open_memstream(&text, &size),
				    .width = KP_DEFAULT_WIDTH };
	require(writer.out);
	kp_write_finding(&(struct kp_section){ &view, &writer, 0 });
	return kp_close_memstream(writer.out, &text);
}

TEST(a_shared_limit_is_that_of_the_busiest_container)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	init_profile(&profile, "job");
	const char *const containers[] = { "aaaa", "bbbb" };
	const struct kp_throttling pod = { "/pod", KP_MILLISECOND, KP_SECOND, 10, 9, KP_SECOND };
	for (uint32_t i = 0; i < KP_COUNT(containers); i++) {
		require(kp_vec_push(&profile.catalog.cgroups,
				    (struct kp_cgroup){ containers[i], containers[i], NULL, pod }));
		add_hits(&profile, i, i ? 900 : 1);
	}
	KP_AUTO_FREE char *text = finding_of(&profile);
	assert_contains(text, "container bbbb hit its CPU limit");
}

TEST(a_module_may_have_no_name)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	init_profile(&profile, "");
	add_hits(&profile, KP_NONE, 900);
	KP_AUTO_FREE char *text = finding_of(&profile);
	assert_contains(text, "Code in  took 100%");
}

RUN_TESTS(cmocka_unit_test(a_shared_limit_is_that_of_the_busiest_container),
	  cmocka_unit_test(a_module_may_have_no_name))
