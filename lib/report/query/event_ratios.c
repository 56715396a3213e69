#include "report/query/event_ratios.h"

#include "base/clock.h"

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
	char name[KP_EVENT_NAME_SIZE];
	kp_event_bare_name(event->name, name);
	return event->kind == KP_EVENT_CPU_TIME ? TIME : quantity_named(name);
}

static bool same_scope(const struct kp_event_scope *a, const struct kp_event_scope *b,
		       uint32_t all_cpus)
{
	bool both_everywhere = (!a->cpu_count || a->cpu_count >= all_cpus) &&
			       (!b->cpu_count || b->cpu_count >= all_cpus);
	return a->no_user_mode == b->no_user_mode && a->no_kernel_mode == b->no_kernel_mode &&
	       (both_everywhere || (a->first_cpu == b->first_cpu && a->cpu_count == b->cpu_count));
}

static bool divide_by(const struct kp_profile *profile, enum quantity base, struct kp_ratio wanted,
		      struct kp_ratio *ratio)
{
	const struct kp_event_scope *scope = &profile->events[wanted.event].scope;
	for (wanted.base = 0; wanted.base < profile->event_count; wanted.base++) {
		const struct kp_profile_event *other = &profile->events[wanted.base];
		if (quantity_of(other) == base &&
		    same_scope(scope, &other->scope, profile->run.cpu_count)) {
			*ratio = wanted;
			return true;
		}
	}
	return false;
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
