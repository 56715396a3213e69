/* catalog.h - the modules, drivers, processes, threads and cgroups that hits refer to by index.
 *
 * An entry is added at its first hit, and stays after the process has exited or the module has been
 * unloaded.
 */
#ifndef KP_SPACE_MODEL_CATALOG_H
#define KP_SPACE_MODEL_CATALOG_H

#include "base/buildid.h"
#include "base/containers/intern.h"
#include "base/containers/vec.h"

/* An index that refers to nothing. */
#define KP_NONE UINT32_MAX

#define KP_UNKNOWN "[unknown]"
#define KP_TRUNCATED_NAME "[cut]"

/* Processes or threads beyond this many get no entry of their own. */
enum {
	KP_MAX_TASKS = 1 << 20
};

enum kp_module_kind {
	KP_MODULE_FILE,
	KP_MODULE_VDSO,
	KP_MODULE_JIT, /* generated code; each process has its own module */
	KP_MODULE_KERNEL,
	KP_MODULE_LOADED_CODE, /* a kernel module, a BPF program or a trampoline */
	KP_MODULE_UNKNOWN,
	KP_MODULE_MARKER, /* not code: idle time, or the end of a truncated stack */
};

struct kp_module {
	enum kp_module_kind kind;
	const char *name;
	const char *path; /* as the process saw it; "" if it is not a file */
	struct kp_build_id build_id;
	bool file_offsets; /* its sites hold file offsets, not yet link-time addresses */
	uint64_t mapped_offset, mapped_size; /* of one mapping: see kp_elf_restore_code() */
	uint64_t text_start; /* of the core kernel: the site of _stext; 0 if not known */
	bool stripped;       /* it has no full symbol table */
	const char *problem; /* why names are missing, or NULL */
	const char *remedy;  /* for the problem, or NULL */
	const char *package; /* the distribution's package, if that was looked up; or NULL */

	/* The user who could have chosen the source paths in its line table: see
	 * report/annotate/source_files.h. This is never saved. In a loaded profile, the author is
	 * whoever could have written the profile. */
	bool has_author;
	uint32_t author;
};

/* True if a frame in `module` is skipped to find the caller of a function in `probed`: it is in the
 * same shared library or, for an allocation, the C or C++ runtime. Either may be NULL. */
bool kp_module_is_wrapper(const struct kp_module *module, const struct kp_module *probed,
			  bool allocation);

/* What kernel time is charged to: a kernel module, a BPF program or a built-in subsystem. */
struct kp_driver {
	const char *name;
	bool guessed; /* its code was identified only by function names */
};

/* A process or thread, from one exec to the next. */
struct kp_task {
	uint32_t id; /* the pid or tid */
	char *name;  /* its latest comm; not interned, because renaming has no limit */
};

typedef KP_VEC(struct kp_task) kp_task_list;

struct kp_catalog {
	struct kp_strings *strings; /* holds the strings of the entries */
	KP_VEC(struct kp_module) modules;
	KP_VEC(struct kp_driver) drivers;
	kp_task_list processes, threads;
	KP_VEC(const char *) cgroups;
};

bool kp_catalog_init(struct kp_catalog *catalog); /* false if memory ran out */
void kp_catalog_deinit(struct kp_catalog *catalog);

/* Removes every entry, and the strings too unless `keep_strings`. False if memory ran out. */
bool kp_catalog_empty(struct kp_catalog *catalog, bool keep_strings);

/* The number of entries, of all kinds. */
size_t kp_catalog_size(const struct kp_catalog *catalog);

/* Each copies its strings, and returns the entry's index, or KP_NONE if memory ran out. */
uint32_t kp_catalog_add_module(struct kp_catalog *catalog, enum kp_module_kind kind,
			       const char *name, const char *path);
uint32_t kp_catalog_add_driver(struct kp_catalog *catalog, const char *name, bool guessed);
uint32_t kp_catalog_add_cgroup(struct kp_catalog *catalog, const char *path);

/* Also returns KP_NONE if the list is full. */
uint32_t kp_catalog_add_task(kp_task_list *list, uint32_t id, const char *name);

/* Accepts KP_NONE. */
void kp_catalog_rename_task(kp_task_list *list, uint32_t task, const char *name);

/* Records why a module has no symbols. NULL clears the problem. */
void kp_catalog_set_problem(struct kp_catalog *catalog, uint32_t module,
			    const struct kp_error *problem);

#endif
