#include "unit.h"

#include <fcntl.h>

#include "space/process/jit_files.h"

static int lowest_free_descriptor(void)
{
	KP_AUTO_CLOSE int fd = open("/", O_PATH | O_CLOEXEC);
	return fd;
}

TEST(processes_that_generate_code_take_no_descriptor_each)
{
	KP_AUTO(kp_catalog_deinit) struct kp_catalog catalog;
	require(kp_catalog_init(&catalog));
	struct kp_jit_files *jit = kp_jit_files_create(&catalog);
	int before = lowest_free_descriptor();
	for (uint32_t module = 0; module < 100; module++) {
		/* No pid is as high. */
		struct kp_record sample = { .pid = 5000001 + module,
					    .tid = 5000001 + module,
					    .time = 1 };
		uint64_t epoch;
		require(jit && kp_jit_files_epoch(jit, module, NULL, &sample, &epoch));
	}
	assert_in_range(lowest_free_descriptor(), before, before + 10);
	kp_jit_files_destroy(jit);
	assert_int_equal(lowest_free_descriptor(), before);
}

RUN_TESTS(cmocka_unit_test(processes_that_generate_code_take_no_descriptor_each))
