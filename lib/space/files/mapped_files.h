/* mapped_files.h - the files that processes have mapped, and the modules that they become.
 *
 * A mapped file is a path and an identity, as an MMAP2 record gave them. It lives while any mapping
 * refers to it. At its first hit it gets a module: one build at one path. The kernel may identify a
 * file by build id or by inode, and both lead to the same module. A module keeps its file open for
 * symbolization, even after its processes have exited.
 *
 * open_mapped.h opens the files of live processes, and recorded_files.h the files of a recording.
 * classify.h finds the code that is not mapped straight from an ELF file.
 */
#ifndef KP_SPACE_FILES_MAPPED_FILES_H
#define KP_SPACE_FILES_MAPPED_FILES_H

#include "space/files/recorded_files.h"
#include "space/model/catalog.h"

struct kp_mapped_files;
struct kp_mapped_file;

struct kp_mapping {
	uint64_t start, end, offset;
	struct kp_mapped_file *file; /* NULL for anonymous code that is not moved text */
	bool may_be_moved_text;      /* see moved_text.h */
};

/* `recorded` is borrowed, and NULL for a live run. Returns NULL if memory ran out. */
struct kp_mapped_files *kp_mapped_files_create(struct kp_catalog *catalog,
					       const struct kp_recorded_files *recorded);

/* Release every mapping's file first. Accepts NULL. */
void kp_mapped_files_destroy(struct kp_mapped_files *files);

bool kp_mapped_files_are_live(const struct kp_mapped_files *files);

/* Makes a mapping from a thread's mmap event. The mapping holds one reference to its file. False
 * if memory ran out. */
bool kp_mapped_files_resolve(struct kp_mapped_files *files, const struct kp_mmap_event *mapped,
			     pid_t tid, uint64_t time, struct kp_mapping *mapping);

/* kp_mapped_files_resolve() for a mapping of a file that is not examined for moved text. */
bool kp_mapped_files_resolve_file(struct kp_mapped_files *files, const struct kp_mmap_event *mapped,
				  pid_t tid, uint64_t time, struct kp_mapping *mapping);

/* Has a mapping examined for moved text at its hits, in a live run. False if memory ran out. */
bool kp_mapping_expect_moved_text(struct kp_mapped_files *files, struct kp_mapping *mapping);

/* Both accept NULL. */
void kp_mapped_file_retain(struct kp_mapped_file *file);
void kp_mapped_file_release(struct kp_mapped_file *file);

const char *kp_mapped_file_path(const struct kp_mapped_file *file);

/* Opens a mapped file that its process is still writing. Returns a descriptor, or -1. */
int kp_mapped_files_open_growing(const struct kp_mapping *mapping, pid_t tid);

/* Opens the file before its first hit, in case it is deleted, if enough descriptors are free. */
void kp_mapped_files_open_early(const struct kp_mapping *mapping, pid_t tid);

/* Returns the module for a hit in a mapping that has a file. KP_NONE if memory ran out. */
uint32_t kp_mapped_files_module(const struct kp_mapping *mapping, pid_t pid, pid_t tid);

/* When the catalog is emptied, call the first function on each file that is still mapped, so that
 * the file stays open; it accepts NULL. Then the second function drops all modules. It returns
 * false if memory ran out. */
void kp_mapped_file_forget_module(struct kp_mapped_file *file);
bool kp_mapped_files_forget_modules(struct kp_mapped_files *files);

/* Gives the catalog's modules their fingerprints: `all` of them, or those that share a build id. In
 * a recording, it also drops each file that may belong to another module with the same build id.
 * False if memory ran out. */
bool kp_mapped_files_identify(struct kp_mapped_files *files, bool all);

/* Returns the open file of a module, which `files` owns. NULL if the file was never reached or has
 * been overwritten; the module's `problem` in the catalog then says why. */
const struct kp_open_file *kp_mapped_files_get(struct kp_mapped_files *files, uint32_t module);

#endif
