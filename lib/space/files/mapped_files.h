/* mapped_files.h - the files that processes have mapped, and the modules that they become.
 *
 * A file is a path with an identity, as the kernel announced it; it lives while some mapping
 * refers to it. At its first hit it becomes a module, and is then held open to the end. The kernel
 * may announce one file in two ways, by build id and by inode, and both lead to one module.
 */
#ifndef KP_SPACE_FILES_MAPPED_FILES_H
#define KP_SPACE_FILES_MAPPED_FILES_H

#include "space/files/recorded_files.h"
#include "space/model/catalog.h"

struct kp_mapped_files;
struct kp_mapped_file;

struct kp_mapping {
	uint64_t start, end, offset;
	struct kp_mapped_file *file; /* NULL for code that is in no file */
};

struct kp_mapped_files *
kp_mapped_files_create(struct kp_catalog *catalog); /* NULL if memory ran out */
void kp_mapped_files_destroy(
	struct kp_mapped_files *files); /* accepts NULL; drop every mapping first */

/* Says, before any mapping, that they are those of a recording. The archive is borrowed. */
void kp_mapped_files_use_recording(struct kp_mapped_files *files,
				   const struct kp_recorded_files *archive);
bool kp_mapped_files_are_live(const struct kp_mapped_files *files);

/* Turns what the kernel announced at `time` into a mapping that holds one reference to its file.
 * False if memory ran out. */
bool kp_mapped_files_resolve(struct kp_mapped_files *files, const struct kp_mmap_event *mapped,
			     uint64_t time, struct kp_mapping *mapping);

/* Both accept NULL. */
void kp_mapped_file_retain(struct kp_mapped_file *file);
void kp_mapped_file_release(struct kp_mapped_file *file);

const char *kp_mapped_file_path(const struct kp_mapped_file *file);

/* Opens a mapped file that its process is still writing. Returns a descriptor, or -1. */
int kp_mapped_files_open_growing(const struct kp_mapping *mapping, pid_t tid);

/* True if the mapping is of an anonymous file that is not ELF. Some runtimes put the code that they
 * generate in one, to have it at two addresses. */
bool kp_mapped_files_is_generated(const struct kp_mapping *mapping, pid_t tid);

/* Opens the file before any hit needs it, in case it is deleted first; if descriptors allow. */
void kp_mapped_files_open_early(const struct kp_mapping *mapping, pid_t tid);

/* The module of a hit in a file. KP_NONE if memory ran out. */
uint32_t kp_mapped_files_module(const struct kp_mapping *mapping, pid_t pid, pid_t tid);

/* For a new catalog: has a file that is still mapped keep what its module holds. Accepts NULL. */
void kp_mapped_file_forget_module(struct kp_mapped_file *file);

/* Then this closes the files of all modules. False if memory ran out. */
bool kp_mapped_files_forget_modules(struct kp_mapped_files *files);

/* The descriptor to read a module's names from, which stays with `files`. Otherwise -1, and the
 * module's entry in the catalog says why. */
int kp_mapped_files_descriptor(struct kp_mapped_files *files, uint32_t module);

/* The root that it was mapped in, which stays with `files`; NULL if that is kprof's own. */
const struct kp_root *kp_mapped_files_root(const struct kp_mapped_files *files, uint32_t module);

#endif
