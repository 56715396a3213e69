/* subsystems.h - divide the code of the core kernel into subsystems, such as mm, tcp and ext4.
 *
 * The address ranges come from the source paths in a vmlinux or, failing that, are guessed from the
 * names of nearby functions. Both methods use one table, so they give a subsystem the same name.
 */
#ifndef KP_SPACE_KERNEL_SUBSYSTEMS_H
#define KP_SPACE_KERNEL_SUBSYSTEMS_H

#include "capture/bpf/kernel_names.h"
#include "space/model/catalog.h"

enum kp_role {
	KP_ROLE_HELPER,  /* its time is always charged to its caller */
	KP_ROLE_SERVICE, /* it is charged only if no driver is in the callchain */
	KP_ROLE_DRIVER,
};

struct kp_subsystem {
	const char *name;
	enum kp_role role;
	const char *paths;    /* prefixes of its source paths, separated by spaces */
	const char *prefixes; /* prefixes of its function names, in whole words */
};

/* A row with no name ends the table. A driver or file system needs no row to get its own name. */
extern const struct kp_subsystem kp_subsystems[];

/* The row that has a module's name as its own name or as a prefix; or NULL. A module then has the
 * same role as it would have if it were built in. */
const struct kp_subsystem *kp_subsystem_of_module(const char *module);

struct kp_subsystem_range {
	struct kp_range code; /* at run time */
	const char *name;
	enum kp_role role;
};

/* Sorted by address. The code of helpers and of unknown subsystems is omitted. */
typedef KP_VEC(struct kp_subsystem_range) kp_subsystem_ranges;

typedef KP_VEC(const char *) kp_words;

/* Appends the names of the drivers and file systems that the running kernel has built in. */
bool kp_read_driver_names(struct kp_strings *pool, kp_words *names);

struct kp_subsystem_guess;

/* Knows the subsystems in the table, and the drivers in `drivers`. The names of both arguments must
 * outlive the result. NULL if memory ran out. */
struct kp_subsystem_guess *kp_subsystem_guess_create(struct kp_kernel_names *names,
						     const kp_words *drivers);
void kp_subsystem_guess_destroy(struct kp_subsystem_guess *guess); /* accepts NULL */

/* Finds the function at an address, with its subsystem, or with no name if that is unknown or a
 * helper. The result depends only on the kernel. False if memory ran out. */
bool kp_subsystem_guess_at(struct kp_subsystem_guess *guess, uint64_t address,
			   struct kp_subsystem_range *range);

/* Returns the subsystem of a source file, with an empty range. The path is relative to the top of
 * the kernel tree. The name is NULL if memory ran out. */
struct kp_subsystem_range kp_subsystem_of_path(const char *path, struct kp_strings *pool);

/* Reads the ranges, in the worker, from a vmlinux whose code runs at `text`. */
int kp_subsystems_by_path(int vmlinux, struct kp_range text, struct kp_strings *pool,
			  kp_subsystem_ranges *ranges, struct kp_error *err);

#endif
