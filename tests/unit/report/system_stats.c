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
}

/* A CPU that the kernel found idle for 600 ns of 1,000, after it has been refined by samples. */
static struct kp_cpu_stats refined(uint64_t sampled)
{
	struct kp_cpu_stats cpu = { .time = { [KP_CPU_KERNEL] = 400, [KP_CPU_IDLE] = 600 } };
	kp_cpu_stats_refine(&cpu, (uint64_t[KP_CPU_STATE_COUNT]){ [KP_CPU_USER] = sampled }, 20);
	assert_int_equal(kp_cpu_stats_elapsed(&cpu), 1000);
	return cpu;
}

TEST(busy_time_with_no_sample_is_not_idle)
{
	struct kp_cpu_stats cpu = refined(250);
	assert_int_equal(cpu.time[KP_CPU_USER], 250);
	assert_int_equal(cpu.time[KP_CPU_UNSAMPLED], 150);
	assert_int_equal(cpu.time[KP_CPU_IDLE], 600);
}

TEST(a_small_difference_from_the_kernel_is_chance)
{
	assert_int_equal(refined(384).time[KP_CPU_UNSAMPLED], 0);
	assert_in_range(refined(384).time[KP_CPU_USER], 399, 400);
	assert_in_range(refined(416).time[KP_CPU_IDLE], 600, 601);
}

TEST(samples_outweigh_a_tick_that_missed_the_work)
{
	assert_int_equal(refined(700).time[KP_CPU_IDLE], 300);
}

TEST(a_cpu_that_got_no_tick_is_busy_and_steal_is_exact)
{
	KP_AUTO(kp_system_stats_deinit) struct kp_system_stats before = { 0 };
	KP_AUTO(kp_system_stats_deinit) struct kp_system_stats load = { 0 };
	add_cpu(&before, 0, 0, 0, 0);
	add_cpu(&load, 0, 0, 0, 0);
	load.cpus.items[0].time[KP_CPU_STEAL] = 100;
	kp_system_stats_subtract(&load, &before, 1000);
	assert_int_equal(load.cpus.items[0].time[KP_CPU_KERNEL], 900);
	assert_int_equal(load.cpus.items[0].time[KP_CPU_STEAL], 100);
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
	  cmocka_unit_test(busy_time_with_no_sample_is_not_idle),
	  cmocka_unit_test(a_small_difference_from_the_kernel_is_chance),
	  cmocka_unit_test(samples_outweigh_a_tick_that_missed_the_work),
	  cmocka_unit_test(a_cpu_that_got_no_tick_is_busy_and_steal_is_exact),
	  cmocka_unit_test(many_cpus_are_summarised))
