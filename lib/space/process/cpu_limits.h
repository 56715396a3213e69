/* cpu_limits.h - follow how far limits on CPU time throttle some cgroups, from their cpu.stat. */
#ifndef KP_SPACE_PROCESS_CPU_LIMITS_H
#define KP_SPACE_PROCESS_CPU_LIMITS_H

#include "space/model/catalog.h"

/* The hierarchy that has the cpu controller. */
struct kp_cpu_hierarchy {
	const char *mount; /* borrowed */
	bool is_version_1;
};

struct kp_cpu_limit {
	struct kp_cpu_hierarchy hierarchy;
	uint32_t entry; /* a cgroup in the catalog that is under this limit */
	struct kp_throttling start, latest;
};

/* Starts zeroed. */
struct kp_cpu_limits {
	KP_VEC(struct kp_cpu_limit) list;
};

void kp_cpu_limits_deinit(struct kp_cpu_limits *limits);

/* Follows every limit on `path` and on its ancestors, for a cgroup in the catalog. False if memory
 * ran out. */
bool kp_cpu_limits_add(struct kp_cpu_limits *limits, struct kp_cpu_hierarchy hierarchy,
		       const char *path, struct kp_catalog *catalog, uint32_t entry);

/* Rereads the counters. A cgroup that has been removed keeps its last reading. */
void kp_cpu_limits_read(struct kp_cpu_limits *limits);

/* Gives each cgroup in the catalog the limit that has throttled it longest since the last call. */
void kp_cpu_limits_collect(struct kp_cpu_limits *limits, struct kp_catalog *catalog);

#endif
