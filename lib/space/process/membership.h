/* membership.h - read the cgroups and the container that a running thread belongs to. */
#ifndef KP_SPACE_PROCESS_MEMBERSHIP_H
#define KP_SPACE_PROCESS_MEMBERSHIP_H

#include <sys/types.h>

#include "base/file.h"
#include "space/model/container_id.h"

/* Paths are as in /proc/PID/cgroup, and are empty if the thread has no such hierarchy. */
struct kp_membership {
	struct kp_path unified;
	struct kp_path cpu; /* in the version 1 hierarchy that has the cpu controller */
};

/* False if the thread has exited. */
bool kp_membership_read(pid_t tid, struct kp_membership *membership);

/* Parses the text of /proc/PID/cgroup, and overwrites it. */
void kp_membership_parse(char *text, struct kp_membership *membership);

/* Finds the one running container whose id starts with `prefix`. Sets *id to its whole id, and
 * *cgroup to its path in the unified hierarchy, or to "" if it has none. */
int kp_container_find(const char *prefix, struct kp_container_id *id, struct kp_path *cgroup,
		      struct kp_error *err);

/* Reads the host name that a thread of the container sees. False if the thread has exited or left,
 * or if the name cannot be read. */
bool kp_container_read_host(const char *id, pid_t tid, char name[HOST_NAME_MAX + 1]);

#endif
