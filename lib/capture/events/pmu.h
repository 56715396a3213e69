/* pmu.h - the kernel's sources of events, or PMUs, as sysfs describes them.
 *
 * Each is a directory. `type` is its number; format/ says which bits of an event's three config
 * words each term sets; events/ gives names to lists of terms. A PMU that is part of the CPU's
 * cores is named "cpu", or else has `cpus`, a list of those that it serves.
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
	struct kp_cpuset cpus;    /* empty if it does not say */
	struct kp_cpuset cpumask; /* outside the cores: the CPUs on which its events are opened */
};

typedef KP_VEC(struct kp_pmu) kp_pmu_set;

/* Fills an empty set, in the order of their names. False if memory ran out. */
bool kp_pmus_read(const char *devices, kp_pmu_set *pmus);

/* NULL if there is none of that name. */
const struct kp_pmu *kp_pmus_find(const kp_pmu_set *pmus, const char *name);

/* 0 on a machine without hardware counters, and more than 1 on a hybrid CPU. */
size_t kp_pmus_core_kinds(const kp_pmu_set *pmus);

/* The terms behind one of its named events, for the caller to free; or NULL. */
char *kp_pmu_definition(const struct kp_pmu *pmu, const char *event);

/* Gives an event the scale and the unit of one of its named events. */
void kp_pmu_read_unit(const struct kp_pmu *pmu, const char *name, struct kp_event *event);

/* Puts a value in the bits that a term stands for. */
int kp_pmu_set_term(const struct kp_pmu *pmu, const char *term, uint64_t value,
		    struct perf_event_attr *attr, struct kp_error *err);

/* Adds the named events of every PMU, as "pmu/event/". */
void kp_pmu_list(const char *devices, struct kp_known_events *glossary);

#endif
