/* container_id.h - find a container's id in the path of its cgroup.
 *
 * Docker, containerd, CRI-O and Podman all name the cgroup after an id of 64 hexadecimal digits.
 */
#ifndef KP_SPACE_MODEL_CONTAINER_ID_H
#define KP_SPACE_MODEL_CONTAINER_ID_H

#include <stdbool.h>

#include "base/error.h"

enum {
	KP_CONTAINER_ID_LENGTH = 64,
	KP_SHORT_CONTAINER_ID_LENGTH = 12, /* as docker ps shows it */
};

/* An id, or the start of an id; empty for none. */
struct kp_container_id {
	char text[KP_CONTAINER_ID_LENGTH + 1];
};

/* Returns where the first id in a cgroup's path starts, or NULL. Containers can be nested, so a
 * path may have several ids. */
const char *kp_find_container_id(const char *path);

/* The id of the innermost container in a path. */
struct kp_container_id kp_container_of_path(const char *path);

/* True if the path is that of a container whose id starts with `prefix`, or is below it. */
bool kp_path_is_in_container(const char *path, const char *prefix);

/* Parses the start of an id, as a user types it or as kubectl prints it. */
int kp_container_id_parse(const char *text, struct kp_container_id *prefix, struct kp_error *err);

#endif
