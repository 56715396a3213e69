/* cgroups.h - the cgroup of a sample, in the unified (version 2) hierarchy.
 *
 * A path is written as /proc/PID/cgroup writes it: "/system.slice/cron.service".
 */
#ifndef KP_SPACE_PROCESS_CGROUPS_H
#define KP_SPACE_PROCESS_CGROUPS_H

#include <sys/types.h>

#include "space/model/catalog.h"

struct kp_cgroups;

/* `chosen` is the cgroup that the user asked for, from the root of the hierarchy or as a
 * directory; or NULL. Fails if there is no such cgroup. */
struct kp_cgroups *kp_cgroups_create(const char *chosen, struct kp_catalog *catalog,
				     struct kp_error *err);

/* For a recording, whose cgroups are only those that its records tell of. NULL if memory ran out.
 */
struct kp_cgroups *kp_cgroups_create_recorded(struct kp_catalog *catalog);
bool kp_cgroups_learn(struct kp_cgroups *cgroups, uint64_t id, const char *path);

void kp_cgroups_destroy(struct kp_cgroups *cgroups); /* accepts NULL */

/* Returns a descriptor of the chosen cgroup's directory, or -1 with errno set. */
int kp_cgroups_open_target(const struct kp_cgroups *cgroups);

/* False if the ids in samples belong to another hierarchy, as on some hybrid systems. */
bool kp_cgroups_ids_are_usable(const struct kp_cgroups *cgroups);

/* Each returns an index in the catalog, or KP_NONE if the cgroup cannot be found out. */
uint32_t kp_cgroups_of_thread(struct kp_cgroups *cgroups, pid_t tid);
uint32_t kp_cgroups_of_id(struct kp_cgroups *cgroups, uint64_t id, pid_t member_tid);

/* True if it is the chosen cgroup or lies below it, or if none was chosen. */
bool kp_cgroups_in_target(const struct kp_cgroups *cgroups, uint32_t cgroup);

/* For a new catalog. False if memory ran out. */
bool kp_cgroups_forget(struct kp_cgroups *cgroups);

#endif
