#include "space/kernel/kernel.h"

#include "base/macros.h"
#include "space/kernel/find_vmlinux.h"
#include "space/kernel/list_loaded.h"
#include "space/kernel/loaded_code.h"
#include "space/kernel/recorded_kernel.h"

/* The symbols and bytes of loaded code are copied at its first hit, in case it is unloaded. */
struct sampled_driver {
	struct kp_region region;
	struct kp_kernel_image image;
};

struct kp_kernel {
	const struct kp_debug_paths *paths;
	const struct kp_recorded_files *recorded; /* NULL for a live run */
	struct kp_catalog *catalog;
	bool wants_aliases;
	struct kp_core_kernel core;
	uint32_t core_module; /* KP_NONE until the first hit */
	struct kp_loaded_code loaded;
	KP_VEC(struct sampled_driver) sampled;
};

KP_DEFINE_CLEANUP(struct kp_kernel, kp_kernel_destroy)

static uint64_t find_slide(const struct kp_core_kernel *core)
{
	struct kp_range linked = core->vmlinux ? kp_elf_section_range(core->vmlinux, ".text")
					       : (struct kp_range){ 0 };
	if (linked.end)
		return core->text.start - linked.start;
#if defined(__x86_64__)
	return kp_sub_sat(core->text.start, KP_X86_64_TEXT_START);
#else
	return 0;
#endif
}

static struct kp_kernel *create(const struct kp_debug_paths *paths,
				const struct kp_recorded_files *recorded, bool wants_aliases,
				struct kp_catalog *catalog)
{
	struct kp_kernel *kernel = malloc(sizeof *kernel);
	if (kernel)
		*kernel = (struct kp_kernel){ paths,
					      recorded,
					      catalog,
					      wants_aliases,
					      .core_module = KP_NONE,
					      .loaded.strings = catalog->strings };
	return kernel;
}

struct kp_kernel *kp_kernel_create(const struct kp_debug_paths *paths, bool wants_aliases,
				   struct kp_catalog *catalog)
{
	KP_AUTO(kp_kernel_destroy_p)
	struct kp_kernel *kernel = create(paths, NULL, wants_aliases, catalog);
	if (!kernel)
		return NULL;
	struct kp_core_kernel *core = &kernel->core;
	core->build_id = kp_running_build_id(NULL);
	core->vmlinux = kp_vmlinux_find(paths, &core->build_id, NULL);
	core->is_running = true;
	if (!kp_loaded_code_begin(&kernel->loaded, wants_aliases, &core->problem))
		return NULL;
	if (kernel->loaded.names)
		core->text = kp_kernel_names_text(kernel->loaded.names);
	core->slide = core->text.start ? find_slide(core) : 0;
	return KP_TAKE(kernel);
}

struct kp_kernel *kp_kernel_create_recorded(const struct kp_recorded_files *recorded,
					    struct kp_catalog *catalog)
{
	return create(recorded->search->paths, recorded, recorded->wants_aliases, catalog);
}

bool kp_kernel_identify(struct kp_kernel *kernel)
{
	kernel->loaded.names = kp_recorded_kernel_find(kernel->recorded, &kernel->core);
	KP_EACH(module, &kernel->recorded->recording->kernel.modules) {
		struct kp_region region = kp_region_make(
			KP_REGION_MODULE, kp_intern(kernel->catalog->strings, module->name),
			(struct kp_range){ module->start, module->end });
		region.is_library = module->is_library;
		if (!region.name || !kp_regions_add(&kernel->loaded.regions, region))
			return false;
	}
	return true;
}

void kp_kernel_destroy(struct kp_kernel *kernel)
{
	if (!kernel)
		return;
	KP_EACH(driver, &kernel->sampled)
		kp_kernel_image_deinit(&driver->image);
	kp_elf_release(kernel->core.vmlinux);
	kp_vec_deinit(&kernel->sampled);
	kp_loaded_code_deinit(&kernel->loaded);
	free(kernel);
}

struct kp_kernel_names *kp_kernel_names(const struct kp_kernel *kernel)
{
	return kernel->loaded.names;
}

struct kp_range kp_kernel_text(const struct kp_kernel *kernel)
{
	return kernel->core.text;
}

bool kp_kernel_is_live(const struct kp_kernel *kernel)
{
	return !kernel->recorded;
}

int kp_kernel_vmlinux(const struct kp_kernel *kernel)
{
	return kernel->core.vmlinux ? kernel->core.vmlinux->fd : -1;
}

bool kp_kernel_refresh(struct kp_kernel *kernel)
{
	return kp_loaded_code_refresh(&kernel->loaded);
}

bool kp_kernel_apply(struct kp_kernel *kernel, const struct kp_record *record)
{
	return kp_loaded_code_apply(&kernel->loaded, record);
}

bool kp_kernel_find(struct kp_kernel *kernel, uint64_t time, uint64_t address,
		    struct kp_region **region)
{
	if (!kernel->recorded)
		return kp_loaded_code_find(&kernel->loaded, time, address, region);
	*region = kp_regions_find(&kernel->loaded.regions, address, time);
	return true;
}

static bool collect_names(struct kp_kernel *kernel, const struct kp_region *region,
			  struct kp_candidates *candidates)
{
	if (region->kind != KP_REGION_MODULE) {
		struct kp_function whole = { 0, region->code.end - region->code.start, region->name,
					     KP_NAME_KALLSYMS,
					     .bounded_by = region->exact ? KP_BOUNDS_SYMBOL
									 : KP_BOUNDS_ASSUMED };
		return kp_candidates_add(candidates, whole, KP_BINDING_EXPORTED);
	}
	const struct kp_kallsyms *symbols = kp_region_symbols(&kernel->loaded, region);
	if (symbols && !kp_kallsyms_collect(symbols, region->name, region->code, region->code.start,
					    kernel->wants_aliases, candidates))
		return false;
	KP_EACH(candidate, &candidates->list) {
		candidate->function.name =
			kp_intern(kernel->catalog->strings, candidate->function.name);
		if (!candidate->function.name)
			return false;
	}
	return true;
}

/* /proc/kcore exposes all of memory, so it is never left open for a worker to inherit. */
static bool copy_live_code(struct kp_kernel_image *image, uint64_t bias)
{
	struct kp_error ignored;
	KP_AUTO_CLOSE int kcore = kp_kcore_open(&ignored);
	return kp_kernel_image_copy(image, kcore, bias);
}

/* A kernel module has the same layout each time that it is loaded. So if the recorded build is
 * loaded now, the running kernel has its names and code. */
static bool copy_from_running(struct kp_kernel *kernel, const char *name,
			      struct kp_kernel_image *image)
{
	KP_AUTO_VEC kp_region_list modules = { 0 };
	struct kp_error ignored;
	kernel->loaded.reread_symbols = kernel->loaded.reread_symbols ?: kp_kallsyms_read(&ignored);
	if (!kp_list_modules(kernel->catalog->strings, &modules))
		return false;
	KP_EACH(region, &modules) {
		if (region->name != name || !kernel->loaded.reread_symbols)
			continue;
		region->code.end =
			kp_kallsyms_code_end(kernel->loaded.reread_symbols, name, region->code);
		region->in_kallsyms = true;
		image->code.items[0].end = region->code.end - region->code.start;
		copy_live_code(image, region->code.start);
		return collect_names(kernel, region, &image->names);
	}
	return true;
}

static bool find_recorded_module(struct kp_kernel *kernel, const struct kp_region *region,
				 struct kp_kernel_image *image)
{
	const struct kp_recording *recording = kernel->recorded->recording;
	struct kp_module *module = &kernel->catalog->modules.items[region->module];
	struct kp_build_id running = kp_running_build_id(region->name);
	module->build_id = kp_recording_build_id(recording, module->name);
	if (module->build_id.size && kp_build_id_equal(&running, &module->build_id) &&
	    !copy_from_running(kernel, region->name, image))
		return false;
	image->elf = kp_kmod_find(kernel->paths, region->name, &module->build_id,
				  recording->release, !image->bytes);
	if (image->elf || image->names.list.count)
		return true;
	module->problem = module->build_id.size
				  ? "that build is not loaded here, and no .ko has its build id"
				  : "the recording has no build id for it";
	module->remedy = module->build_id.size ? "Give its .ko to --debug-file." : NULL;
	return true;
}

static bool add_driver(struct kp_kernel *kernel, struct kp_region *region)
{
	const char *name = kp_internf(kernel->catalog->strings, "[%s]", region->name);
	if (name)
		region->module =
			kp_catalog_add_module(kernel->catalog, KP_MODULE_LOADED_CODE, name, "");
	if (region->module == KP_NONE ||
	    !kp_vec_push(&kernel->sampled, (struct sampled_driver){ .region = *region }))
		return false;
	struct kp_kernel_image *image = &kp_vec_last(&kernel->sampled)->image;
	if (!collect_names(kernel, region, &image->names) ||
	    !kp_vec_push(&image->code,
			 (struct kp_range){ 0, region->code.end - region->code.start }))
		return false;

	if (kernel->recorded)
		return region->kind != KP_REGION_MODULE ||
		       find_recorded_module(kernel, region, image);

	/* If the code has been unloaded, its addresses hold something else now. */
	bool present = region->until == UINT64_MAX;
	if (present && !region->exact)
		copy_live_code(image, region->code.start);
	if (present && region->kind == KP_REGION_MODULE)
		kernel->catalog->modules.items[region->module].build_id =
			kp_running_build_id(region->name);
	return true;
}

static bool add_core_module(struct kp_kernel *kernel)
{
	const struct kp_core_kernel *core = &kernel->core;
	uint32_t index = kp_catalog_add_module(kernel->catalog, KP_MODULE_KERNEL, "[kernel]", "");
	if (index == KP_NONE)
		return false;
	kernel->core_module = index;
	struct kp_module *module = &kernel->catalog->modules.items[index];
	module->build_id = core->build_id;
	bool has_names = kernel->loaded.names || (kernel->recorded && core->vmlinux);
	/* A recording gives the address of _text, which equals _stext only on x86-64. */
	uint64_t start = core->text.start - core->slide;
	if (has_names || start == KP_X86_64_TEXT_START)
		module->text_start = start;
	if (!has_names)
		kp_catalog_set_problem(kernel->catalog, index, &core->problem);
	return true;
}

bool kp_kernel_resolve(struct kp_kernel *kernel, uint64_t time, uint64_t *address, uint32_t *module)
{
	if (!kernel->core.text.start || kp_range_has(kernel->core.text, *address)) {
		if (kernel->core_module == KP_NONE && !add_core_module(kernel))
			return false;
		*module = kernel->core_module;
		*address -= kernel->core.slide;
		return true;
	}

	struct kp_region *region;
	*module = KP_NONE;
	if (!kp_kernel_find(kernel, time, *address, &region))
		return false;
	if (!region)
		return true;
	if (region->module == KP_NONE && !add_driver(kernel, region))
		return false;
	*module = region->module;
	*address -= region->code.start;
	return true;
}

static bool collect_function(const struct kp_kernel *kernel, const struct kp_kernel_extent *extent,
			     struct kp_kernel_image *image)
{
	struct kp_kernel_names *names = kernel->loaded.names;
	uint64_t slide = kernel->core.slide;
	struct kp_range linked = { extent->code.start - slide, extent->code.end - slide };
	struct kp_function function = { linked.start, linked.end,
					kp_kernel_names_usual(names, extent), KP_NAME_KALLSYMS,
					.bounded_by = KP_BOUNDS_ASSUMED };
	if (!kp_vec_push(&image->code, linked) ||
	    (extent->is_function &&
	     !kp_candidates_add(&image->names, function, KP_BINDING_EXPORTED)))
		return false;

	/* kallsyms lists _stext before a function whose name starts with more underscores. */
	bool may_be_hidden = !extent->is_function && extent->code.start == kernel->core.text.start;
	const struct kp_kallsyms *table =
		kernel->wants_aliases || may_be_hidden ? kp_kernel_names_table(names) : NULL;
	return !table || kp_kallsyms_collect(table, NULL, extent->code, slide,
					     kernel->wants_aliases, &image->names);
}

static bool collect_sampled_names(const struct kp_kernel *kernel, const kp_ranges *sampled,
				  struct kp_kernel_image *image)
{
	struct kp_kernel_extent extent = { 0 };
	KP_EACH(range, sampled) {
		uint64_t address = range->start + kernel->core.slide;
		if (kp_range_has(extent.code, address))
			continue;
		extent = *kp_kernel_names_at(kernel->loaded.names, address);
		if (extent.code.end && !collect_function(kernel, &extent, image))
			return false;
	}
	kp_ranges_normalise(&image->code);
	return true;
}

static bool take_core(const struct kp_kernel *kernel, const kp_ranges *sampled,
		      struct kp_kernel_image *image)
{
	const struct kp_core_kernel *core = &kernel->core;
	image->is_core = true;
	image->symbols = kernel->wants_aliases ? kp_kernel_names_table(kernel->loaded.names) : NULL;
	image->bias = core->slide;
	image->elf = kp_elf_retain(core->vmlinux);
	struct kp_range whole = { core->text.start - core->slide, core->text.end - core->slide };
	if (kernel->loaded.names ? !collect_sampled_names(kernel, sampled, image)
				 : !kp_vec_push(&image->code, whole))
		return false;
	if (!core->is_running || !copy_live_code(image, core->slide + core->shift))
		kp_kernel_image_copy_vmlinux(image);
	return true;
}

bool kp_kernel_take_image(struct kp_kernel *kernel, uint32_t module, const kp_ranges *sampled,
			  struct kp_kernel_image *image)
{
	KP_EACH(driver, &kernel->sampled) {
		if (driver->region.module != module)
			continue;
		*image = driver->image;
		driver->image = (struct kp_kernel_image){ 0 };
		image->symbols = kp_loaded_code_symbols(&kernel->loaded);
		image->bias = driver->region.code.start;
		const struct kp_build_id *id = &kernel->catalog->modules.items[module].build_id;
		if (driver->region.kind == KP_REGION_MODULE && !kernel->recorded)
			image->elf = kp_kmod_find(kernel->paths, driver->region.name, id, NULL,
						  !image->bytes);
		return true;
	}
	return take_core(kernel, sampled, image);
}
