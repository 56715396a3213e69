#include "space/kernel/drivers.h"

#include <linux/perf_event.h>

#include "space/kernel/subsystems.h"

struct kp_drivers {
	struct kp_kernel *kernel;
	struct kp_catalog *catalog;
	struct kp_range text;
	kp_subsystem_ranges owners;
	bool guessed;
	uint32_t nobody; /* in the catalog; KP_NONE until it is needed */
};

/* What a walk up one stack has found so far. */
struct walk {
	uint64_t time;
	struct kp_subsystem_range *service; /* the nearest */
	uint32_t driver;                    /* or KP_NONE */
};

KP_DEFINE_CLEANUP(struct kp_drivers, kp_drivers_destroy)

static bool find_owners(struct kp_drivers *drivers)
{
	struct kp_strings *pool = drivers->catalog->strings;
	int vmlinux = kp_kernel_vmlinux(drivers->kernel);
	struct kp_error ignored;
	if (vmlinux >= 0 &&
	    kp_subsystems_by_path(vmlinux, drivers->text, pool, &drivers->owners, &ignored) == 0)
		return true;

	drivers->guessed = true;
	drivers->owners.count = 0;
	if (!kp_kernel_symbols(drivers->kernel))
		return true;
	KP_AUTO_VEC kp_words names = { 0 };
	return kp_read_driver_names(pool, &names) &&
	       kp_subsystems_by_name(kp_kernel_symbols(drivers->kernel), drivers->text, &names,
				     &drivers->owners);
}

struct kp_drivers *kp_drivers_create(struct kp_kernel *kernel, struct kp_catalog *catalog)
{
	KP_AUTO(kp_drivers_destroy_p) struct kp_drivers *drivers = malloc(sizeof *drivers);
	if (!drivers)
		return NULL;
	*drivers = (struct kp_drivers){ .kernel = kernel,
					.catalog = catalog,
					.text = kp_kernel_text(kernel),
					.nobody = KP_NONE };
	return !drivers->text.start || find_owners(drivers) ? KP_TAKE(drivers) : NULL;
}

void kp_drivers_destroy(struct kp_drivers *drivers)
{
	if (!drivers)
		return;
	kp_vec_deinit(&drivers->owners);
	free(drivers);
}

/* Ends the walk at a driver, which *entry remembers. False if memory ran out. */
static bool charge(struct kp_drivers *drivers, struct walk *walk, uint32_t *entry, const char *name,
		   bool guessed)
{
	if (*entry == KP_NONE)
		*entry = kp_catalog_add_driver(drivers->catalog, name, guessed);
	walk->driver = *entry;
	return *entry != KP_NONE;
}

static bool charge_owner(struct kp_drivers *drivers, struct walk *walk,
			 struct kp_subsystem_range *owner)
{
	return charge(drivers, walk, &owner->driver, owner->name, drivers->guessed);
}

static bool visit_core(struct kp_drivers *drivers, struct walk *walk, uint64_t address)
{
	struct kp_subsystem_range *owner = kp_vec_floor(&drivers->owners, code.start, address);
	if (!owner || address >= owner->code.end)
		return true;
	if (owner->role == KP_ROLE_DRIVER)
		return charge_owner(drivers, walk, owner);
	walk->service = walk->service ?: owner;
	return true;
}

static bool visit(struct kp_drivers *drivers, struct walk *walk, uint64_t address, bool is_caller)
{
	if (kp_range_has(drivers->text, address))
		return visit_core(drivers, walk, address);

	struct kp_region *region;
	if (!kp_kernel_find(drivers->kernel, walk->time, address, &region))
		return false;
	/* A trampoline calls the function that it traces, and has not asked for that work. */
	if (!region || (region->kind == KP_REGION_TRAMPOLINE && is_caller))
		return true;
	return charge(drivers, walk, &region->driver, region->name, false);
}

bool kp_drivers_charge(struct kp_drivers *drivers, const struct kp_record *sample, size_t depth,
		       uint32_t *driver)
{
	struct walk walk = { .time = sample->time, .driver = KP_NONE };
	bool ok = visit(drivers, &walk, sample->sample.address, false);
	for (size_t i = 0; i < depth && ok && walk.driver == KP_NONE; i++) {
		/* A call that never returns can be the last instruction of its function. */
		uint64_t address = sample->sample.callchain[i];
		if (address < PERF_CONTEXT_MAX && address != sample->sample.address)
			ok = visit(drivers, &walk, address - 1, true);
	}
	if (ok && walk.driver == KP_NONE)
		ok = walk.service ? charge_owner(drivers, &walk, walk.service)
				  : charge(drivers, &walk, &drivers->nobody, "[kernel]", false);
	*driver = walk.driver;
	return ok;
}
