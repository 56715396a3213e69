/* split_files.h - open the .dwo and .dwp files that may hold the units of split DWARF.
 *
 * Only DWARF names the .dwo files, and only the worker parses DWARF, but the worker may be unable
 * to open them. So the worker reports the skeleton units that it needs, kprof opens the candidates
 * with this module, and a new worker checks their DWO ids (split_unit.h). A file is passed on only
 * if it is an ELF file with split DWARF, since the names come from the worker.
 */
#ifndef KP_CODE_DEBUGINFO_SPLIT_FILES_H
#define KP_CODE_DEBUGINFO_SPLIT_FILES_H

#include "base/file.h"
#include "code/debuginfo/debugfile.h"

/* What a skeleton unit says of its split unit. */
struct kp_skeleton {
	uint64_t id;
	const char *directory; /* DW_AT_comp_dir, or "" */
	const char *name;      /* DW_AT_dwo_name */
};

typedef KP_VEC(struct kp_skeleton) kp_skeletons;

struct kp_split_file {
	char *path;
	bool for_any; /* a package, or a --debug-file; otherwise it is for the unit with `id` */
	uint64_t id;
	struct kp_elf *elf; /* NULL if the file cannot be used */
	int errnum;         /* why not; 0 if it holds no split DWARF */
};

/* The files of single units come first. */
typedef KP_VEC(struct kp_split_file) kp_split_files;

/* The module that the skeletons belong to. */
struct kp_split_owner {
	struct kp_debug_search *search;
	const char *path;
	const struct kp_root *root; /* or NULL */
	int dwarf_fd;               /* the file that has the skeletons, which may be a debug file */
};

/* Appends each candidate that exists, or may exist. False if memory ran out. */
bool kp_split_files_find(const struct kp_split_owner *owner, const kp_skeletons *skeletons,
			 kp_split_files *files);
void kp_split_files_deinit(kp_split_files *files);

/* The path that the compiler recorded for a .dwo file. */
struct kp_path kp_skeleton_path(const struct kp_skeleton *skeleton);

#endif
