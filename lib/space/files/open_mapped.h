/* open_mapped.h - take hold of the very file that a process has mapped.
 *
 * By the time kprof looks, the path may be gone, may name a newer file, or may mean something else
 * in kprof's mount namespace. So every way to the file is tried, and whatever is found must pass
 * the identity check: the build id if the kernel gave one, else the device and inode.
 */
#ifndef KP_SPACE_FILES_OPEN_MAPPED_H
#define KP_SPACE_FILES_OPEN_MAPPED_H

#include <sys/types.h>

#include "capture/sys/record.h"

#define KP_VDSO "[vdso]"

struct kp_open_file {
	int fd; /* -1 if nothing is held */
	struct kp_build_id build_id;
	uint64_t size, modified;
	uint64_t changed; /* the inode's ctime */
	bool copied;      /* fd is a copy in memory, of the file as these fields describe it */
};

/* As the time of a sighting: the file is meant to have been written since. */
#define KP_STILL_GROWING UINT64_MAX

/* Where a file was seen. */
struct kp_mapping_ref {
	pid_t tid;
	uint64_t start, end; /* of the mapping */
	const char *path;    /* without " (deleted)" */
	const struct kp_file_id *id;
	uint64_t time; /* of the mapping, on CLOCK_REALTIME */
};

/* Generations are left out, since only some sources give one. */
static inline bool kp_file_ids_agree(const struct kp_file_id *a, const struct kp_file_id *b)
{
	return kp_build_id_equal(&a->build_id, &b->build_id) && a->device == b->device &&
	       a->inode == b->inode;
}

/* Fails, saying why, if the file cannot be reached or what is there now is another file. */
int kp_open_mapped(const struct kp_mapping_ref *sighting, struct kp_open_file *held,
		   struct kp_error *err);

/* The same, by the plain path alone. */
bool kp_open_mapped_by_path(const struct kp_mapping_ref *sighting, struct kp_open_file *held);

/* Takes over the descriptor of a file that is known to be the right one. */
bool kp_open_file_adopt(int *fd, struct kp_open_file *held);

/* False if the file has been written over since it was taken hold of. */
bool kp_open_file_is_intact(const struct kp_open_file *held);

/* Replaces the file with a copy in memory, which nobody can write over. */
bool kp_open_file_copy(struct kp_open_file *held);

/* Holds a copy of kprof's own vDSO, which is that of every process with its word size. */
int kp_open_vdso(struct kp_open_file *held, struct kp_error *err);

#endif
