/* module_files.h - the modules that are files, each with the file that it is to be named from.
 *
 * A module is one build at one path. It keeps its file open after every process that mapped it has
 * ended, and has none if none of those led to it.
 */
#ifndef KP_SPACE_FILES_MODULE_FILES_H
#define KP_SPACE_FILES_MODULE_FILES_H

#include "code/debuginfo/debugfile.h"
#include "space/files/open_mapped.h"
#include "space/model/catalog.h"

struct kp_module_file {
	struct kp_open_file held;
	const struct kp_root *root; /* in which that was found, or NULL */
	struct kp_file_id id;       /* the build id alone, if the file is known to have one */
	uint32_t same_path;         /* the previous module with this path, or KP_NONE */
};

struct kp_module_files {
	struct kp_catalog *catalog;
	struct kp_idmap *by_module;
	struct kp_idmap *by_path; /* the latest module, by the address of its interned path */
	uint64_t copied_bytes;
};

/* What is known of a file that has had a hit. */
struct kp_file_evidence {
	const char *path;
	struct kp_file_id id;            /* as in a holding */
	const struct kp_open_file *held; /* whose `fd` is -1 if the file has not been reached */
	bool recorded;                   /* its process is not running now */
};

/* False if memory ran out. Whatever the outcome, they must be given to kp_module_files_deinit(). */
bool kp_module_files_init(struct kp_module_files *holdings, struct kp_catalog *catalog);
void kp_module_files_deinit(struct kp_module_files *holdings);

/* NULL for KP_NONE, and for a module that is not a file. */
struct kp_module_file *kp_module_file_of(const struct kp_module_files *holdings, uint32_t module);

/* The module that a file belongs with, or KP_NONE. */
uint32_t kp_module_files_find(const struct kp_module_files *holdings,
			      const struct kp_file_evidence *file);

/* Enters a new one in the catalog, which holds nothing yet. KP_NONE if memory ran out. */
uint32_t kp_module_files_add(struct kp_module_files *holdings, const struct kp_file_evidence *file);

/* A file that changed lately is in an edit-build-run loop, and may be written over before the run
 * ends. This replaces it with a copy, if it is small. */
void kp_module_files_copy_if_volatile(struct kp_module_files *holdings, struct kp_open_file *held);

#endif
