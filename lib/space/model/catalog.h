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
#include "code/debuginfo/identity.h"
#include "code/debuginfo/line.h"

/* An index that refers to nothing. */
#define KP_NONE UINT32_MAX

#define KP_UNKNOWN "[unknown]"
#define KP_INTERRUPTS "[interrupts]" /* the task of an interrupt on an idle CPU */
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

/* What the search for a module's source lines found. The numbers are saved. */
enum kp_debug_info {
	KP_DEBUG_INFO_UNKNOWN, /* there was no search, or an earlier release did not save its result
				*/
	KP_DEBUG_INFO_ABSENT,
	KP_DEBUG_INFO_PRESENT,
};

struct kp_module {
	enum kp_module_kind kind;
	const char *name;
	const char *path; /* as the process saw it; "" if it is not a file */
	struct kp_build_id build_id;
	struct kp_fingerprint fingerprint; /* of a file that has a build id and could be read */
	bool file_offsets; /* its sites hold file offsets, not yet link-time addresses */
	uint64_t mapped_offset, mapped_size; /* of one mapping: see kp_elf_restore_code() */
	uint64_t text_start; /* of the core kernel: the site of _stext; 0 if not known */
	bool stripped;       /* it has no full symbol table */
	const char *problem; /* why names are missing, or NULL */
	const char *remedy;  /* for the problem, or else for a stripped package; or NULL */
	const char *package; /* the distribution's package, if that was looked up; or NULL */
	enum kp_debug_info debug_info;
	struct kp_explanation no_lines; /* has a cause if its debug information could not be used */

	/* The user who could have chosen the source paths in its line table: see
	 * report/annotate/source_files.h. This is never saved. In a loaded profile, the author is
	 * whoever could have written the profile. */
	bool has_author;
	uint32_t author;
};

static inline bool kp_module_is_kernel_code(const struct kp_module *module)
{
	return module->kind == KP_MODULE_KERNEL || module->kind == KP_MODULE_LOADED_CODE;
}

/* True if the two have one build id, and nothing shows them to be different files. Different debug
 * links show that only together with different names. */
bool kp_modules_are_one_build(const struct kp_module *a, const struct kp_module *b);

/* True if a frame in `module` is skipped to find the caller of a function in `probed`: it is in the
 * same shared library or, for an allocation, the C or C++ runtime. Either may be NULL. */
bool kp_module_is_wrapper(const struct kp_module *module, const struct kp_module *probed,
			  bool allocation);

/* What kernel time is charged to: a kernel module, a BPF program or a built-in subsystem. */
struct kp_driver {
	const char *name;
	bool guessed; /* its code was identified only by function names */
};

/* True for [kernel], which has the time that no driver or subsystem asked for. Accepts NULL. */
static inline bool kp_driver_is_fallback(const struct kp_driver *driver)
{
	return driver && *driver->name == '[';
}

/* A process or thread, from one exec to the next, under one of its names. */
struct kp_task {
	uint32_t id;   /* the pid or tid */
	char *name;    /* its comm */
	char *command; /* a process's command line; NULL unless it was asked for and could be read
			*/
	/* NULL unless the task has hits under several names. All its entries have the same id and
	 * the same main name, which has at least half as many hits as any other. */
	char *main_name;
};

typedef KP_VEC(struct kp_task) kp_task_list;

/* How a limit on CPU time held a cgroup back during the run. Times are in nanoseconds. */
struct kp_throttling {
	const char *cgroup;     /* that has the limit, which may be an ancestor; NULL for none */
	uint64_t quota, period; /* the cgroup may use `quota` in each `period` */
	uint64_t periods, throttled_periods;
	uint64_t time; /* summed over the CPUs */
};

/* True if at least one period in twenty was throttled. */
static inline bool kp_throttling_is_notable(const struct kp_throttling *throttling)
{
	return throttling->cgroup && throttling->throttled_periods > throttling->periods / 20;
}

/* Tasks that have a cgroup, a container and a limit in common. With version 1 hierarchies, several
 * entries can have the same path. */
struct kp_cgroup {
	const char *path;           /* in the unified hierarchy */
	const char *container;      /* its whole id, or NULL */
	const char *container_host; /* its host name, or NULL */
	struct kp_throttling throttling;
};

typedef KP_VEC(struct kp_cgroup) kp_cgroup_list;

struct kp_catalog {
	struct kp_strings *strings; /* holds the strings of the entries */
	KP_VEC(struct kp_module) modules;
	KP_VEC(struct kp_driver) drivers;
	kp_task_list processes, threads;
	kp_cgroup_list cgroups;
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

/* Sets a cgroup's container from a path that may name one. False if memory ran out. */
bool kp_catalog_find_container(struct kp_catalog *catalog, struct kp_cgroup *cgroup,
			       const char *path);

/* True if the cgroup is in a container whose id starts with `prefix`. */
bool kp_cgroup_is_in_container(const struct kp_cgroup *cgroup, const char *prefix);

void kp_task_deinit(struct kp_task *task);

/* Also returns KP_NONE if the list is full. */
uint32_t kp_catalog_add_task(kp_task_list *list, uint32_t id, const char *name);

/* Accepts KP_NONE. */
void kp_catalog_rename_task(kp_task_list *list, uint32_t task, const char *name);

/* Describes a module, for the search for its files. False if memory ran out. */
bool kp_catalog_identify(const struct kp_catalog *catalog, const struct kp_module *module,
			 struct kp_identity *identity);

/* Records why a module has no symbols. NULL clears the problem. */
void kp_catalog_set_problem(struct kp_catalog *catalog, uint32_t module,
			    const struct kp_error *problem);

#endif
