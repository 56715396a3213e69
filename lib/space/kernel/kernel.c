#include "space/kernel/kernel.h"

#include "base/file.h"
#include "base/macros.h"
#include "space/kernel/find_vmlinux.h"
#include "space/kernel/list_loaded.h"
#include "space/kernel/loaded_code.h"
#include "space/kernel/recorded_kernel.h"

/* The symbols and the code of a driver are copied at its first hit, since it may be unloaded before
 * the end. */
struct sampled_driver {
	struct kp_region region;
	struct kp_kernel_image part;
};

struct kp_kernel {
	const struct kp_debug_paths *places;
	struct kp_catalog *catalog;
	int vmlinux; /* or -1 */
	struct kp_loaded_code census;
	struct kp_error problem; /* why there are no symbols */
	struct kp_range text;
	uint64_t slide;
	uint32_t core_module;
	KP_VEC(struct sampled_driver) sampled;

	const struct kp_recorded_files *archive; /* NULL unless it is the kernel of a recording */
	struct kp_build_id build_id;
	bool is_running;
	uint64_t shift; /* how far its core now runs above where it was sampled */
};

KP_DEFINE_CLEANUP(struct kp_kernel, kp_kernel_destroy)

/* How far the code runs above where it was linked. */
static uint64_t find_slide(const struct kp_kernel *kernel)
{
	KP_AUTO(kp_elf_deinit) struct kp_elf elf = { 0 };
	struct kp_error ignored;
	bool has_file = kernel->vmlinux >= 0 && kp_elf_init(&elf, kernel->vmlinux, &ignored) == 0;
	struct kp_range linked =
		has_file ? kp_elf_section_range(&elf, ".text") : (struct kp_range){ 0 };
	if (linked.end)
		return kernel->text.start - linked.start;
#if defined(__x86_64__)
	return kp_sub_sat(kernel->text.start, KP_X86_64_TEXT_START);
#else
	return 0;
#endif
}

struct kp_kernel *kp_kernel_create(const struct kp_debug_paths *places, struct kp_catalog *catalog)
{
	KP_AUTO(kp_kernel_destroy_p) struct kp_kernel *kernel = calloc(1, sizeof *kernel);
	if (!kernel)
		return NULL;
	kernel->places = places;
	kernel->catalog = catalog;
	kernel->vmlinux = kp_vmlinux_open(places);
	kernel->build_id = kp_running_build_id(NULL);
	kernel->is_running = true;
	kernel->core_module = KP_NONE;
	kernel->census.strings = catalog->strings;
	if (!kp_loaded_code_begin(&kernel->census, &kernel->problem))
		return NULL;
	if (kernel->census.symbols)
		kernel->text = kp_kallsyms_between(kernel->census.symbols, "_stext", "_etext");
	kernel->slide = kernel->text.start ? find_slide(kernel) : 0;
	return KP_TAKE(kernel);
}

struct kp_kernel *kp_kernel_create_recorded(const struct kp_recorded_files *archive,
					    struct kp_catalog *catalog)
{
	struct kp_kernel *kernel = malloc(sizeof *kernel);
	if (kernel)
		*kernel = (struct kp_kernel){ .places = archive->search->places,
					      .catalog = catalog,
					      .vmlinux = -1,
					      .census.strings = catalog->strings,
					      .core_module = KP_NONE,
					      .archive = archive };
	return kernel;
}

bool kp_kernel_recognise(struct kp_kernel *kernel)
{
	struct kp_recorded_vmlinux past;
	kp_recorded_vmlinux_find(kernel->archive, &past);
	kernel->build_id = past.build_id;
	kernel->text = past.text;
	kernel->slide = past.slide;
	kernel->census.symbols = past.symbols;
	kernel->vmlinux = past.vmlinux;
	kernel->is_running = past.is_running;
	kernel->shift = past.shift;
	kernel->problem = past.problem;
	KP_EACH(module, &kernel->archive->recording->kernel.modules) {
		struct kp_region region = kp_region_make(
			KP_REGION_MODULE, kp_intern(kernel->catalog->strings, module->name),
			(struct kp_range){ module->start, module->end });
		if (!region.name || !kp_regions_add(&kernel->census.regions, region))
			return false;
	}
	return true;
}

void kp_kernel_destroy(struct kp_kernel *kernel)
{
	if (!kernel)
		return;
	KP_EACH(driver, &kernel->sampled)
		kp_kernel_image_deinit(&driver->part);
	kp_close(&kernel->vmlinux);
	kp_vec_deinit(&kernel->sampled);
	kp_loaded_code_deinit(&kernel->census);
	free(kernel);
}

const struct kp_kallsyms *kp_kernel_symbols(const struct kp_kernel *kernel)
{
	return kernel->census.symbols;
}

struct kp_range kp_kernel_text(const struct kp_kernel *kernel)
{
	return kernel->text;
}

int kp_kernel_vmlinux(const struct kp_kernel *kernel)
{
	return kernel->vmlinux;
}

bool kp_kernel_refresh(struct kp_kernel *kernel)
{
	return kp_loaded_code_refresh(&kernel->census);
}

bool kp_kernel_apply(struct kp_kernel *kernel, const struct kp_record *record)
{
	return kp_loaded_code_apply(&kernel->census, record);
}

bool kp_kernel_find(struct kp_kernel *kernel, uint64_t time, uint64_t address,
		    struct kp_region **region)
{
	if (!kernel->archive)
		return kp_loaded_code_find(&kernel->census, time, address, region);
	*region = kp_regions_find(&kernel->census.regions, address, time);
	return true;
}

static bool claim_functions(struct kp_kernel *kernel, const struct kp_region *region,
			    struct kp_candidates *evidence)
{
	if (region->kind != KP_REGION_MODULE) {
		struct kp_function whole = { 0, region->code.end - region->code.start, region->name,
					     KP_NAME_KALLSYMS,
					     region->exact ? KP_BOUNDS_SYMBOL : KP_BOUNDS_ASSUMED };
		return kp_candidates_add(evidence, whole, KP_BINDING_EXPORTED);
	}
	if (region->in_symbols &&
	    !kp_kallsyms_collect(kp_loaded_code_symbols(&kernel->census), region->name,
				 region->code, region->code.start, evidence))
		return false;
	KP_EACH(claim, &evidence->list) {
		claim->function.name = kp_intern(kernel->catalog->strings, claim->function.name);
		if (!claim->function.name)
			return false;
	}
	return true;
}

/* /proc/kcore is all of memory, so it is never left open for a worker to inherit. */
static bool copy_live_code(struct kp_kernel_image *part, uint64_t bias)
{
	struct kp_error ignored;
	KP_AUTO_CLOSE int kcore = kp_kcore_open(&ignored);
	return kp_kernel_image_copy(part, kcore, bias);
}

/* A module is laid out alike each time that it is loaded, so if the same build is loaded now, that
 * has the names and the code. */
static bool borrow_from_running(struct kp_kernel *kernel, const char *name,
				struct kp_kernel_image *part)
{
	KP_AUTO_VEC kp_region_list loaded = { 0 };
	struct kp_error ignored;
	kernel->census.newer = kernel->census.newer ?: kp_kallsyms_read(&ignored);
	if (!kp_list_modules(kernel->catalog->strings, &loaded))
		return false;
	KP_EACH(region, &loaded) {
		if (region->name != name || !kernel->census.newer)
			continue;
		region->code.end = kp_kallsyms_code_end(kernel->census.newer, name, region->code);
		region->in_symbols = true;
		part->code.items[0].end = region->code.end - region->code.start;
		copy_live_code(part, region->code.start);
		return claim_functions(kernel, region, &part->names);
	}
	return true;
}

static bool find_recorded_module(struct kp_kernel *kernel, const struct kp_region *region,
				 struct kp_kernel_image *part)
{
	const struct kp_recording *recording = kernel->archive->recording;
	struct kp_module *module = &kernel->catalog->modules.items[region->module];
	struct kp_build_id running = kp_running_build_id(region->name);
	module->build_id = kp_recording_build_id(recording, module->name);
	if (module->build_id.size && kp_build_id_equal(&running, &module->build_id) &&
	    !borrow_from_running(kernel, region->name, part))
		return false;
	part->fd = kp_keep_fd_if_spare(kp_kmod_open(kernel->places, region->name, &module->build_id,
						    recording->release, !part->bytes));
	if (part->fd >= 0 || part->names.list.count)
		return true;
	module->problem = module->build_id.size
				  ? "that build is not loaded here, and no .ko has its build id"
				  : "the recording has no build id for it";
	module->remedy = module->build_id.size ? "Give its .ko to --debug-file." : NULL;
	return true;
}

static bool enter_driver(struct kp_kernel *kernel, struct kp_region *region)
{
	const char *name = kp_internf(kernel->catalog->strings, "[%s]", region->name);
	if (name)
		region->module = kp_catalog_add_module(kernel->catalog, KP_MODULE_DRIVER, name, "");
	if (region->module == KP_NONE ||
	    !kp_vec_push(&kernel->sampled, (struct sampled_driver){ *region, { .fd = -1 } }))
		return false;
	struct kp_kernel_image *part = &kp_vec_last(&kernel->sampled)->part;
	if (!claim_functions(kernel, region, &part->names) ||
	    !kp_vec_push(&part->code,
			 (struct kp_range){ 0, region->code.end - region->code.start }))
		return false;

	if (kernel->archive)
		return region->kind != KP_REGION_MODULE ||
		       find_recorded_module(kernel, region, part);

	/* What is at the address of a module that has gone is not its code. */
	bool present = region->until == UINT64_MAX;
	if (present && !region->exact)
		copy_live_code(part, region->code.start);
	if (present && region->kind == KP_REGION_MODULE)
		kernel->catalog->modules.items[region->module].build_id =
			kp_running_build_id(region->name);
	return true;
}

static bool place_in_core(struct kp_kernel *kernel, uint64_t *address, uint32_t *module)
{
	if (kernel->core_module == KP_NONE) {
		kernel->core_module =
			kp_catalog_add_module(kernel->catalog, KP_MODULE_KERNEL, "[kernel]", "");
		if (kernel->core_module == KP_NONE)
			return false;
		struct kp_module *core = &kernel->catalog->modules.items[kernel->core_module];
		core->build_id = kernel->build_id;
		/* A recording says where _text was, which only on x86-64 is _stext too. */
		uint64_t start = kernel->text.start - kernel->slide;
		if (kernel->census.symbols || start == KP_X86_64_TEXT_START ||
		    (kernel->archive && kernel->vmlinux >= 0))
			core->text_start = start;
		if (!kernel->census.symbols && (!kernel->archive || kernel->vmlinux < 0))
			kp_catalog_set_problem(kernel->catalog, kernel->core_module,
					       &kernel->problem);
	}
	*module = kernel->core_module;
	*address -= kernel->slide;
	return true;
}

bool kp_kernel_resolve(struct kp_kernel *kernel, uint64_t time, uint64_t *address, uint32_t *module)
{
	if (!kernel->text.start || kp_range_has(kernel->text, *address))
		return place_in_core(kernel, address, module);

	struct kp_region *region;
	*module = KP_NONE;
	if (!kp_kernel_find(kernel, time, *address, &region))
		return false;
	if (!region)
		return true;
	if (region->module == KP_NONE && !enter_driver(kernel, region))
		return false;
	*module = region->module;
	*address -= region->code.start;
	return true;
}

static bool claim_sampled_functions(const struct kp_kernel *kernel, const kp_ranges *sampled,
				    struct kp_kernel_image *part)
{
	KP_EACH(range, sampled) {
		uint64_t address = range->start + kernel->slide;
		struct kp_range around = kp_kallsyms_around(kernel->census.symbols, address);
		if (kp_range_has(kernel->text, address) &&
		    !kp_vec_push(&part->code, (struct kp_range){ around.start - kernel->slide,
								 around.end - kernel->slide }))
			return false;
	}
	kp_ranges_normalise(&part->code);
	KP_EACH(range, &part->code) {
		struct kp_range running = { range->start + kernel->slide,
					    range->end + kernel->slide };
		if (!kp_kallsyms_collect(kernel->census.symbols, NULL, running, kernel->slide,
					 &part->names))
			return false;
	}
	return true;
}

static bool take_core(const struct kp_kernel *kernel, const kp_ranges *sampled,
		      struct kp_kernel_image *part)
{
	struct kp_range whole = { kernel->text.start - kernel->slide,
				  kernel->text.end - kernel->slide };
	if (kernel->census.symbols ? !claim_sampled_functions(kernel, sampled, part)
				   : !kp_vec_push(&part->code, whole))
		return false;
	if (!kernel->is_running || !copy_live_code(part, kernel->slide + kernel->shift))
		kp_kernel_image_copy(part, kernel->vmlinux, 0);
	part->is_core = true;
	part->symbols = kernel->census.symbols;
	part->bias = kernel->slide;
	part->fd = kernel->vmlinux < 0 ? -1 : dup(kernel->vmlinux);
	return true;
}

bool kp_kernel_take_image(struct kp_kernel *kernel, uint32_t module, const kp_ranges *sampled,
			  struct kp_kernel_image *part)
{
	KP_EACH(driver, &kernel->sampled) {
		if (driver->region.module != module)
			continue;
		*part = driver->part;
		driver->part = (struct kp_kernel_image){ .fd = -1 };
		part->symbols = kp_loaded_code_symbols(&kernel->census);
		part->bias = driver->region.code.start;
		if (driver->region.kind == KP_REGION_MODULE && !kernel->archive)
			part->fd = kp_keep_fd_if_spare(
				kp_kmod_open(kernel->places, driver->region.name,
					     &kernel->catalog->modules.items[module].build_id, NULL,
					     !part->bytes));
		return true;
	}
	return take_core(kernel, sampled, part);
}
