/* loaded_code.c - the kernel's list of BPF programs is newer than the queued samples and records.
 */
#include "unit.h"

#include "base/clock.h"
#include "mock.h"
#include "space/kernel/list_loaded.h"
#include "space/kernel/loaded_code.h"

#define MS KP_MILLISECOND

static const char older[] = "bpf_prog_0123456789abcdef_older";
static const char newer[] = "bpf_prog_0123456789abcdef_newer";

/* The kernel puts each program at a random offset in its allocation. */
static const struct kp_range room = { 0x1000, 0x1020 };
static const struct kp_range shifted = { 0x1004, 0x1024 };
static const uint64_t in_both = 0x1010;
static const uint64_t in_neither = 0x9000;

static struct kp_region listed;

MOCK(kp_list_programs, bool)
(struct kp_ksym *bpf, const struct kp_kallsyms *symbols, struct kp_strings *names,
 kp_region_list *list)
{
	(void)bpf, (void)symbols, (void)names;
	return kp_vec_push(list, listed);
}

struct scene {
	struct kp_loaded_code loaded;
	uint64_t start; /* from which the tests count their times; two seconds ago */
};

static void scene_deinit(struct scene *scene)
{
	kp_loaded_code_deinit(&scene->loaded);
	kp_strings_destroy(scene->loaded.strings);
}

static void send_ksymbol(struct scene *scene, const char *name, struct kp_range code, uint64_t time,
			 bool freed)
{
	struct kp_record record = {
		.kind = KP_RECORD_KSYMBOL,
		.time = scene->start + time,
		.ksymbol = { .start = code.start, .end = code.end, .name = name, .freed = freed },
	};
	require(kp_loaded_code_apply(&scene->loaded, &record));
}

/* A record has reported the older program, and the newer one has since replaced it. */
static void scene_init(struct scene *scene, struct kp_range new_code, uint64_t new_since)
{
	struct kp_error err;
	*scene = (struct scene){ .start = kp_now() - 2 * KP_SECOND };
	scene->loaded.programs_listed_at = scene->start;
	scene->loaded.strings = kp_strings_create();
	scene->loaded.names = kp_kernel_names_from(
		kp_kallsyms_parse(strdup("ffffffff81000000 T _stext\n"), &err));
	scene->loaded.knows_generated = true;
	require(scene->loaded.strings && scene->loaded.names);
	send_ksymbol(scene, older, room, 100 * MS, false);
	listed = kp_region_make(KP_REGION_PROGRAM, newer, new_code);
	listed.since = scene->start + new_since;
}

static void lose_records(struct scene *scene, uint64_t time)
{
	struct kp_record record = { .kind = KP_RECORD_LOST, .time = scene->start + time };
	require(kp_loaded_code_apply(&scene->loaded, &record));
}

static const char *name_at(struct scene *scene, uint64_t address, uint64_t time)
{
	struct kp_region *region;
	require(kp_loaded_code_find(&scene->loaded, scene->start + time, address, &region));
	return region ? region->name : "none";
}

TEST(a_list_does_not_overrule_the_records)
{
	KP_AUTO(scene_deinit) struct scene scene;
	scene_init(&scene, shifted, 1500 * MS); /* the verifier takes a long time */
	assert_string_equal(name_at(&scene, in_neither, 200 * MS), "none");
	assert_int_equal(scene.loaded.regions.unloaded.count, 1);

	assert_string_equal(name_at(&scene, in_both, 1000 * MS), older);
	assert_string_equal(name_at(&scene, in_both, 1970 * MS), older);
	send_ksymbol(&scene, older, room, 1980 * MS, true);
	assert_string_not_equal(name_at(&scene, in_both, 1985 * MS), older);
	send_ksymbol(&scene, newer, shifted, 1991 * MS, false);
	assert_string_equal(name_at(&scene, in_both, 1995 * MS), newer);
}

TEST(after_a_loss_neither_program_gets_the_others_hits)
{
	const struct kp_range places[] = { room, shifted };
	for (size_t i = 0; i < KP_COUNT(places); i++) {
		KP_AUTO(scene_deinit) struct scene scene;
		scene_init(&scene, places[i], 1990 * MS);
		lose_records(&scene, 200 * MS);
		assert_string_equal(name_at(&scene, in_both, 1970 * MS), "none");
		assert_string_equal(name_at(&scene, in_both, kp_now() - scene.start), newer);
	}
}

TEST(a_loss_ends_the_wait_for_a_record)
{
	KP_AUTO(scene_deinit) struct scene scene;
	scene_init(&scene, shifted, 1990 * MS);
	assert_string_equal(name_at(&scene, in_neither, 200 * MS), "none");
	assert_string_equal(name_at(&scene, in_both, 300 * MS), older);
	lose_records(&scene, 400 * MS);
	assert_string_equal(name_at(&scene, in_both, 500 * MS), "none");
}

TEST(the_record_of_a_successor_ends_the_wait)
{
	KP_AUTO(scene_deinit) struct scene scene;
	scene_init(&scene, shifted, 1500 * MS);
	assert_string_equal(name_at(&scene, in_neither, 200 * MS), "none");
	send_ksymbol(&scene, newer, shifted, 1501 * MS, false);
	assert_string_equal(name_at(&scene, in_both, 1600 * MS), newer);
}

TEST(a_program_that_is_listed_under_a_shorter_name_is_the_same)
{
	KP_AUTO(scene_deinit) struct scene scene;
	scene_init(&scene, room, 99 * MS);
	listed.name = "bpf_prog_0123456789abcdef_old";
	lose_records(&scene, 200 * MS);
	assert_string_equal(name_at(&scene, in_both, 1000 * MS), older);
	assert_int_equal(scene.loaded.regions.unloaded.count, 0);
}

RUN_TESTS(cmocka_unit_test(a_list_does_not_overrule_the_records),
	  cmocka_unit_test(after_a_loss_neither_program_gets_the_others_hits),
	  cmocka_unit_test(a_loss_ends_the_wait_for_a_record),
	  cmocka_unit_test(the_record_of_a_successor_ends_the_wait),
	  cmocka_unit_test(a_program_that_is_listed_under_a_shorter_name_is_the_same))
