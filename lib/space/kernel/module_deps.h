/* module_deps.h - tell a loadable module that is a library from a module that is a driver.
 *
 * A module that is bound to a bus is always a driver. Any other module is a library if it provides
 * an algorithm in /proc/crypto, or if a library depends on it. It also acts as a library in a
 * callchain in which its caller is a module that depends on it.
 */
#ifndef KP_SPACE_KERNEL_MODULE_DEPS_H
#define KP_SPACE_KERNEL_MODULE_DEPS_H

#include "base/containers/intern.h"
#include "base/containers/vec.h"

struct kp_module_facts {
	const char *name;
	bool has_devices, is_library;
};

struct kp_module_use {
	const char *user, *used; /* directly, or through other modules */
};

/* Set `names`, and zero the rest. Every module name must be interned in `names`. */
struct kp_module_deps {
	struct kp_strings *names;
	KP_VEC(struct kp_module_facts) modules;
	KP_VEC(struct kp_module_use) uses;
};

void kp_module_deps_deinit(struct kp_module_deps *deps);

/* Rereads the running kernel's lists, unless the module is known. False if memory ran out. */
bool kp_module_deps_learn(struct kp_module_deps *deps, const char *module);

/* The text of /proc/modules and of /proc/crypto. Parsing overwrites both, and either may be NULL.
 */
struct kp_module_lists {
	char *modules, *crypto;
	bool (*has_devices)(const char *module);
};

/* Replaces what is known. False if memory ran out. */
bool kp_module_deps_parse(struct kp_module_deps *deps, struct kp_module_lists lists);

bool kp_module_is_library(const struct kp_module_deps *deps, const char *module);

/* True if `module` does its work on behalf of `caller`, because `caller` depends on it. */
bool kp_module_serves(const struct kp_module_deps *deps, const char *module, const char *caller);

#endif
