/* event.h - the events that kprof can sample or count, with the names and syntax of perf.
 *
 * Parsing a name gives the event's attributes. Only the kernel knows if they work: see try_open.h.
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
	/* A prime, so that periodic work is not always sampled in the same phase. */
	KP_DEFAULT_FREQUENCY = 997,
};

#define KP_DEFAULT_EVENT "cpu-clock"

/* At most one member is nonzero. Both are zero if no rate was given. */
struct kp_rate {
	uint64_t frequency; /* samples per second, on a busy CPU */
	uint64_t period;    /* events per sample */
};

/* A hybrid CPU has a PMU for each kind of core, and each PMU encodes an event differently. */
struct kp_core_variant {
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

enum kp_topdown_role {
	KP_NOT_TOPDOWN,
	KP_TOPDOWN_SLOTS,
	KP_TOPDOWN_METRIC,
};

struct kp_event {
	char name[KP_EVENT_NAME_SIZE];
	struct perf_event_attr attr; /* only the type, config, modes and precision */
	enum kp_event_kind kind;
	bool max_precise;    /* attr.precise_ip is to be the highest that works */
	bool needs_guest;    /* the modifier G was given */
	struct kp_rate rate; /* if the name gives one */

	/* If there are no variants, attr is valid on every CPU. Otherwise the event exists only on
	 * the CPUs of its variants. */
	struct kp_core_variant variants[KP_MAX_CORE_KINDS];
	size_t variant_count;

	/* From the PMU's directory in sysfs. */
	double scale; /* converts a count to `unit`; 0 if there is no scale */
	char unit[KP_UNIT_SIZE];
	struct kp_cpuset cpumask; /* for an uncore event: one CPU of each package */
	bool free_running;        /* it always counts, so it is never multiplexed */

	/* Intel's topdown metrics are fractions of the event slots, which must lead their group. */
	enum kp_topdown_role topdown;
	uint32_t topdown_type; /* the PMU on which the event has that role */

	/* If errnum is set, the name is valid but this system lacks the event; attr cannot open. */
	struct kp_error unsupported;
};

#define KP_ALL_CPUS UINT32_MAX

/* Where an event counts. A ratio needs the same scope above and below; see event_scope.h. */
struct kp_event_scope {
	bool no_user_mode, no_kernel_mode;
	uint32_t first_cpu, cpu_count; /* of its core PMUs; the count may be 0 or KP_ALL_CPUS */
	uint32_t runs;                 /* equal for the events that the same merged runs sampled */
};

/* Parses one name, with its terms and modifiers. Fails only if the name is invalid. */
int kp_event_parse(struct kp_event *event, const char *name, struct kp_error *err);

/* Like kp_event_parse(), but reads the PMUs from the directory `devices` and not from sysfs. */
int kp_event_parse_at(struct kp_event *event, const char *devices, const char *name,
		      struct kp_error *err);

/* The arguments of -e. Each may be a comma-separated list. */
typedef KP_VEC(const char *) kp_event_lists;

/* Removes the first name from *list, in place, and returns it. Sets *list to NULL after the last
 * name. A comma between slashes separates terms, not names. */
char *kp_events_next(char **list);

/* Appends the events of a list such as "cycles:u,sched:sched_wak*" to an array of KP_MAX_EVENTS.
 * Events that are already in the array are skipped. */
int kp_events_add(struct kp_event *events, size_t *count, const char *list, struct kp_error *err);

/* Returns KP_EVENT_CALL or KP_EVENT_ALLOC for the name of a probe, and 0 for any other name. */
enum kp_event_kind kp_probe_kind_of(const char *name);

static inline bool kp_event_is_probe(const struct kp_event *event)
{
	return kp_event_traits[event->kind].is_probe;
}

/* False unless the name is call:MODULE:FUNCTION, with a function. */
bool kp_call_name_split(const char *name, struct kp_call_name *call);

/* What a name counts, and on which PMU. */
struct kp_bare_event {
	/* "cycles" for "cpu_core/cycles/u", and "inst_retired:any" for "skl::inst_retired.any:pp".
	 * Empty if terms change what is counted. */
	char name[KP_EVENT_NAME_SIZE];
	char pmu[KP_EVENT_NAME_SIZE]; /* empty if the name has none */
};

/* Also takes the names in perf's recordings, such as "cpu_core/cycles:Pu/". */
struct kp_bare_event kp_event_bare(const char *name);

/* True if the event counts nanoseconds of CPU time. */
bool kp_event_is_clock(const struct kp_event *event);
bool kp_attr_is_clock(const struct perf_event_attr *attr);

/* False for software events and tracepoints, which use no PMU and are never multiplexed. */
bool kp_event_needs_counter(const struct kp_event *event);

/* True for the generic hardware events and the raw events, which all use the core PMU. */
bool kp_event_is_core(const struct kp_event *event);

/* True for uncore events, such as energy, which belong to a package and not to a task. */
static inline bool kp_event_is_uncore(const struct kp_event *event)
{
	return kp_cpuset_next(&event->cpumask, 0) < KP_MAX_CPUS;
}

/* Sets the type and config in *attr for one CPU. False if that CPU does not have the event. */
bool kp_event_config_for_cpu(const struct kp_event *event, uint32_t cpu,
			     struct perf_event_attr *attr);

static inline bool kp_attr_is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* The role of an event that has the type and config in *attr. */
static inline enum kp_topdown_role kp_event_topdown_role(const struct kp_event *event,
							 const struct perf_event_attr *attr)
{
	return attr->type == event->topdown_type ? event->topdown : KP_NOT_TOPDOWN;
}

/* Turns the attributes of a topdown metric into those of its leader, which never samples. */
struct perf_event_attr kp_topdown_leader(struct perf_event_attr metric);

/* Sets the role that the event has on the PMU of this type, which must have an event slots. */
void kp_event_find_topdown_role(struct kp_event *event, uint32_t type);

struct kp_event_scope kp_event_scope(const struct kp_event *event);

/* Returns the first that applies: period 1 for a probe, the rate in the event's name, `asked`,
 * period 1 for a tracepoint, the default frequency. The functions below call this themselves. */
struct kp_rate kp_event_rate(const struct kp_event *event, struct kp_rate asked);

/* Fails if the rate is so high that any kernel would silently lower it. */
int kp_event_check_rate(const struct kp_event *event, struct kp_rate asked, struct kp_error *err);

/* Applies kernel.perf_event_max_sample_rate, which the kernel lowers when samples take too long.
 * The default frequency is lowered to fit. A frequency that the user gave fails instead. */
int kp_event_fit_rate(struct kp_event *event, struct kp_rate asked, struct kp_error *err);

/* The events per sample, or 0 if the kernel will vary the period to keep a frequency. */
uint64_t kp_event_period(const struct kp_event *event, struct kp_rate asked);

#endif
