#include "unit.h"

#include "base/file.h"
#include "code/symbols/jit.h"

static struct kp_jit *read_bytes(const void *bytes, size_t size, enum kp_jit_format format)
{
	struct kp_error err;
	KP_AUTO_CLOSE int fd = kp_memfd_from(bytes, size);
	return kp_jit_read(fd, format, &err);
}

static const char *name_at(const struct kp_jit *jit, uint64_t address, uint64_t epoch)
{
	const struct kp_function *function = kp_jit_find(jit, address, epoch);
	return function ? function->name : "none";
}

TEST(a_perf_map_is_read_by_its_length_at_the_time)
{
	static const char text[] = "1000 100 old one\r\n"
				   "junk\n"
				   "0x1080 0x10 new\n"
				   "2000 0 empty\n"
				   "ffffffffffffffff 10 wraps\n"
				   "3000 8 last";
	const uint32_t first_line = 18;
	KP_AUTO(kp_jit_destroy_p)
	struct kp_jit *jit = read_bytes(text, strlen(text), KP_JIT_PERF_MAP);
	require(jit);
	assert_string_equal(name_at(jit, 0x1080, kp_perf_map_epoch(first_line, first_line)),
			    "old one");
	assert_string_equal(name_at(jit, 0x1080, kp_perf_map_epoch(first_line, sizeof text)),
			    "none");
	assert_string_equal(name_at(jit, 0x1080, kp_perf_map_epoch(sizeof text, sizeof text)),
			    "new");
	assert_string_equal(name_at(jit, 0x1080, KP_ANY_EPOCH), "none");
	assert_string_equal(name_at(jit, 0x10ff, KP_ANY_EPOCH), "old one");
	assert_string_equal(name_at(jit, 0x1100, KP_ANY_EPOCH), "none");
	assert_string_equal(name_at(jit, 0x3000, kp_perf_map_epoch(first_line, first_line)),
			    "last");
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

RUN_TESTS(cmocka_unit_test(a_perf_map_is_read_by_its_length_at_the_time),
	  cmocka_unit_test(a_jitdump_follows_moved_code_and_may_be_truncated))
