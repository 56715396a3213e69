/* cgroups.h - find the cgroup of a sample, with its container and its limit on CPU time.
 *
 * Paths are as in /proc/PID/cgroup, for the unified (version 2) hierarchy:
 * "/system.slice/cron.service". A version 1 cpu hierarchy may give the container and the limit.
 */
#ifndef KP_SPACE_PROCESS_CGROUPS_H
#define KP_SPACE_PROCESS_CGROUPS_H

#include <sys/types.h>

#include "space/model/catalog.h"
#include "space/model/target.h"

struct kp_cgroups;

/* The target's cgroup may be a path in the hierarchy, or a directory. Fails if the target has a
 * cgroup or a container that does not exist. */
struct kp_cgroups *kp_cgroups_create(const struct kp_target *target, struct kp_catalog *catalog,
				     struct kp_error *err);

/* For a recording, whose cgroups come only from kp_cgroups_learn(). NULL if memory ran out. */
struct kp_cgroups *kp_cgroups_create_recorded(struct kp_catalog *catalog);
bool kp_cgroups_learn(struct kp_cgroups *cgroups, uint64_t id, const char *path);

void kp_cgroups_destroy(struct kp_cgroups *cgroups); /* accepts NULL */

/* Returns a descriptor of the target cgroup's directory, or -1 with errno set. */
int kp_cgroups_open_target(const struct kp_cgroups *cgroups);

/* False if the ids in samples belong to another hierarchy, as on some hybrid systems. */
bool kp_cgroups_ids_are_usable(const struct kp_cgroups *cgroups);

/* True if the cpu controller is in a version 1 hierarchy, of which a cgroup's id says nothing. */
bool kp_cgroups_have_version_1(const struct kp_cgroups *cgroups);

/* Each returns an index in the catalog, or KP_NONE if the cgroup is unknown. */
uint32_t kp_cgroups_of_thread(struct kp_cgroups *cgroups, pid_t tid);
uint32_t kp_cgroups_of_id(struct kp_cgroups *cgroups, uint64_t id, pid_t tid);

/* True if a cgroup is the target cgroup or a descendant, or if the target has no cgroup. */
bool kp_cgroups_in_target(const struct kp_cgroups *cgroups, uint32_t cgroup);

/* Notes a hit of a thread in a cgroup, so that the cgroup's host name can be read from it. */
void kp_cgroups_note_hit(struct kp_cgroups *cgroups, uint32_t cgroup, pid_t tid);

/* Reads what may be gone by the end of the run. Call it a few times a second. */
void kp_cgroups_refresh(struct kp_cgroups *cgroups);

/* Stores the throttling since the last call, and the host names, in the catalog. */
void kp_cgroups_collect(struct kp_cgroups *cgroups);

/* Call this when the catalog is emptied. False if memory ran out. */
bool kp_cgroups_forget(struct kp_cgroups *cgroups);

#endif
