/* debugfile.h - find the separate debug file of an ELF file, and the dwz file of a debug file.
 *
 * A file is accepted only if it is of the same build: by build id and identity.h, else by the
 * checksum in .gnu_debuglink, else by an identical .text. The search needs kprof's privileges to
 * open files, so it parses only the ELF headers, the link sections and what a fingerprint covers.
 */
#ifndef KP_CODE_DEBUGINFO_DEBUGFILE_H
#define KP_CODE_DEBUGINFO_DEBUGFILE_H

#include "base/file.h"
#include "code/debuginfo/debuginfod.h"
#include "code/debuginfo/identity.h"

#define KP_SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

/* Where to search, besides the standard directories. */
struct kp_debug_paths {
	KP_VEC(const char *) files, directories; /* --debug-file and --debug-dir */
	const char *sysroot;                     /* or NULL */
	bool perf_cache;                         /* also search perf's build-id cache */
};

/* The checksums of recent files. It starts zeroed, and has no pointers, so processes can share it.
 */
struct kp_checksums {
	struct kp_checksum {
		struct kp_file_version file;
		uint64_t sum;
	} entries[256];
};

struct kp_debug_search {
	const struct kp_debug_paths *paths;
	KP_VEC(struct kp_given_file {
		const char *path;
		struct kp_elf *elf;
		struct kp_build_id build_id; /* when the search began */
		bool used;
	}) given; /* one for each --debug-file */
	struct kp_debuginfod debuginfod;
	bool offline; /* ask no server */
	/* Unless it is NULL, a file that fails this test is passed over without being read. */
	bool (*is_wanted)(const struct kp_elf *elf);
	uint64_t checksummed;           /* bytes */
	struct kp_checksums *checksums; /* for searches that are repeated; or NULL */
};

/* The root directory of a container or a chroot. Paths that are read from a file there are resolved
 * inside this root. `fd` is -1 if the root could not be kept open; such paths then fail. */
struct kp_root {
	int fd;
};

/* A path in a chroot may be spelled as seen from outside. Returns the path as seen from inside.
 * `root` may be NULL. */
const char *kp_path_in_root(const struct kp_root *root, const char *path);

void kp_debug_paths_deinit(struct kp_debug_paths *paths);

/* Opens a file in perf's build-id cache. `what` is "elf", "debug", "vdso" or "kallsyms"; or "" for
 * the single file that old versions of perf stored. Each --debug-dir is tried as a cache too.
 * Returns -1 if there is no such file, or `perf_cache` is false. */
int kp_perf_cache_open(const struct kp_debug_paths *paths, const struct kp_build_id *id,
		       const char *what);

/* Fails if a path does not exist, or a file is not ELF. `paths` must outlive the search. */
int kp_debug_search_init(struct kp_debug_search *search, const struct kp_debug_paths *paths,
			 struct kp_error *err);
void kp_debug_search_deinit(struct kp_debug_search *search); /* accepts a zeroed search */

/* Finds the debug file of the loaded file `elf`, which is at `path` in `root` (NULL for kprof's own
 * root). `identity` is NULL for a file that is in no profile. The caller releases the result.
 * *warning says why the result is in doubt; or, if that is NULL, which file was refused or which
 * server failed. Else it is empty. */
struct kp_elf *kp_debug_find(struct kp_debug_search *search, const struct kp_elf *elf,
			     const char *path, const struct kp_root *root,
			     const struct kp_identity *identity, struct kp_error *warning);

/* dwz moves the DWARF that several files share into an "alt" file. Sets *alt to that file, for the
 * caller to release, or to NULL if `elf` needs none. Fails if the alt file cannot be found. */
int kp_debug_find_alt(struct kp_debug_search *search, const struct kp_elf *elf, const char *path,
		      const struct kp_root *root, struct kp_elf **alt, struct kp_error *err);

/* Describes why a debug file does not match the file at `path`, quoting both build ids. */
void kp_debug_mismatch(const char *debug_path, const struct kp_build_id *debug_id, const char *path,
		       const struct kp_build_id *id, struct kp_error *err);

#endif
