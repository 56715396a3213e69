/* container_roots.h - the root directories of containers and chroots, held open beyond their
 * processes. */
#ifndef KP_SPACE_FILES_CONTAINER_ROOTS_H
#define KP_SPACE_FILES_CONTAINER_ROOTS_H

#include <sys/types.h>

#include "code/debuginfo/debugfile.h"

enum {
	KP_MAX_ROOTS = 512
};

/* A zeroed set is empty. */
struct kp_roots {
	struct kp_known_root {
		struct kp_root root;
		dev_t device;
		ino_t inode;
	} known[KP_MAX_ROOTS];
	size_t count;
};

void kp_roots_deinit(struct kp_roots *roots);

/* The root of a thread, which stays with the set. NULL if it is kprof's own, or the thread has
 * ended. */
const struct kp_root *kp_root_of(struct kp_roots *roots, pid_t tid);

#endif
