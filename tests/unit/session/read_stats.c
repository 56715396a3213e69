/* read_stats.c - the system statistics, from a mocked /proc. */
#include "unit.h"

#include "base/file.h"
#include "capture/sys/procfs.h"
#include "mock.h"
#include "session/sample/read_stats.h"

MOCK(kp_read_text, char *)(const char *path, ...)
{
	if (strcmp(path, "/proc/stat") == 0)
		return strdup("cpu  9 9 9 9 9 9 9 9\n"
			      "cpu0 9 9 9 9 9 9 9 9\n"
			      "cpu1 1 2 4 8 16 32 64 128\n"
			      "ctxt 500\n");
	if (strcmp(path, "/proc/interrupts") == 0)
		return strdup("      CPU0  CPU1\n"
			      "  4:  7  0  IO-APIC   4-edge      ttyS0\n"
			      " 24:  9  30  PCI-MSI 512-edge      nvme0q1\n");
	return NULL;
}

TEST(only_the_given_cpus_are_read_and_missing_files_give_zero)
{
	KP_AUTO(kp_system_stats_deinit) struct kp_system_stats stats = { 0 };
	struct kp_cpuset cpus = { 0 };
	struct kp_error err;
	require(kp_cpuset_parse(&cpus, "1", &err) == 0);
	require(kp_read_stats(&stats, &cpus) && stats.cpus.count == 1 && stats.sources.count == 1);

	static const uint64_t ticks[KP_CPU_STATE_COUNT] = {
		[KP_CPU_USER] = 1 + 2, [KP_CPU_KERNEL] = 4,   [KP_CPU_IDLE] = 8 + 16,
		[KP_CPU_IRQ] = 32,     [KP_CPU_SOFTIRQ] = 64, [KP_CPU_STEAL] = 128,
	};
	for (int i = 0; i < KP_CPU_STATE_COUNT; i++)
		assert_int_equal(stats.cpus.items->time[i], ticks[i] * kp_proc_tick());
	assert_int_equal(stats.cpus.items->interrupts, 30);
	assert_string_equal(stats.sources.items->device, "nvme0");
	assert_int_equal(stats.counters[KP_STAT_CONTEXT_SWITCHES], 500);
	assert_int_equal(stats.counters[KP_STAT_PAGE_FAULTS], 0);
}

RUN_TESTS(cmocka_unit_test(only_the_given_cpus_are_read_and_missing_files_give_zero))
