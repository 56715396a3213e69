#include "symbolize/symbolize.h"

#include <limits.h>

#include "code/debuginfo/dpkg.h"
#include "symbolize/batch.h"

enum {
	MOST_PACKAGES_SOUGHT = 3,
	PERCENT_FOR_THOROUGH_SEARCH = 25,
};

static bool prepare_kernel(struct kp_kernel *kernel, struct kp_module *module,
			   struct kp_lookup *lookup, kp_site_refs queries)
{
	KP_AUTO_VEC kp_ranges sampled = { 0 };
	bool ok = true;
	KP_EACH(query, &queries) {
		uint64_t address = query->site->address;
		ok = ok && kp_vec_push(&sampled, (struct kp_range){ address, address + 1 });
	}
	if (ok && kp_kernel_take_image(kernel, lookup->module, &sampled, &lookup->kernel))
		return true;
	module->problem = "out of memory";
	return false;
}

static bool prepare(struct kp_batch *inquiry, struct kp_lookup *lookup, kp_site_refs queries)
{
	struct kp_machine *space = inquiry->context;
	struct kp_module *module = &inquiry->profile->catalog.modules.items[lookup->module];
	switch (module->kind) {
	case KP_MODULE_FILE:
	case KP_MODULE_VDSO:
		lookup->fd = kp_mapped_files_descriptor(kp_machine_files(space), lookup->module);
		lookup->root = kp_mapped_files_root(kp_machine_files(space), lookup->module);
		return lookup->fd >= 0 && kp_batch_open_binary(inquiry, lookup, queries);
	case KP_MODULE_JIT:
		lookup->kind = KP_LOOKUP_JIT;
		lookup->fd = kp_jit_files_descriptor(kp_machine_jit_files(space), lookup->module,
						     &lookup->format);
		return lookup->fd >= 0;
	case KP_MODULE_UNKNOWN:
	case KP_MODULE_MARKER:
		return false;
	default:
		lookup->kind = KP_LOOKUP_KERNEL;
		return !module->problem &&
		       prepare_kernel(kp_machine_kernel(space), module, lookup, queries);
	}
}

static bool take(struct kp_batch *inquiry, struct kp_lookup *lookup, kp_site_refs queries,
		 uint32_t first)
{
	struct kp_module *module = &inquiry->profile->catalog.modules.items[lookup->module];
	module->stripped = lookup->stripped;
	module->problem = lookup->problem;
	for (size_t i = 0; i < queries.count; i++) {
		uint32_t function = lookup->queries.items[i].function;
		queries.items[i].site->function = function == KP_NONE ? KP_NONE : first + function;
		queries.items[i].site->line = lookup->queries.items[i].line;
	}
	return true;
}

static void find_packages(const struct kp_batch *inquiry)
{
	struct kp_catalog *catalog = &inquiry->profile->catalog;
	KP_AUTO(kp_packages_deinit) struct kp_packages packages = { 0 };
	for (size_t i = 0; i < inquiry->lookups.count && i < MOST_PACKAGES_SOUGHT; i++) {
		struct kp_module *module =
			&catalog->modules.items[inquiry->lookups.items[i].module];
		char package[NAME_MAX + 1];
		double unnamed = inquiry->lookups.items[i].unnamed_percent;
		if (unnamed >= KP_NOTABLE_PERCENT &&
		    kp_package_of(&packages, module->path, unnamed >= PERCENT_FOR_THOROUGH_SEARCH,
				  package, sizeof package))
			module->package = kp_intern(catalog->strings, package);
	}
}

int kp_symbolize(struct kp_profile *profile, struct kp_machine *space,
		 const struct kp_symbolize_options *naming, struct kp_error *err)
{
	KP_AUTO(kp_batch_deinit)
	struct kp_batch inquiry = { profile, naming, prepare, take, .context = space };
	if (!kp_batch_run(&inquiry))
		return kp_no_memory(err);
	find_packages(&inquiry);
	return 0;
}
