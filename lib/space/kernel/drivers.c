#include "space/kernel/drivers.h"

#include <linux/perf_event.h>

#include "space/kernel/subsystems.h"

struct kp_drivers {
	struct kp_kernel *kernel;
	struct kp_catalog *catalog;
	struct kp_range text;
	kp_subsystem_ranges ranges;
	bool guessed;
	uint32_t fallback; /* [kernel] in the catalog; KP_NONE until it is needed */
};

/* The state of a walk up one callchain. */
struct walk {
	uint64_t time;
	struct kp_subsystem_range *service; /* the innermost so far */
	uint32_t driver;                    /* or KP_NONE */
};

KP_DEFINE_CLEANUP(struct kp_drivers, kp_drivers_destroy)

static bool find_ranges(struct kp_drivers *drivers)
{
	struct kp_strings *pool = drivers->catalog->strings;
	int vmlinux = kp_kernel_vmlinux(drivers->kernel);
	struct kp_error ignored;
	if (vmlinux >= 0 &&
	    kp_subsystems_by_path(vmlinux, drivers->text, pool, &drivers->ranges, &ignored) == 0)
		return true;

	drivers->guessed = true;
	drivers->ranges.count = 0;
	if (!kp_kernel_symbols(drivers->kernel))
		return true;
	KP_AUTO_VEC kp_words names = { 0 };
	return kp_read_driver_names(pool, &names) &&
	       kp_subsystems_by_name(kp_kernel_symbols(drivers->kernel), drivers->text, &names,
				     &drivers->ranges);
}

struct kp_drivers *kp_drivers_create(struct kp_kernel *kernel, struct kp_catalog *catalog)
{
	KP_AUTO(kp_drivers_destroy_p) struct kp_drivers *drivers = malloc(sizeof *drivers);
	if (!drivers)
		return NULL;
	*drivers = (struct kp_drivers){ .kernel = kernel,
					.catalog = catalog,
					.text = kp_kernel_text(kernel),
					.fallback = KP_NONE };
	return !drivers->text.start || find_ranges(drivers) ? KP_TAKE(drivers) : NULL;
}

void kp_drivers_destroy(struct kp_drivers *drivers)
{
	if (!drivers)
		return;
	kp_vec_deinit(&drivers->ranges);
	free(drivers);
}

/* Ends the walk at a driver, whose catalog index *entry caches. False if memory ran out. */
static bool charge(struct kp_drivers *drivers, struct walk *walk, uint32_t *entry, const char *name,
		   bool guessed)
{
	if (*entry == KP_NONE)
		*entry = kp_catalog_add_driver(drivers->catalog, name, guessed);
	walk->driver = *entry;
	return *entry != KP_NONE;
}

static bool charge_range(struct kp_drivers *drivers, struct walk *walk,
			 struct kp_subsystem_range *range)
{
	return charge(drivers, walk, &range->driver, range->name, drivers->guessed);
}

static bool visit(struct kp_drivers *drivers, struct walk *walk, uint64_t address, bool is_caller)
{
	if (kp_range_has(drivers->text, address)) {
		struct kp_subsystem_range *range =
			kp_vec_floor(&drivers->ranges, code.start, address);
		if (!range || address >= range->code.end)
			return true;
		if (range->role == KP_ROLE_DRIVER)
			return charge_range(drivers, walk, range);
		walk->service = walk->service ?: range;
		return true;
	}

	struct kp_region *region;
	if (!kp_kernel_find(drivers->kernel, walk->time, address, &region))
		return false;
	/* A trampoline calls the function that it traces, but did not request that work. */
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
		ok = walk.service ? charge_range(drivers, &walk, walk.service)
				  : charge(drivers, &walk, &drivers->fallback, "[kernel]", false);
	*driver = walk.driver;
	return ok;
}
