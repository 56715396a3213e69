/* late_ticks.c - simulate one CPU's timer, and check which gaps are charged to the kernel. */
#include "unit.h"

#include "base/clock.h"
#include "session/sample/late_ticks.h"

#define PERIOD (1003 * KP_MICROSECOND)
#define LATENCY (3 * KP_MICROSECOND)

/* Each kind of code has one address, and one bin. */
enum code {
	IDLE,
	USER,
	KERNEL,
	LONG_UNLOCK,
	SHORT_UNLOCK,
	CODE_COUNT,
};

struct cpu {
	struct kp_sampler sampler;
	bool denies_switches, reports_switches;
	struct kp_late_ticks ticks;
	bool hides_idle;
	uint64_t now, due;
	uint64_t busy; /* as the kernel accounts it */
	uint64_t hits[CODE_COUNT];
	kp_bin_list bins;
	uint64_t recovered;
};

static void cpu_deinit(struct cpu *cpu)
{
	kp_late_ticks_deinit(&cpu->ticks);
	kp_vec_deinit(&cpu->bins);
}

static bool report_switches(void *self, bool on)
{
	struct cpu *cpu = self;
	return cpu->reports_switches = on && !cpu->denies_switches;
}

static struct cpu make_cpu(bool hides_idle)
{
	static const struct kp_sampler_ops ops = { .report_switches = report_switches };
	struct cpu cpu = {
		{ &ops }, .hides_idle = hides_idle, .now = KP_SECOND, .due = KP_SECOND + PERIOD
	};
	kp_late_ticks_init(
		&cpu.ticks, 0,
		&(struct perf_event_attr){ .sample_period = PERIOD, .exclude_idle = hides_idle });
	return cpu;
}

static void interrupt(struct cpu *cpu, enum code code)
{
	while (cpu->due <= cpu->now)
		cpu->due += PERIOD;
	if (code == IDLE && cpu->hides_idle)
		return;
	struct kp_record record = { .time = cpu->now + LATENCY,

				    .sample.address = code };
	struct kp_resolved_sample sample = { record.time, .context = code == IDLE ? KP_CONTEXT_IDLE
								     : code == USER
									     ? KP_CONTEXT_USER
									     : KP_CONTEXT_KERNEL };
	require(kp_late_ticks_measure(&cpu->ticks, &record, &sample));
	struct kp_bin bin = { { .site = code, .late_place = sample.late.place },
			      { 1, PERIOD + sample.late.missed, 0 } };
	require(code == IDLE || kp_vec_push(&cpu->bins, bin));
	kp_late_ticks_steer(&cpu->ticks, &cpu->sampler, record.time);
}

static void run(struct cpu *cpu, enum code code, uint64_t microseconds)
{
	uint64_t end = cpu->now + microseconds * KP_MICROSECOND;
	cpu->busy += code == IDLE ? 0 : end - cpu->now;
	while (cpu->due <= end) {
		cpu->now = cpu->due;
		interrupt(cpu, code);
	}
	cpu->now = end;
	if (code == IDLE && cpu->reports_switches)
		kp_late_ticks_on_record(&cpu->ticks,
					&(struct kp_record){ KP_RECORD_SWITCH, .time = end });
}

/* The timer cannot fire for a while, and then interrupts `code` if it is due. */
static void hold(struct cpu *cpu, enum code code, uint64_t microseconds, bool counts_as_busy)
{
	cpu->now += microseconds * KP_MICROSECOND;
	cpu->busy += counts_as_busy ? microseconds * KP_MICROSECOND : 0;
	if (cpu->due <= cpu->now)
		interrupt(cpu, code);
}

static uint64_t missing(void *context, uint64_t cpu_mask)
{
	const struct cpu *cpu = context;
	assert_int_equal(cpu_mask, 1);
	return kp_sub_sat(cpu->busy, cpu->bins.count * PERIOD);
}

static void recover(void *context, const struct kp_bin *bin, uint64_t time)
{
	assert_true(bin->key.irqs_off);
	((struct cpu *)context)->recovered += time;
}

static void settle(struct cpu *cpu)
{
	kp_late_ticks_settle(&cpu->ticks, (struct kp_time_ledger){ missing, recover, cpu },
			     &cpu->bins);
	KP_EACH(bin, &cpu->bins) {
		assert_int_equal(bin->value.weight, bin->value.hits * PERIOD);
		assert_int_equal(bin->key.late_place, 0);
		cpu->hits[bin->key.site] += bin->value.hits;
	}
}

static void assert_time(const struct cpu *cpu, enum code code, uint64_t microseconds)
{
	uint64_t expected = microseconds * KP_MICROSECOND / PERIOD;
	assert_in_range(cpu->hits[code], expected * 95 / 100, expected * 105 / 100);
}

TEST(stretches_of_any_length_get_their_time)
{
	static const uint64_t lengths[] = { 470, 2000, 50000 };
	for (size_t i = 0; i < 2 * KP_COUNT(lengths); i++) {
		uint64_t length = lengths[i / 2];
		KP_AUTO(cpu_deinit) struct cpu cpu = make_cpu(i % 2);
		for (int turn = 0; turn < 500; turn++) {
			hold(&cpu, LONG_UNLOCK, 3 * length, true);
			hold(&cpu, SHORT_UNLOCK, length, true);
			run(&cpu, USER, 10);
		}
		settle(&cpu);
		assert_time(&cpu, LONG_UNLOCK, 1500 * length);
		assert_time(&cpu, SHORT_UNLOCK, 500 * length);
	}
}

static void sleep_and_stall(struct cpu *cpu)
{
	for (int turn = 0; turn < 200; turn++) {
		run(cpu, IDLE, 80000);
		hold(cpu, LONG_UNLOCK, 20000, true);
		run(cpu, IDLE, 30000);
		run(cpu, KERNEL, 1500);
	}
	settle(cpu);
	assert_time(cpu, KERNEL, 300000);
}

TEST(idle_time_before_a_stretch_is_not_part_of_it)
{
	for (int hides_idle = 0; hides_idle <= 1; hides_idle++) {
		KP_AUTO(cpu_deinit) struct cpu cpu = make_cpu(hides_idle);
		sleep_and_stall(&cpu);
		assert_time(&cpu, LONG_UNLOCK, 4000000);
	}
}

TEST(a_gap_that_may_be_sleep_is_charged_to_nobody)
{
	KP_AUTO(cpu_deinit) struct cpu cpu = make_cpu(true);
	cpu.denies_switches = true;
	sleep_and_stall(&cpu);
	assert_int_equal(cpu.recovered, 0);
}

TEST(switches_are_reported_only_while_ticks_are_late)
{
	KP_AUTO(cpu_deinit) struct cpu cpu = make_cpu(true);
	run(&cpu, KERNEL, 5000);
	for (int turn = 0; turn < 100; turn++) {
		run(&cpu, IDLE, 30000);
		run(&cpu, KERNEL, 1500);
		assert_false(cpu.reports_switches);
	}
	for (int turn = 0; turn < 10; turn++)
		hold(&cpu, LONG_UNLOCK, 20300, true);
	assert_true(cpu.reports_switches);
	run(&cpu, USER, 6000000);
	assert_false(cpu.reports_switches);
}

TEST(a_lock_that_is_only_sometimes_held_long_is_found)
{
	KP_AUTO(cpu_deinit) struct cpu cpu = make_cpu(false);
	for (int turn = 0; turn < 100; turn++) {
		run(&cpu, USER, 40000);
		run(&cpu, LONG_UNLOCK, 10000);
		hold(&cpu, LONG_UNLOCK, 50000, true);
	}
	settle(&cpu);
	assert_time(&cpu, LONG_UNLOCK, 6000000);
}

TEST(steal_is_charged_to_nobody)
{
	/* The last hypervisor does not tell the kernel what it takes. */
	static const struct {
		uint64_t run, stolen;
		bool hidden;
	} hosts[] = { { 3000, 3000, false }, { 100000, 100000, true }, { 3000, 3000, true } };
	for (size_t i = 0; i < KP_COUNT(hosts); i++) {
		KP_AUTO(cpu_deinit) struct cpu cpu = make_cpu(false);
		for (int turn = 0; turn < 600; turn++) {
			enum code code = (enum code)(USER + turn % 3);
			run(&cpu, code, hosts[i].run);
			hold(&cpu, code, hosts[i].stolen, hosts[i].hidden);
		}
		settle(&cpu);
		assert_int_equal(cpu.recovered, 0);
	}
}

TEST(steal_during_a_stretch_is_deducted)
{
	KP_AUTO(cpu_deinit) struct cpu cpu = make_cpu(false);
	for (int turn = 0; turn < 100; turn++) {
		cpu.now += 10 * KP_MILLISECOND;
		hold(&cpu, LONG_UNLOCK, 20000, true);
	}
	settle(&cpu);
	assert_time(&cpu, LONG_UNLOCK, 2000000);
}

TEST(one_pause_proves_nothing)
{
	KP_AUTO(cpu_deinit) struct cpu cpu = make_cpu(false);
	run(&cpu, USER, 1000000);
	hold(&cpu, LONG_UNLOCK, 1000000, true);
	settle(&cpu);
	assert_int_equal(cpu.recovered, 0);
}

TEST(throttled_or_lost_ticks_are_charged_to_nobody)
{
	static const enum kp_record_kind kinds[] = { KP_RECORD_LOST, KP_RECORD_UNTHROTTLE };
	for (size_t i = 0; i < KP_COUNT(kinds); i++) {
		KP_AUTO(cpu_deinit) struct cpu cpu = make_cpu(false);
		for (int turn = 0; turn < 100; turn++) {
			kp_late_ticks_on_record(&cpu.ticks,
						&(struct kp_record){ .kind = kinds[i] });
			hold(&cpu, KERNEL, 20000, true);
		}
		settle(&cpu);
		assert_int_equal(cpu.hits[KERNEL], 100);
	}
}

RUN_TESTS(cmocka_unit_test(stretches_of_any_length_get_their_time),
	  cmocka_unit_test(idle_time_before_a_stretch_is_not_part_of_it),
	  cmocka_unit_test(a_gap_that_may_be_sleep_is_charged_to_nobody),
	  cmocka_unit_test(switches_are_reported_only_while_ticks_are_late),
	  cmocka_unit_test(a_lock_that_is_only_sometimes_held_long_is_found),
	  cmocka_unit_test(steal_is_charged_to_nobody),
	  cmocka_unit_test(steal_during_a_stretch_is_deducted),
	  cmocka_unit_test(one_pause_proves_nothing),
	  cmocka_unit_test(throttled_or_lost_ticks_are_charged_to_nobody))
