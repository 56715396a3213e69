/* subsystems.h - the parts that the core kernel is divided into, and the code that each owns.
 *
 * Two sources can say who owns what: the source paths in a vmlinux, and failing that a guess from
 * the names in kallsyms. Both use one table, so they give a part the same name.
 */
#ifndef KP_SPACE_KERNEL_SUBSYSTEMS_H
#define KP_SPACE_KERNEL_SUBSYSTEMS_H

#include "code/symbols/kallsyms.h"
#include "space/model/catalog.h"

enum kp_role {
	KP_ROLE_HELPER,  /* its time is always its caller's */
	KP_ROLE_SERVICE, /* its time is its own only if no driver asked for it */
	KP_ROLE_DRIVER,
};

struct kp_subsystem {
	const char *name;
	enum kp_role role;
	const char *paths; /* how the paths of its source files start; blanks separate them */
	const char *clues; /* the words that the names of its functions start with */
};

/* A row with no name ends them. Drivers and file systems need no row if they go by their names. */
extern const struct kp_subsystem kp_subsystems[];

struct kp_subsystem_range {
	struct kp_range code; /* at run time */
	const char *name;
	enum kp_role role;
	uint32_t driver; /* in the catalog; KP_NONE until it is needed */
};

/* By address. The code of helpers, and of nobody known, is left out. */
typedef KP_VEC(struct kp_subsystem_range) kp_subsystem_ranges;

typedef KP_VEC(const char *) kp_words;

/* Appends the names of the drivers and file systems that the running kernel has built in. */
bool kp_read_driver_names(struct kp_strings *pool, kp_words *names);

/* Guesses the owners of the code in `text`, among the table's rows and `names`, which must outlive
 * the result. False if memory ran out. */
bool kp_subsystems_by_name(const struct kp_kallsyms *symbols, struct kp_range text,
			   const kp_words *names, kp_subsystem_ranges *owners);

/* The owner of a source file, whose path starts at the top of the kernel's tree. It has no code
 * yet. Its name is NULL if memory ran out. */
struct kp_subsystem_range kp_subsystem_of_path(const char *path, struct kp_strings *pool);

/* Reads the owners from a vmlinux whose code runs at `text`, in a child without privileges. */
int kp_subsystems_by_path(int vmlinux, struct kp_range text, struct kp_strings *pool,
			  kp_subsystem_ranges *owners, struct kp_error *err);

#endif
