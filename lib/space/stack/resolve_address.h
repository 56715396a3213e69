/* resolve_address.h - turn a run-time address into a site: a module and an offset or address. */
#ifndef KP_SPACE_STACK_RESOLVE_ADDRESS_H
#define KP_SPACE_STACK_RESOLVE_ADDRESS_H

#include "space/kernel/kernel.h"
#include "space/model/site.h"
#include "space/process/jit_files.h"
#include "space/process/tasks.h"

/* Modules for sites that are in no real module. Each is added to the catalog on first use. */
enum kp_pseudo_module {
	KP_PSEUDO_UNKNOWN,
	KP_PSEUDO_GUEST,
	KP_PSEUDO_SKID,
	KP_PSEUDO_TRUNCATED,
	KP_PSEUDO_COUNT,
};

/* Set the pointers, which are borrowed, and zero the rest. */
struct kp_address_resolver {
	struct kp_catalog *catalog;
	struct kp_tasks *tasks;
	struct kp_jit_files *jit_files;
	struct kp_kernel *kernel;         /* NULL if the kernel is not sampled */
	uint32_t pseudo[KP_PSEUDO_COUNT]; /* an index in the catalog plus one, or 0 */
};

/* A sample, and the thread that it interrupted. */
struct kp_thread_sample {
	const struct kp_record *sample;
	const struct kp_live_thread *thread;
};

/* Each returns false if memory ran out. */

/* An address that is in no module gives a site in [unknown]. */
bool kp_resolve_address(struct kp_address_resolver *resolver, struct kp_thread_sample sampled,
			enum kp_mode mode, uint64_t address, struct kp_site *site);

bool kp_resolve_pseudo(struct kp_address_resolver *resolver, enum kp_pseudo_module which,
		       uint64_t address, struct kp_site *site);

static inline enum kp_module_kind kp_site_module_kind(const struct kp_address_resolver *resolver,
						      const struct kp_site *site)
{
	return resolver->catalog->modules.items[site->module].kind;
}

#endif
