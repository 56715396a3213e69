#include "unit.h"

#include "space/model/context.h"

enum {
	WORK = 0x100,
	SOFTIRQ = 0x200,
	FAULT = 0x300,
	TIMER = 0x400,
	LEAVE = 0x500,
	IDLE = 0x600
};

static enum kp_context classify(bool sees_all_pids, uint32_t tid, const uint64_t *chain)
{
	struct kp_error err;
	KP_AUTO(kp_kernel_names_close_p)
	struct kp_kernel_names *names = kp_kernel_names_from(
		kp_kallsyms_parse(strdup("100 T work\n"
					 "100 T _stext\n"
					 "200 t handle_softirqs\n"
					 "300 T asm_exc_page_fault\n"
					 "400 T asm_sysvec_apic_timer_interrupt\n"
					 "500 T irqentry_exit\n"
					 "600 t do_idle\n"
					 "700 T _etext\n"),
				  &err));
	struct kp_context_symbols symbols = { names, .pid_zero_is_idle = sees_all_pids };

	struct kp_record record = { .tid = tid,
				    .sample = { .mode = KP_MODE_KERNEL, .callchain = chain } };
	while (chain[record.sample.callchain_length])
		record.sample.callchain_length++;
	size_t depth;
	return kp_context_of(&symbols, &record, &depth);
}

#define CHAIN(...) ((const uint64_t[]){ __VA_ARGS__, 0 })

TEST(the_innermost_context_symbol_decides)
{
	assert_int_equal(classify(true, 9, CHAIN(WORK, FAULT)), KP_CONTEXT_KERNEL);
	assert_int_equal(classify(true, 9, CHAIN(WORK, SOFTIRQ, TIMER)), KP_CONTEXT_SOFTIRQ);
	assert_int_equal(classify(true, 9, CHAIN(WORK, TIMER, SOFTIRQ)), KP_CONTEXT_IRQ);
	assert_int_equal(classify(true, 9, CHAIN(WORK, LEAVE, TIMER)), KP_CONTEXT_KERNEL);
}

TEST(an_idle_cpu_can_be_busy)
{
	assert_int_equal(classify(true, 0, CHAIN(WORK)), KP_CONTEXT_IDLE);
	assert_int_equal(classify(true, 0, CHAIN(WORK, SOFTIRQ, TIMER, IDLE)), KP_CONTEXT_SOFTIRQ);
}

TEST(pid_zero_in_a_namespace_need_not_be_idle)
{
	assert_int_equal(classify(false, 0, CHAIN(WORK)), KP_CONTEXT_KERNEL);
	assert_int_equal(classify(false, 0, CHAIN(WORK, IDLE)), KP_CONTEXT_IDLE);
}

RUN_TESTS(cmocka_unit_test(the_innermost_context_symbol_decides),
	  cmocka_unit_test(an_idle_cpu_can_be_busy),
	  cmocka_unit_test(pid_zero_in_a_namespace_need_not_be_idle))
