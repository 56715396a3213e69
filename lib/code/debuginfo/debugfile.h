/* debugfile.h - find the separate file that holds the symbols of a stripped one.
 *
 * A candidate counts only if it is of the same build: by build id, else by the checksum in the
 * debug link, else by having the same code. This runs with kprof's privileges, to be able to open
 * files, and so reads no more of them than kp_elf_init() does.
 */
#ifndef KP_CODE_DEBUGINFO_DEBUGFILE_H
#define KP_CODE_DEBUGINFO_DEBUGFILE_H

#include "code/debuginfo/debuginfod.h"
#include "code/elf/elf.h"

/* Places to look, besides the standard ones. */
struct kp_debug_paths {
	KP_VEC(const char *) files, directories;
	const char *sysroot; /* or NULL */
	bool perf_cache;     /* where perf keeps copies of the files that it has recorded */
};

struct kp_debug_search {
	const struct kp_debug_paths *places;
	KP_VEC(struct kp_given_file {
		const char *path;
		int fd;
		struct kp_build_id build_id;
		bool used;
	}) given;
	struct kp_debuginfod debuginfod;
	uint64_t checksummed; /* bytes */
};

/* The root directory of a container or a chroot. What a file there says of other files is taken
 * within it. If it could not be kept open, `fd` is -1, and they are out of reach. */
struct kp_root {
	int fd;
};

/* The file whose symbols are wanted. */
struct kp_debug_owner {
	const char *path;
	int fd;
	const struct kp_elf *elf;
	const struct kp_root *root; /* of a process that has its own; else NULL */
};

void kp_debug_paths_deinit(struct kp_debug_paths *places);

/* Opens what perf's cache has for a build: "elf", "debug", "vdso" or "kallsyms"; or "", for the one
 * file that old versions kept. A directory among the places may be such a cache too. Returns -1 if
 * there is none, or the places leave the cache out. */
int kp_perf_cache_open(const struct kp_debug_paths *places, const struct kp_build_id *id,
		       const char *what);

/* Fails if a place does not exist, or a file is not ELF. The places must outlive the search. */
int kp_debug_search_init(struct kp_debug_search *search, const struct kp_debug_paths *places,
			 struct kp_error *err);
void kp_debug_search_deinit(struct kp_debug_search *search); /* accepts a zeroed search */

/* Returns a descriptor for the caller to close, or -1. Then *refusal says which candidate was of
 * another build, or which server did not answer; or it is empty. */
int kp_debug_find(struct kp_debug_search *search, const struct kp_debug_owner *subject,
		  struct kp_error *refusal);

/* dwz moves what several debug files have in common into one more. This sets *shared to a
 * descriptor of that file, for the caller to close, or to -1 if the subject has none. It fails if
 * the subject has one that cannot be found. */
int kp_debug_find_alt(struct kp_debug_search *search, const struct kp_debug_owner *subject,
		      int *shared, struct kp_error *err);

/* Describes the refusal of a file for a subject, with both build ids. */
void kp_debug_refuse(const char *path, const struct kp_build_id *its_id, const char *subject_path,
		     const struct kp_build_id *subject_id, struct kp_error *refusal);

#endif
