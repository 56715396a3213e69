#include "unit.h"

#include "base/clock.h"
#include "space/process/task_names.h"

enum {
	TID = 7
};

struct fixture {
	struct kp_catalog catalog;
	struct kp_task_names names;
	struct kp_task_name name;
};

static uint64_t at(uint64_t milliseconds)
{
	return KP_SECOND + milliseconds * KP_MILLISECOND;
}

static void fixture_init(struct fixture *fixture, uint64_t born)
{
	require(kp_catalog_init(&fixture->catalog));
	fixture->names = kp_task_names_make(&fixture->catalog.threads);
	fixture->name = kp_task_name_make("parent", born);
}

static void fixture_deinit(struct fixture *fixture)
{
	kp_task_names_clear(&fixture->names);
	kp_catalog_deinit(&fixture->catalog);
}

static uint32_t hit_as(struct fixture *fixture, const char *text, uint64_t milliseconds)
{
	kp_task_names_rename(&fixture->names, &fixture->name, text, at(milliseconds));
	uint32_t entry =
		kp_task_names_entry(&fixture->names, &fixture->name, TID, at(milliseconds));
	require(entry != KP_NONE);
	assert_int_equal(fixture->catalog.threads.items[entry].id, TID);
	return entry;
}

static const char *name_of(const struct fixture *fixture, uint32_t entry)
{
	return fixture->catalog.threads.items[entry].name;
}

TEST(only_a_task_that_is_renamed_at_once_loses_its_first_name)
{
	const struct {
		uint64_t born, last_hit, renamed;
		const char *first_name;
	} cases[] = {
		{ at(0), 1, 1, "first" },   { at(0), 0, 30, "first" }, { at(0), 5, 6, "parent" },
		{ at(0), 0, 90, "parent" }, { 0, 0, 1, "parent" },
	};
	for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
		KP_AUTO(fixture_deinit) struct fixture fixture;
		fixture_init(&fixture, cases[i].born);
		uint32_t early = hit_as(&fixture, "parent", 0);
		hit_as(&fixture, "parent", cases[i].last_hit);
		uint32_t first = hit_as(&fixture, "first", cases[i].renamed);
		hit_as(&fixture, "second", cases[i].renamed);
		assert_string_equal(name_of(&fixture, early), cases[i].first_name);
		assert_string_equal(name_of(&fixture, first), "first");
	}
}

TEST(a_million_names_take_bounded_memory_and_known_names_keep_their_entries)
{
	KP_AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, 0);
	uint32_t idle = hit_as(&fixture, "idle", 0);
	uint32_t busy = hit_as(&fixture, "busy", 1);
	uint32_t last = KP_NONE;
	for (uint32_t job = 0; job < 1000000; job++) {
		char text[KP_NAME_SIZE];
		snprintf(text, sizeof text, "job-%u", job);
		last = hit_as(&fixture, text, 2);
	}
	assert_in_range(fixture.catalog.threads.count, 60000, 70000);
	assert_string_equal(name_of(&fixture, last), KP_OTHER_NAMES);
	assert_int_equal(hit_as(&fixture, "idle", 3), idle);
	assert_int_equal(hit_as(&fixture, "busy", 4), busy);
}

TEST(all_entries_of_a_task_have_the_name_that_has_most_hits_by_far)
{
	KP_AUTO(fixture_deinit) struct fixture fixture;
	fixture_init(&fixture, 0);
	uint32_t other = kp_catalog_add_task(&fixture.catalog.threads, TID + 1, "other");
	uint32_t entries[] = { hit_as(&fixture, "start", 0), hit_as(&fixture, "work", 1),
			       hit_as(&fixture, "end", 2) };
	assert_string_equal(fixture.catalog.threads.items[entries[2]].main_name, "start");
	hit_as(&fixture, "work", 3);
	hit_as(&fixture, "work", 4);
	for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
		assert_string_equal(fixture.catalog.threads.items[entries[i]].main_name, "work");
	assert_null(fixture.catalog.threads.items[other].main_name);
}

RUN_TESTS(cmocka_unit_test(all_entries_of_a_task_have_the_name_that_has_most_hits_by_far),
	  cmocka_unit_test(only_a_task_that_is_renamed_at_once_loses_its_first_name),
	  cmocka_unit_test(a_million_names_take_bounded_memory_and_known_names_keep_their_entries))
