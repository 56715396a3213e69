#include "space/files/container_roots.h"

#include <sys/stat.h>

#include "base/file.h"
#include "capture/sys/procfs.h"

void kp_roots_deinit(struct kp_roots *roots)
{
	while (roots->count)
		kp_close(&roots->known[--roots->count].root.fd);
}

const struct kp_root *kp_root_of(struct kp_roots *roots, pid_t tid)
{
	static const struct kp_root out_of_reach = { -1 };
	KP_AUTO_CLOSE int fd = kp_proc_open_root(tid);
	struct stat its;
	struct stat own;
	if (fd < 0 || fstat(fd, &its) || stat("/", &own) ||
	    (its.st_dev == own.st_dev && its.st_ino == own.st_ino))
		return NULL;

	struct kp_known_root *known = roots->known;
	for (; known < roots->known + roots->count; known++) {
		if (known->device == its.st_dev && known->inode == its.st_ino)
			return &known->root;
	}
	if (roots->count == KP_MAX_ROOTS)
		return &out_of_reach;
	*known = (struct kp_known_root){ { kp_keep_fd_if_spare(kp_take_fd(&fd)) },
					 its.st_dev,
					 its.st_ino };
	roots->count++;
	return &known->root;
}
