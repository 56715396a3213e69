#include "space/kernel/drivers.h"

#include <linux/perf_event.h>

#include "base/containers/hash.h"
#include "base/containers/idmap.h"
#include "base/macros.h"
#include "space/kernel/module_deps.h"
#include "space/kernel/subsystems.h"

enum {
	CACHE_BITS = 11
};

/* Whose code one frame of a callchain is. */
struct owner {
	const char *name; /* NULL for a helper */
	enum kp_role role;
	bool guessed;
	bool has_dependencies; /* it is a loadable module with no row in the table of subsystems */
};

struct kp_drivers {
	struct kp_kernel *kernel;
	struct kp_catalog *catalog;
	struct kp_range text;
	kp_subsystem_ranges ranges;       /* from a vmlinux */
	struct kp_subsystem_guess *guess; /* without one; or NULL */
	struct kp_module_deps deps;
	struct kp_idmap *modules; /* struct owner, by the address of the name */
	struct kp_idmap *entries; /* an index in the catalog plus one, by name and `guessed` */
	struct owner frames[UINT8_MAX]; /* of the current callchain, innermost first */

	/* By a hash of an address in the core kernel. */
	struct recent {
		uint64_t address;
		struct owner owner;
	} recent[1 << CACHE_BITS];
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

	drivers->ranges.count = 0;
	if (!kp_kernel_names(drivers->kernel))
		return true;
	KP_AUTO_VEC kp_words names = { 0 };
	if (kp_read_driver_names(pool, &names))
		drivers->guess =
			kp_subsystem_guess_create(kp_kernel_names(drivers->kernel), &names);
	return drivers->guess;
}

struct kp_drivers *kp_drivers_create(struct kp_kernel *kernel, struct kp_catalog *catalog)
{
	KP_AUTO(kp_drivers_destroy_p) struct kp_drivers *drivers = malloc(sizeof *drivers);
	if (!drivers)
		return NULL;
	*drivers = (struct kp_drivers){ .kernel = kernel,
					.catalog = catalog,
					.text = kp_kernel_text(kernel),
					.deps.names = catalog->strings,
					.modules = kp_idmap_create(sizeof(struct owner)),
					.entries = kp_idmap_create(sizeof(uint32_t)) };
	if (!drivers->modules || !drivers->entries)
		return NULL;
	return !drivers->text.start || find_ranges(drivers) ? KP_TAKE(drivers) : NULL;
}

void kp_drivers_destroy(struct kp_drivers *drivers)
{
	if (!drivers)
		return;
	kp_vec_deinit(&drivers->ranges);
	kp_subsystem_guess_destroy(drivers->guess);
	kp_module_deps_deinit(&drivers->deps);
	kp_idmap_destroy(drivers->modules);
	kp_idmap_destroy(drivers->entries);
	free(drivers);
}

/* The functions that return bool give false if memory ran out. */

static bool find_module_owner(struct kp_drivers *drivers, const struct kp_region *region,
			      struct owner *owner)
{
	struct owner *known = kp_idmap_insert(drivers->modules, (uintptr_t)region->name);
	if (!known)
		return false;
	if (!known->name) {
		if (kp_kernel_is_live(drivers->kernel) &&
		    !kp_module_deps_learn(&drivers->deps, region->name))
			return false;
		const struct kp_subsystem *row = kp_subsystem_of_module(region->name);
		bool is_library = row ? row->role != KP_ROLE_DRIVER
				      : region->is_library || kp_module_is_library(&drivers->deps,
										   region->name);
		*known =
			(struct owner){ region->name, is_library ? KP_ROLE_SERVICE : KP_ROLE_DRIVER,
					.has_dependencies = !row };
	}
	*owner = *known;
	return true;
}

static bool find_core_owner(struct kp_drivers *drivers, uint64_t address, struct owner *owner)
{
	struct recent *recent = &drivers->recent[kp_hash_mix(0, address) >> (64 - CACHE_BITS)];
	if (recent->address != address) {
		struct kp_subsystem_range guessed;
		if (drivers->guess && !kp_subsystem_guess_at(drivers->guess, address, &guessed))
			return false;
		const struct kp_subsystem_range *range =
			drivers->guess ? &guessed
				       : kp_vec_floor(&drivers->ranges, code.start, address);
		*recent = (struct recent){ address, *owner };
		if (range && range->name && address < range->code.end)
			recent->owner =
				(struct owner){ range->name, range->role, drivers->guess, false };
	}
	*owner = recent->owner;
	return true;
}

static bool find_owner(struct kp_drivers *drivers, const struct kp_record *sample, uint64_t address,
		       struct owner *owner)
{
	*owner = (struct owner){ .role = KP_ROLE_HELPER };
	if (kp_range_has(drivers->text, address))
		return find_core_owner(drivers, address, owner);

	struct kp_region *region;
	if (!kp_kernel_find(drivers->kernel, sample->time, address, &region))
		return false;
	if (region && region->kind == KP_REGION_MODULE)
		return find_module_owner(drivers, region, owner);
	/* A trampoline calls the function that it traces, but did not request that work. */
	if (region && (region->kind != KP_REGION_TRAMPOLINE || address == sample->sample.address))
		*owner = (struct owner){ .name = region->name, .role = KP_ROLE_DRIVER };
	return true;
}

/* Fills `frames`, and sets *count. */
static bool find_owners(struct kp_drivers *drivers, const struct kp_record *sample, size_t depth,
			size_t *count)
{
	bool ok = find_owner(drivers, sample, sample->sample.address, drivers->frames);
	*count = 1;
	bool is_first = true;
	for (size_t i = 0; ok && i < depth && *count < KP_COUNT(drivers->frames); i++) {
		uint64_t address = sample->sample.callchain[i];
		if (address >= PERF_CONTEXT_MAX)
			continue;
		/* A call that never returns can be the last instruction of its function. */
		if (!is_first)
			ok = find_owner(drivers, sample, address - 1, &drivers->frames[(*count)++]);
		is_first = false;
	}
	return ok;
}

/* Returns the innermost frame of the owner to be charged, or NULL if all frames are helpers. */
static const struct owner *choose(const struct kp_drivers *drivers, size_t count)
{
	const struct owner *service = NULL;
	const struct owner *driver = NULL;
	for (const struct owner *frame = drivers->frames; frame < drivers->frames + count;
	     frame++) {
		if (!frame->name || (driver && frame->name == driver->name))
			continue;
		if (driver && driver->has_dependencies &&
		    kp_module_serves(&drivers->deps, driver->name, frame->name))
			driver = NULL;
		if (frame->role == KP_ROLE_SERVICE)
			service = service ?: frame;
		else if (driver)
			break;
		else
			driver = frame;
	}
	return driver ?: service;
}

bool kp_drivers_charge(struct kp_drivers *drivers, const struct kp_record *sample, size_t depth,
		       struct kp_resolved_sample *resolved)
{
	static const struct owner fallback = { .name = "[kernel]" };
	size_t count;
	if (!find_owners(drivers, sample, depth, &count))
		return false;
	const struct owner *owner = choose(drivers, count);
	if (owner) {
		while (drivers->frames[count - 1].name != owner->name)
			count--;
		resolved->driver_frames =
			(struct kp_driver_frames){ (uint8_t)(owner - drivers->frames),
						   (uint8_t)(count - 1) };
	}

	owner = owner ?: &fallback;
	uint32_t *entry =
		kp_idmap_insert(drivers->entries, (uintptr_t)owner->name << 1 | owner->guessed);
	if (entry && !*entry)
		*entry = kp_catalog_add_driver(drivers->catalog, owner->name, owner->guessed) + 1;
	resolved->driver = entry ? *entry - 1 : KP_NONE;
	return resolved->driver != KP_NONE;
}
