#include "symbolize/symbolize.h"

#include <limits.h>

#include "code/debuginfo/dpkg.h"
#include "symbolize/batch.h"

enum {
	MAX_PACKAGE_SEARCHES = 3
};

static bool prepare_binary(struct kp_batch *batch, struct kp_mapped_files *files,
			   struct kp_lookup *lookup, kp_site_refs refs)
{
	const struct kp_open_file *file = kp_mapped_files_get(files, lookup->module);
	if (!file)
		return false;
	lookup->elf = kp_elf_retain(file->elf);
	lookup->root = file->root;
	return kp_batch_open_binary(batch, lookup, refs);
}

static bool prepare_kernel(struct kp_kernel *kernel, struct kp_module *module,
			   struct kp_lookup *lookup, kp_site_refs refs)
{
	KP_AUTO_VEC kp_ranges sampled = { 0 };
	bool ok = true;
	KP_EACH(ref, &refs) {
		uint64_t address = ref->site->address;
		ok = ok && kp_vec_push(&sampled, (struct kp_range){ address, address + 1 });
	}
	if (ok && kp_kernel_take_image(kernel, lookup->module, &sampled, &lookup->kernel))
		return true;
	module->problem = "out of memory";
	return false;
}

static bool prepare_jit(struct kp_batch *batch, struct kp_jit_files *files,
			struct kp_lookup *lookup, kp_site_refs refs)
{
	struct kp_jit_source source = kp_jit_files_source(files, lookup->module);
	lookup->kind = KP_LOOKUP_JIT;
	lookup->jit_fd = source.fd;
	lookup->format = source.format;
	lookup->history = source.history;
	double percent = 0;
	KP_EACH(ref, &refs)
		percent += ref->percent;
	if (source.fd >= 0 && source.is_late && percent >= KP_NOTABLE_PERCENT)
		(void)kp_profile_warn(batch->profile,
				      "a perf map was written after the code ran, and kprof could "
				      "not watch that code, so a name in [jit] is wrong if the "
				      "runtime had put new code in the place of old");
	if (source.fd >= 0 && source.is_early && percent >= KP_NOTABLE_PERCENT)
		(void)kp_profile_warn(batch->profile,
				      "kprof did not watch all the code since a perf map was last "
				      "written, so a name in [jit] is wrong if the runtime has "
				      "replaced code without listing it");
	return source.fd >= 0;
}

static bool prepare(struct kp_batch *batch, struct kp_lookup *lookup, kp_site_refs refs)
{
	struct kp_machine *machine = batch->context;
	struct kp_module *module = &batch->profile->catalog.modules.items[lookup->module];
	switch (module->kind) {
	case KP_MODULE_FILE:
	case KP_MODULE_VDSO:
		return prepare_binary(batch, kp_machine_files(machine), lookup, refs);
	case KP_MODULE_JIT:
		return !batch->options->extras.no_functions &&
		       prepare_jit(batch, kp_machine_jit_files(machine), lookup, refs);
	case KP_MODULE_UNKNOWN:
	case KP_MODULE_MARKER:
		return false;
	default:
		lookup->kind = KP_LOOKUP_KERNEL;
		return !module->problem &&
		       prepare_kernel(kp_machine_kernel(machine), module, lookup, refs);
	}
}

static bool apply(struct kp_batch *batch, struct kp_lookup *lookup, kp_site_refs refs,
		  uint32_t first)
{
	struct kp_module *module = &batch->profile->catalog.modules.items[lookup->module];
	module->stripped = lookup->stripped;
	module->problem = lookup->problem;
	if (lookup->kind == KP_LOOKUP_JIT && lookup->problem && !lookup->failed)
		module->remedy = kp_intern(batch->profile->catalog.strings,
					   batch->profile->run.imported
						   ? "A jitdump gives the time of each name, if "
						     "perf record has -k mono."
						   : "Have the runtime list all code before it "
						     "runs, preferably in a jitdump.");
	for (size_t i = 0; i < refs.count; i++) {
		uint32_t function = lookup->queries.items[i].function;
		refs.items[i].site->function = function == KP_NONE ? KP_NONE : first + function;
		refs.items[i].site->line = lookup->queries.items[i].line;
	}
	return true;
}

static void find_packages(const struct kp_batch *batch)
{
	struct kp_catalog *catalog = &batch->profile->catalog;
	KP_AUTO(kp_packages_deinit) struct kp_packages packages = { 0 };
	for (size_t i = 0; i < batch->lookups.count && i < MAX_PACKAGE_SEARCHES; i++) {
		struct kp_module *module = &catalog->modules.items[batch->lookups.items[i].module];
		char package[NAME_MAX + 1];
		double unnamed = batch->lookups.items[i].unnamed_percent;
		/* A file in a container does not belong to the host's packages. */
		if (unnamed < KP_NOTABLE_PERCENT || batch->lookups.items[i].root ||
		    !kp_package_of(&packages, module->path, package, sizeof package))
			continue;
		module->package = kp_intern(catalog->strings, package);
		if (!module->problem)
			module->remedy =
				kp_intern(catalog->strings, kp_debug_package_advice(package));
	}
}

int kp_symbolize(struct kp_profile *profile, struct kp_machine *machine,
		 const struct kp_symbolize_options *options, struct kp_error *err)
{
	KP_AUTO(kp_batch_deinit)
	struct kp_batch batch = { profile,
				  options,
				  prepare,
				  apply,
				  .context = machine,
				  .lacks_fingerprints = options->extras.is_transient };
	if (!kp_mapped_files_identify(kp_machine_files(machine), !batch.lacks_fingerprints) ||
	    !kp_batch_run(&batch))
		return kp_no_memory(err);
	if (!options->brief)
		find_packages(&batch);
	return 0;
}
