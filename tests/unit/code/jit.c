#include "unit.h"

#include "base/clock.h"
#include "base/file.h"
#include "code/symbols/jit.h"

static struct kp_jit *read_bytes(const void *bytes, size_t size, enum kp_jit_format format)
{
	struct kp_error err;
	KP_AUTO_CLOSE int fd = kp_memfd_from(bytes, size);
	return kp_jit_read(fd, format, NULL, &err);
}

static const char *name_at(const struct kp_jit *jit, uint64_t address, uint64_t epoch)
{
	const struct kp_function *function = kp_jit_find(jit, address, epoch);
	return function ? function->name : "none";
}

static struct kp_jit *read_map(const char *text, const struct kp_jit_history *history)
{
	struct kp_error err;
	KP_AUTO_CLOSE int fd = kp_memfd_from(text, strlen(text));
	struct kp_jit *jit = kp_jit_read(fd, KP_JIT_PERF_MAP, history, &err);
	require(jit);
	return jit;
}

static uint64_t at(uint64_t seconds)
{
	return seconds * KP_SECOND;
}

static void add_part(struct kp_jit_history *history, uint64_t offset, uint64_t from, uint64_t to)
{
	require(kp_jit_history_add_part(history,
					(struct kp_map_part){ offset, { at(from), at(to) } }));
}

/* Shows the history a page at 0x1000 that starts with `code`. */
static void show_code(struct kp_jit_history *history, uint64_t seconds, const char *code)
{
	uint8_t bytes[KP_CODE_PAGE_SIZE] = { 0 };
	snprintf((char *)bytes, sizeof bytes, "%s", code);
	struct kp_code_page *page = kp_jit_history_add_page(history, 0x1000);
	require(page &&
		kp_code_page_update(page, bytes, (struct kp_range){ at(seconds), at(seconds) }));
}

TEST(a_perf_map_gives_the_same_names_however_it_was_saved)
{
	static const char *const texts[] = {
		"1000 10 one name\n2000 10 two\n",
		"\ufeff1000 10 one name\r\n\ufeff2000 10 two\r\n",
		"1000 10 one name\r2000 10 two\r",
		"  0x1000\t0X10  one name \n\n \n0x0000000000002000 010 two",
		"junk\n1000 10 one name\n-1000 10 x\n1000 0 x\n2000 10 two\n",
		"1000 10 one name\nffffffffffffffff 2000 wraps\n2000 10 two\n",
		"1000 10 one name\n2000 10 two\n2000 1",
		"1000 10 one name\n2000 10 two\n2000 10 ",
		"1000 10 one name\n2000 10 two\n2000 10 tw",
	};
	for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
		KP_AUTO(kp_jit_destroy_p) struct kp_jit *jit = read_map(texts[i], NULL);
		assert_string_equal(name_at(jit, 0x1000, KP_ANY_EPOCH), "one name");
		assert_string_equal(name_at(jit, 0x1010, KP_ANY_EPOCH), "none");
		assert_string_equal(name_at(jit, 0x200f, KP_ANY_EPOCH), "two");
	}
}

TEST(the_unfinished_line_of_a_writer_names_nothing)
{
	const struct kp_jit_history history = { .may_be_cut = true };
	KP_AUTO(kp_jit_destroy_p)
	struct kp_jit *jit = read_map("1000 10 whole\n2000 10 ha", &history);
	assert_string_equal(name_at(jit, 0x1000, at(1)), "whole");
	assert_string_equal(name_at(jit, 0x2000, at(1)), "none");
}

TEST(a_hit_has_the_latest_line_before_it)
{
	KP_AUTO(kp_jit_history_deinit) struct kp_jit_history history = { 0 };
	add_part(&history, 0, 0, 1);
	add_part(&history, strlen("1000 100 old\n"), 4, 6);
	KP_AUTO(kp_jit_destroy_p)
	struct kp_jit *jit = read_map("1000 100 old\n1080 10 new\n", &history);
	assert_string_equal(name_at(jit, 0x1080, at(2)), "old");
	assert_int_equal(kp_jit_doubt(jit, 0x1080, at(5)), KP_JIT_TWO_NAMES);
	assert_string_equal(name_at(jit, 0x1080, at(7)), "new");
	assert_string_equal(name_at(jit, 0x1080, KP_ANY_EPOCH), "none");
	assert_string_equal(name_at(jit, 0x10ff, KP_ANY_EPOCH), "old");
}

TEST(a_line_names_only_the_code_that_was_there_when_it_was_written)
{
	/* The code is replaced between the times 4 and 6. */
	const struct {
		uint64_t written_from, written_to;
		const char *at_3, *at_7;
	} cases[] = { { 0, 1, "f", "none" },
		      { 3, 4, "f", "none" },
		      { 4, 6, "none", "f" },
		      { 8, 9, "none", "f" } };
	for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
		KP_AUTO(kp_jit_history_deinit) struct kp_jit_history history = { 0 };
		add_part(&history, 0, cases[i].written_from, cases[i].written_to);
		show_code(&history, 1, "old code");
		show_code(&history, 4, "old code");
		show_code(&history, 6, "new code");
		KP_AUTO(kp_jit_destroy_p) struct kp_jit *jit = read_map("1000 800 f\n", &history);
		assert_string_equal(name_at(jit, 0x1002, at(3)), cases[i].at_3);
		assert_int_equal(kp_jit_doubt(jit, 0x1002, at(5)), KP_JIT_CODE_CHANGED);
		assert_string_equal(name_at(jit, 0x1002, at(7)), cases[i].at_7);
		assert_string_equal(name_at(jit, 0x1400, at(5)), "f");
	}
}

TEST(code_that_is_freed_keeps_its_name)
{
	KP_AUTO(kp_jit_history_deinit) struct kp_jit_history history = { .last_hit = at(2) };
	add_part(&history, 0, 8, 9);
	show_code(&history, 1, "");
	show_code(&history, 3, "code");
	show_code(&history, 9, "");
	KP_AUTO(kp_jit_destroy_p) struct kp_jit *jit = read_map("1000 10 f\n", &history);
	assert_string_equal(name_at(jit, 0x1000, at(2)), "f");
}

TEST(many_changes_take_bounded_memory_and_give_no_wrong_name)
{
	KP_AUTO(kp_jit_history_deinit) struct kp_jit_history history = { 0 };
	add_part(&history, 0, 9, 10);
	for (uint64_t time = 1; time < 1000; time++)
		show_code(&history, time, time % 2 ? "odd" : "even");
	assert_in_range(kp_jit_history_page(&history, 0x1000)->changes.count, 1, 100);
	KP_AUTO(kp_jit_destroy_p) struct kp_jit *jit = read_map("1000 10 f\n", &history);
	assert_string_equal(name_at(jit, 0x1000, at(2000)), "none");
}

TEST(unwatched_code_takes_a_later_name_only_if_it_ran_no_more)
{
	KP_AUTO(kp_jit_history_deinit) struct kp_jit_history history = { .last_hit = at(3) };
	add_part(&history, 0, 4, 5);
	KP_AUTO(kp_jit_destroy_p) struct kp_jit *jit = read_map("1000 10 f\n", &history);
	assert_string_equal(name_at(jit, 0x1000, at(2)), "f");
	history.last_hit = at(7);
	assert_int_equal(kp_jit_doubt(jit, 0x1000, at(2)), KP_JIT_LINE_TOO_LATE);
	assert_string_equal(name_at(jit, 0x1000, at(6)), "f");
}

TEST(a_jitdump_follows_moved_code_and_may_be_truncated)
{
	const struct {
		uint32_t magic, version, size, unused[7];
		struct {
			uint32_t kind, size;
			uint64_t time, task, place, address, code_size, number;
			char name[8];
		} load;
		struct {
			uint32_t kind, size;
			uint64_t time, task, place, from, to, code_size, number;
		} move;
	} dump = { 0x4a695444,
		   1,
		   40,
		   { 0 },
		   { 0, 64, 10, 0, 0, 0x1000, 32, 7, "mover" },
		   { 1, 64, 20, 0, 0, 0x1000, 0x1010, 32, 7 } };
	for (size_t size = 0; size <= sizeof dump; size++) {
		KP_AUTO(kp_jit_destroy_p) struct kp_jit *jit = read_bytes(&dump, size, KP_JIT_DUMP);
		require(jit);
		assert_string_equal(name_at(jit, 0x1028, 30),
				    size == sizeof dump ? "mover" : "none");
		if (size < sizeof dump)
			continue;
		assert_string_equal(name_at(jit, 0x1008, 15), "mover");
		assert_string_equal(name_at(jit, 0x1008, 30), "none");
		assert_string_equal(name_at(jit, 0x1018, 30), "mover");
		assert_string_equal(name_at(jit, 0x1008, KP_ANY_EPOCH), "mover");
	}
	assert_null(read_bytes(&dump.load, sizeof dump.load, KP_JIT_DUMP));
}

RUN_TESTS(cmocka_unit_test(a_perf_map_gives_the_same_names_however_it_was_saved),
	  cmocka_unit_test(the_unfinished_line_of_a_writer_names_nothing),
	  cmocka_unit_test(a_hit_has_the_latest_line_before_it),
	  cmocka_unit_test(a_line_names_only_the_code_that_was_there_when_it_was_written),
	  cmocka_unit_test(code_that_is_freed_keeps_its_name),
	  cmocka_unit_test(many_changes_take_bounded_memory_and_give_no_wrong_name),
	  cmocka_unit_test(unwatched_code_takes_a_later_name_only_if_it_ran_no_more),
	  cmocka_unit_test(a_jitdump_follows_moved_code_and_may_be_truncated))
