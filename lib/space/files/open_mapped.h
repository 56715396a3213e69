/* open_mapped.h - open the same file that a process has mapped, and detect later changes to it.
 *
 * By the time kprof looks, the path may be gone, may name a newer file, or may mean something else
 * in kprof's mount namespace. So several routes to the file are tried, and the result must pass an
 * identity check: the build id if the kernel gave one, otherwise the device and inode. Since
 * another file can have the same build id, a file that has changed since it was mapped needs the
 * inode too.
 */
#ifndef KP_SPACE_FILES_OPEN_MAPPED_H
#define KP_SPACE_FILES_OPEN_MAPPED_H

#include "capture/sys/record.h"
#include "code/debuginfo/debugfile.h"

/* A file that passed the identity check, and its state at that time. The check does not load the
 * ELF headers, and the file may turn out not to be ELF. */
struct kp_open_file {
	struct kp_elf *elf;         /* owned; NULL if no file is open */
	const struct kp_root *root; /* the container or chroot that it was mapped in, or NULL */
	struct kp_build_id build_id;
	struct kp_fingerprint fingerprint; /* see kp_open_file_fingerprint() */
	uint64_t device, inode, size, mtime, ctime;
	bool overwritten;
	bool copied; /* `elf` is a copy in memory; the members above describe the original */
};

/* A `time` for a file that the process is expected to write after mapping it. */
#define KP_STILL_GROWING UINT64_MAX

/* One mapping of the wanted file in one process. */
struct kp_mapping_ref {
	pid_t tid;
	uint64_t start, end;
	const char *path; /* without " (deleted)" */
	const struct kp_file_id *id;
	uint64_t time; /* when it was mapped, on CLOCK_REALTIME */
};

/* The length of a mapping's path without the " (deleted)" that the kernel may append. */
size_t kp_mapped_path_length(const char *path);

/* True for the names that the kernel gives to memory that is in no file, the vDSO included. */
bool kp_mapped_path_is_anonymous(const char *path);

/* True for executable memory that is anonymous, shared or a memfd. Runtimes share a file to map
 * their code at two addresses, while a loader maps code privately. */
bool kp_may_hold_generated_code(const struct kp_mmap_event *mapped);

/* Fails if the file cannot be reached, or has been replaced. */
int kp_open_mapped(const struct kp_mapping_ref *ref, struct kp_open_file *file,
		   struct kp_error *err);

/* Tries only the plain path, and does not use /proc/PID. */
bool kp_open_mapped_by_path(const struct kp_mapping_ref *ref, struct kp_open_file *file);

/* Retains `elf`, whose identity the caller has checked. False if `elf` is NULL or fstat() fails. */
bool kp_open_file_init(struct kp_open_file *file, struct kp_elf *elf);

/* False if the file has been overwritten since it was opened. */
bool kp_open_file_is_intact(struct kp_open_file *file);

/* True if the mapping's path still leads to the open file, and that has not changed. */
bool kp_open_file_is_at(const struct kp_open_file *file, const struct kp_mapping_ref *ref);

/* Reads the fingerprint at the first call, when the file must be intact. */
struct kp_fingerprint kp_open_file_fingerprint(struct kp_open_file *file);

/* True if two intact files with one build id are the same file, or copies. */
bool kp_open_files_are_copies(struct kp_open_file *a, struct kp_open_file *b);

/* Replaces the file with a copy in memory, which nobody can overwrite. */
bool kp_open_file_copy(struct kp_open_file *file);

/* Copies an ELF file that is a part of `file` into memory. The copy has the inode and the times of
 * `file`. */
bool kp_open_file_copy_part(struct kp_open_file *file, struct kp_range part,
			    struct kp_open_file *copy);

#endif
