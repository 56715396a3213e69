#include "report/query/event_ratios.h"

#include "base/clock.h"
#include "capture/events/pmu.h"

enum quantity {
	OTHER,
	TIME,
	CYCLES,
	INSTRUCTIONS,
};

/* The names that perf, the kernel, Intel, AMD and Arm use. */
static const struct {
	const char *name;
	enum quantity quantity;
} quantities[] = {
	{ "cycles", CYCLES },
	{ "cpu-cycles", CYCLES },
	{ "cpu_cycles", CYCLES },
	{ "unhalted_core_cycles", CYCLES },
	{ "cpu_clk_unhalted", CYCLES },
	{ "cpu_clk_unhalted:thread", CYCLES },
	{ "cpu_clk_unhalted:thread_p", CYCLES },
	{ "cycles_not_in_halt", CYCLES },
	{ "instructions", INSTRUCTIONS },
	{ "instruction_retired", INSTRUCTIONS },
	{ "instructions_retired", INSTRUCTIONS },
	{ "inst_retired", INSTRUCTIONS },
	{ "inst_retired:any", INSTRUCTIONS },
	{ "inst_retired:any_p", INSTRUCTIONS },
	{ "inst_retired:prec_dist", INSTRUCTIONS },
	{ "retired_instructions", INSTRUCTIONS },
	{ 0 },
};

static enum quantity quantity_named(const char *name)
{
	for (size_t i = 0; quantities[i].name; i++) {
		if (strcasecmp(name, quantities[i].name) == 0)
			return quantities[i].quantity;
	}
	return OTHER;
}

static enum quantity quantity_of(const struct kp_profile_event *event)
{
	if (event->kind == KP_EVENT_CPU_TIME)
		return TIME;
	/* The PMU of a cache or of an interconnect has its own event named cycles. */
	struct kp_bare_event bare = kp_event_bare(event->name);
	return *bare.pmu && !kp_is_core_pmu_name(bare.pmu) ? OTHER : quantity_named(bare.name);
}

bool kp_counts_cycles(const struct kp_profile_event *event)
{
	return quantity_of(event) == CYCLES;
}

static bool divide_by(const struct kp_profile *profile, enum quantity base, struct kp_ratio wanted,
		      struct kp_ratio *ratio)
{
	kp_event_set candidates = 0;
	for (size_t i = 0; i < profile->event_count; i++) {
		if (quantity_of(&profile->events[i]) == base && profile->events[i].multiplexed < 1)
			candidates |= UINT32_C(1) << i;
	}
	wanted.bases = kp_match_scope(profile, wanted.event, candidates);
	if (wanted.bases)
		*ratio = wanted;
	return wanted.bases;
}

bool kp_ratio_find(const struct kp_profile *profile, size_t event, struct kp_ratio *ratio)
{
	const struct kp_ratio per_cycle = { KP_RATIO_PER_CYCLE, event, 0, 1 };
	const struct kp_ratio per_instructions = { KP_RATIO_PER_INSTRUCTIONS, event, 0, 1000 };
	const struct kp_ratio per_millisecond = { KP_RATIO_PER_MILLISECOND, event, 0,
						  (double)KP_MILLISECOND };
	enum quantity quantity = quantity_of(&profile->events[event]);
	if (profile->events[event].multiplexed >= 1)
		return false;
	if (quantity == INSTRUCTIONS)
		return divide_by(profile, CYCLES, per_cycle, ratio);
	return quantity == OTHER && (divide_by(profile, INSTRUCTIONS, per_instructions, ratio) ||
				     divide_by(profile, TIME, per_millisecond, ratio));
}
