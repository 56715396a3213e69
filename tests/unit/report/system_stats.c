#include "unit.h"

#include "base/clock.h"
#include "base/text.h"
#include "report/text/system_stats.h"

static void add_cpu(struct kp_system_stats *load, uint64_t number, uint64_t user, uint64_t kernel,
		    uint64_t idle)
{
	struct kp_cpu_stats cpu = { .cpu = number };
	cpu.time[KP_CPU_USER] = user;
	cpu.time[KP_CPU_KERNEL] = kernel;
	cpu.time[KP_CPU_IDLE] = idle;
	require(kp_vec_push(&load->cpus, cpu));
}

TEST(idle_time_is_trusted_over_ticks)
{
	KP_AUTO(kp_system_stats_deinit) struct kp_system_stats before = { 0 };
	KP_AUTO(kp_system_stats_deinit) struct kp_system_stats load = { 0 };
	add_cpu(&before, 0, 5, 5, 5);
	add_cpu(&load, 0, 35, 15, 605);
	add_cpu(&load, 1, 1, 1, 1); /* it was offline at the start */
	kp_system_stats_subtract(&load, &before, 1000);

	require(load.cpus.count == 1);
	assert_int_equal(load.cpus.items[0].time[KP_CPU_USER], 300);
	assert_int_equal(load.cpus.items[0].time[KP_CPU_KERNEL], 100);
	assert_int_equal(load.cpus.items[0].time[KP_CPU_IDLE], 600);

	kp_cpu_stats_refine(&load.cpus.items[0],
			    (uint64_t[KP_CPU_STATE_COUNT]){ [KP_CPU_USER] = 250 });
	assert_int_equal(load.cpus.items[0].time[KP_CPU_IDLE], 750);
}

TEST(many_cpus_are_summarised)
{
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { .run.duration = KP_SECOND };
	for (uint64_t cpu = 0; cpu < 256; cpu++)
		add_cpu(&profile.system, cpu, cpu == 200, 0, cpu != 200);

	KP_AUTO_FREE char *text = NULL;
	size_t size;
	struct kp_writer page = { open_memstream(&text, &size), KP_DEFAULT_WIDTH, false, false };
	kp_write_system_stats(&profile, &page);
	require(kp_close_memstream(page.out, &text));
	assert_contains(text, "Interrupts/s\n200         100.0%");
	assert_contains(text, "\n248 others    0.0%");
	assert_contains(text, "\nTotal         0.4%");
}

RUN_TESTS(cmocka_unit_test(idle_time_is_trusted_over_ticks),
	  cmocka_unit_test(many_cpus_are_summarised))
