/* target.h - the processes that the user asked to profile.
 *
 * A command or a pid includes the descendants that it starts during the run; with `children`,
 * a pid includes those that are already running too. A name includes each
 * process while it runs a program of that name. The target is the union of these, or the whole
 * system if there are none. A cgroup or a container then restricts it.
 */
#ifndef KP_SPACE_MODEL_TARGET_H
#define KP_SPACE_MODEL_TARGET_H

#include "capture/sys/procfs.h"
#include "space/model/container_id.h"

/* How a target was mainly specified. These numbers are saved, so a new type goes last. */
enum kp_target_type {
	KP_TARGET_UNKNOWN, /* a recording, or merged runs with different targets */
	KP_TARGET_SYSTEM,
	KP_TARGET_COMMAND,
	KP_TARGET_PIDS,
	KP_TARGET_NAMES,
	KP_TARGET_CGROUP,
	KP_TARGET_THREADS,
	KP_TARGET_TYPE_COUNT,
};

/* A zeroed target is the whole system. */
struct kp_target {
	pid_t command; /* in the target from its exec on; 0 for none */
	kp_pids pids;
	bool children;
	KP_VEC(const char *) names; /* globs */
	const char *cgroup;         /* as the user gave it, or NULL */
	struct kp_container_id container;
};

void kp_target_deinit(struct kp_target *target);
enum kp_target_type kp_target_type(const struct kp_target *target);

/* True if the target has a command, pids or names. */
bool kp_target_is_selective(const struct kp_target *target);
bool kp_target_is_whole_system(const struct kp_target *target);

/* True if a cgroup or a container restricts the target. */
static inline bool kp_target_has_cgroup(const struct kp_target *target)
{
	return target->cgroup || *target->container.text;
}

/* False if the target is only a command or pids, which need no scan of /proc to be found. */
static inline bool kp_target_needs_scan(const struct kp_target *target)
{
	return target->names.count || target->children || !kp_target_is_selective(target);
}

bool kp_target_has_pid(const struct kp_target *target, pid_t pid);
bool kp_target_has_name(const struct kp_target *target, const char *name);

/* True if a running process descends from one of the pids. kprof and its children never do. */
bool kp_target_has_ancestor_of(const struct kp_target *target, pid_t pid);

/* True if a running process is in the target because of --children. */
static inline bool kp_target_has_child(const struct kp_target *target, pid_t pid)
{
	return target->children && kp_target_has_ancestor_of(target, pid);
}

/* Fails unless every pid is that of a live process. */
int kp_target_check(const struct kp_target *target, struct kp_error *err);

#endif
