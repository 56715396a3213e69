/* event.h - the things that can be sampled, by the names that perf gives them.
 *
 * Parsing a name says which event it is. Only the kernel can say whether it works: see trial.h.
 */
#ifndef KP_CAPTURE_EVENTS_EVENT_H
#define KP_CAPTURE_EVENTS_EVENT_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/containers/vec.h"
#include "base/cpuset.h"
#include "base/error.h"

enum {
	KP_MAX_EVENTS = 32,
	KP_EVENT_NAME_SIZE = 256,
	KP_UNIT_SIZE = 24,
	KP_MAX_CORE_KINDS = 4,
	KP_MAX_PRECISE_IP = 3, /* the highest precise_ip, written ppp */
	/* A prime, so that work on a round period is not always caught in the same phase. */
	KP_DEFAULT_FREQUENCY = 997,
};

#define KP_DEFAULT_EVENT "cpu-clock"

/* At most one of the two is nonzero. Neither is, if the rate was left open. */
struct kp_rate {
	uint64_t frequency; /* hits a second, on a busy CPU */
	uint64_t period;    /* events for each hit */
};

/* A hybrid CPU has a PMU for each kind of core, and each knows an event by other numbers. */
struct kp_variant {
	uint32_t type;
	uint64_t config[3];
	struct kp_cpuset cpus;
};

/* What an event measures. These numbers are saved in profiles, so a new kind goes last. */
enum kp_event_kind {
	KP_EVENT_COUNTER,  /* a hardware or software counter, or a tracepoint */
	KP_EVENT_CPU_TIME, /* cpu-clock and task-clock */
	KP_EVENT_OFF_CPU,  /* the time that threads were blocked */
	KP_EVENT_CALL,     /* call:MODULE:FUNCTION */
	KP_EVENT_ALLOC,
	KP_EVENT_KIND_COUNT,
};

struct kp_event_traits {
	enum {
		KP_WEIGHT_EVENTS,
		KP_WEIGHT_NANOSECONDS
	} unit;        /* of the weight of a sample */
	bool is_probe; /* its samples come from uprobes, through a BPF output event */
};

extern const struct kp_event_traits kp_event_traits[KP_EVENT_KIND_COUNT];

struct kp_call_name {
	char module[KP_EVENT_NAME_SIZE];
	const char *function; /* within the event's name */
};

struct kp_event {
	char name[KP_EVENT_NAME_SIZE];
	struct perf_event_attr attr; /* which event, in which modes and how precisely */
	enum kp_event_kind kind;
	bool most_precise;   /* attr.precise_ip is to be the highest that works */
	struct kp_rate rate; /* if the name gives one */

	/* With none, attr is right for every CPU. Otherwise only these CPUs have the event. */
	struct kp_variant variants[KP_MAX_CORE_KINDS];
	size_t variant_count;

	/* What its PMU says of it. */
	double scale; /* a count times this is in the unit; 0 if it has none */
	char unit[KP_UNIT_SIZE];
	struct kp_cpuset cpumask; /* if it belongs to a package and not to a task: a CPU of each */
	bool free_running;        /* it is always counting, so it never waits for a counter */

	/* If its errnum is set, the name is good but means nothing here, and attr cannot open. */
	struct kp_error unsupported;
};

/* Where an event is counted. Two counts make a ratio only if this is the same for both. */
struct kp_event_scope {
	bool no_user_mode, no_kernel_mode;
	uint32_t first_cpu, cpu_count; /* of a hybrid CPU's kinds of core; both 0 otherwise */
};

/* Takes one name, with its terms and modifiers. Fails only if the name is at fault. */
int kp_event_parse(struct kp_event *event, const char *name, struct kp_error *err);

/* The same, with the kernel's PMUs described in `devices`, in place of sysfs. */
int kp_event_parse_at(struct kp_event *event, const char *devices, const char *name,
		      struct kp_error *err);

/* As they were given to -e, each perhaps a list. */
typedef KP_VEC(const char *) kp_event_lists;

/* Cuts the next name off a list, and sets *list to NULL after the last. A comma between slashes
 * separates terms instead. */
char *kp_events_next(char **list);

/* Appends the events of a list such as "cycles:u,sched:sched_wak*" to an array that has room for
 * KP_MAX_EVENTS, leaving out those that it has already. */
int kp_events_add(struct kp_event *events, size_t *count, const char *list, struct kp_error *err);

/* Returns KP_EVENT_CALL or KP_EVENT_ALLOC for the name of a probe, and 0 for any other name. */
enum kp_event_kind kp_probe_kind_of(const char *name);

static inline bool kp_event_is_probe(const struct kp_event *event)
{
	return kp_event_traits[event->kind].is_probe;
}

/* False unless the name is call:MODULE:FUNCTION, with a function. */
bool kp_call_name_split(const char *name, struct kp_call_name *call);

/* Reduces a name to what it counts: "cpu_core/cycles/u" to "cycles", and "skl::inst_retired.any:pp"
 * to "inst_retired:any". A name with terms that change what is counted gives "". */
void kp_event_bare_name(const char *name, char bare[KP_EVENT_NAME_SIZE]);

/* True if what the event counts is nanoseconds of CPU time. */
bool kp_event_is_clock(const struct kp_event *event);
bool kp_attr_is_clock(const struct perf_event_attr *attr);

/* False for the events that the kernel counts by itself, which never have to share a counter. */
bool kp_event_needs_counter(const struct kp_event *event);

/* True for the generic hardware events and the raw events, which all use the core PMU. */
bool kp_event_is_core(const struct kp_event *event);

/* True for the events that cannot be told apart by task, such as energy. */
static inline bool kp_event_is_of_machine(const struct kp_event *event)
{
	return kp_cpuset_next(&event->cpumask, 0) < KP_MAX_CPUS;
}

/* Gives *attr the numbers by which this CPU knows the event. False if it does not have it. */
bool kp_event_adapt(const struct kp_event *event, uint32_t cpu, struct perf_event_attr *attr);

struct kp_event_scope kp_event_scope(const struct kp_event *event);

/* Every hit of a probe; else the event's own rate; else the one asked for; else every hit of a
 * tracepoint, and the default frequency for any other event. The functions after this apply it
 * themselves. */
struct kp_rate kp_event_rate(const struct kp_event *event, struct kp_rate asked);

/* Fails if any kernel would quietly use another rate. */
int kp_event_check_rate(const struct kp_event *event, struct kp_rate asked, struct kp_error *err);

/* This kernel has a highest frequency, which it lowers by itself when samples take long. The
 * default gives way to that; a frequency that was asked for fails. */
int kp_event_fit_rate(struct kp_event *event, struct kp_rate asked, struct kp_error *err);

/* The events for each hit, or 0 if the kernel will vary that to hold a frequency. */
uint64_t kp_event_period(const struct kp_event *event, struct kp_rate asked);

#endif
