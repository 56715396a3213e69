#include "space/files/container_roots.h"

#include <sys/stat.h>

#include "base/file.h"
#include "capture/sys/procfs.h"

void kp_roots_deinit(struct kp_roots *roots)
{
	while (roots->count)
		kp_close(&roots->known[--roots->count].root.fd);
}

const struct kp_root *kp_roots_find(struct kp_roots *roots, pid_t tid)
{
	static const struct kp_root unreachable_root = { -1 };
	KP_AUTO_CLOSE int fd = kp_proc_open_root(tid);
	struct stat root;
	struct stat own;
	if (fd < 0 || fstat(fd, &root) || stat("/", &own) ||
	    (root.st_dev == own.st_dev && root.st_ino == own.st_ino))
		return NULL;

	struct kp_known_root *known = roots->known;
	for (; known < roots->known + roots->count; known++) {
		if (known->device == root.st_dev && known->inode == root.st_ino)
			return &known->root;
	}
	if (roots->count == KP_MAX_ROOTS)
		return &unreachable_root;
	int kept = kp_keep_fd_if_spare(kp_take_fd(&fd));
	*known = (struct kp_known_root){ { kept }, root.st_dev, root.st_ino };
	roots->count++;
	return &known->root;
}
