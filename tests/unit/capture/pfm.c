/* pfm.c - check Intel's and AMD's event names against their event selects and unit masks. */
#include "unit.h"

#include <stdlib.h>

#include "capture/events/event.h"

/* libpfm4 reads this once, and then encodes for any model that is named. */
__attribute__((constructor)) static void allow_other_models(void)
{
	setenv("LIBPFM_ENCODE_INACTIVE", "1", true);
}

static struct kp_event parsed(const char *name)
{
#ifndef __x86_64__
	print_message("libpfm4 has these models only on x86\n");
	skip();
#endif
	struct kp_event event;
	struct kp_error err;
	if (kp_event_parse(&event, name, &err))
		fail_msg("%s", err.text);
	return event;
}

static void check(const char *name, uint64_t config, uint64_t config1)
{
	struct perf_event_attr attr = parsed(name).attr;
	assert_int_equal(attr.type, PERF_TYPE_RAW);
	assert_int_equal(attr.config, config);
	assert_int_equal(attr.config1, config1);
}

TEST(intel)
{
	check("skl::INST_RETIRED:ANY_P", 0xc0, 0);
	check("skl::INST_RETIRED.ANY", 0xc0, 0);
	check("skl::mem_load_retired.l3_miss", 0x20d1, 0);
	check("skl::LONGEST_LAT_CACHE:MISS", 0x412e, 0);
	check("skl::UOPS_ISSUED:ANY:c=1:i=1", 0x180010e, 0);
	check("skl::OFFCORE_RESPONSE_0:DMND_DATA_RD:ANY_RESPONSE", 0x1b7, 0x10001);
	check("icl::BR_MISP_RETIRED:ALL_BRANCHES", 0xc5, 0);
	check("spr::TOPDOWN:SLOTS", 0x400, 0);
}

TEST(amd)
{
	check("amd64_fam19h_zen4::RETIRED_INSTRUCTIONS", 0xc0, 0);
	check("amd64_fam19h_zen3::CYCLES_NOT_IN_HALT", 0x76, 0);
	check("amd64_fam17h_zen2::RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED", 0xc3, 0);
	/* The top four bits of the event select, 0x1d0, lie above the first 32 of the register. */
	check("amd64_fam19h_zen3::RETIRED_FUSED_INSTRUCTIONS", 0x1000000d0, 0);
}

TEST(modifiers_of_perf_and_of_libpfm)
{
	struct kp_event event = parsed("skl::mem_load_retired.l3_miss:upp");
	assert_int_equal(event.attr.config, 0x20d1);
	assert_int_equal(event.attr.precise_ip, 2);
	assert_true(event.attr.exclude_kernel && !event.attr.exclude_user);
	assert_false(event.attr.exclude_guest);

	event = parsed("skl::INST_RETIRED:ANY_P:k=1:period=5000");
	assert_true(event.attr.exclude_user && !event.attr.exclude_kernel);
	assert_int_equal(event.rate.period, 5000);
}

RUN_TESTS(cmocka_unit_test(intel), cmocka_unit_test(amd),
	  cmocka_unit_test(modifiers_of_perf_and_of_libpfm))
