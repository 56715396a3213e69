/* pmu.h - the kernel's PMUs (its sources of events), as sysfs describes them.
 *
 * Each PMU is a directory. `type` holds its number, format/ maps each term to bits of the three
 * config words, and events/ has named lists of terms. A core PMU is either named "cpu" or has a
 * file `cpus`, which lists the CPUs that it serves. Any other PMU may have a file `cpumask`.
 */
#ifndef KP_CAPTURE_EVENTS_PMU_H
#define KP_CAPTURE_EVENTS_PMU_H

#include <limits.h>

#include "capture/events/event.h"
#include "capture/events/known_events.h"

#define KP_PMU_DEVICES "/sys/bus/event_source/devices"

struct kp_pmu {
	const char *devices; /* the caller's string */
	char name[NAME_MAX + 1];
	uint32_t type;
	bool in_core;
	bool has_slots;           /* it has Intel's topdown metrics */
	struct kp_cpuset cpus;    /* empty if there is no such file */
	struct kp_cpuset cpumask; /* of an uncore PMU: the CPUs on which to open its events */
};

typedef KP_VEC(struct kp_pmu) kp_pmu_set;

/* Fills an empty set, sorted by name. False if memory ran out. */
bool kp_pmus_read(const char *devices, kp_pmu_set *pmus);

/* Returns NULL if no PMU has the name. */
const struct kp_pmu *kp_pmus_find(const kp_pmu_set *pmus, const char *name);

/* True for the names that Linux gives to core PMUs, for a machine whose sysfs cannot be read. */
bool kp_is_core_pmu_name(const char *name);

/* The number of core PMUs: 0 without hardware counters, and more than 1 on a hybrid CPU. */
size_t kp_pmus_core_kinds(const kp_pmu_set *pmus);

/* Returns the terms that define a named event, for the caller to free; or NULL. */
char *kp_pmu_definition(const struct kp_pmu *pmu, const char *event);

/* Copies the scale and the unit of the PMU's event `name` to *event. */
void kp_pmu_read_unit(const struct kp_pmu *pmu, const char *name, struct kp_event *event);

/* Stores a value in the config bits of a term. */
int kp_pmu_set_term(const struct kp_pmu *pmu, const char *term, uint64_t value,
		    struct perf_event_attr *attr, struct kp_error *err);

/* Adds the named events of every PMU, as "pmu/event/". */
void kp_pmu_list(const char *devices, struct kp_known_events *known);

#endif
