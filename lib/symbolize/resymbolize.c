#include "symbolize/resymbolize.h"

#include <limits.h>

#include "base/file.h"
#include "base/macros.h"
#include "profile/transform/upgrade_names.h"
#include "space/kernel/find_vmlinux.h"
#include "symbolize/batch.h"

struct renaming {
	KP_VEC(int) held;         /* the descriptors that the lookups borrow */
	KP_VEC(uint32_t) heirs;   /* see adopt.h */
	KP_VEC(uint32_t) modules; /* of each function that was saved */
	size_t saved_excerpts;
};

static void renaming_deinit(struct renaming *renaming)
{
	KP_EACH(fd, &renaming->held)
		kp_close(fd);
	kp_vec_deinit(&renaming->held);
	kp_vec_deinit(&renaming->heirs);
	kp_vec_deinit(&renaming->modules);
}

static bool could_gain(const struct kp_batch *inquiry, kp_site_refs queries)
{
	bool has_lines = false;
	KP_EACH(query, &queries) {
		const struct kp_site *site = query->site;
		if (site->address < KP_NO_ADDRESS && !kp_has_checked_name(inquiry->profile, site))
			return true;
		has_lines |= site->line != KP_NO_LINE;
	}
	return inquiry->naming->extras.lines && !has_lines;
}

static bool prepare_binary(struct kp_batch *inquiry, const struct kp_module *module,
			   struct kp_lookup *lookup, kp_site_refs queries)
{
	struct renaming *renaming = inquiry->context;
	struct kp_open_file held;
	struct kp_error ignored;
	if (!kp_vec_reserve(&renaming->held, 1) ||
	    kp_open_by_build_id(inquiry->naming->search,
				*module->path ? module->path : module->name, &module->build_id,
				&held, &ignored))
		return false;
	lookup->fd = renaming->held.items[renaming->held.count++] = kp_keep_fd_if_spare(held.fd);
	return lookup->fd >= 0 && kp_batch_open_binary(inquiry, lookup, queries);
}

static bool prepare_core(struct kp_batch *inquiry, const struct kp_module *module,
			 struct kp_lookup *lookup)
{
	struct kp_debug_search *search = inquiry->naming->search;
	struct kp_kernel_image *part = &lookup->kernel;
	part->is_core = true;
	part->fd = kp_vmlinux_find(search->places, &module->build_id, inquiry->profile->run.kernel);
	/* It is hundreds of megabytes, so it is fetched only if there is nothing else. */
	if (part->fd < 0 && module->problem)
		part->fd = kp_vmlinux_fetch(&search->debuginfod, &module->build_id);
	KP_AUTO(kp_elf_deinit) struct kp_elf elf = { 0 };
	struct kp_error ignored;
	if (part->fd < 0 || kp_elf_init(&elf, part->fd, &ignored))
		return false;
	if (!module->text_start) {
		(void)kp_profile_warn(
			inquiry->profile,
			"The vmlinux was not used: the profile does not say where the "
			"kernel was");
		return false;
	}
	struct kp_range text = kp_elf_section_range(&elf, ".text");
	if (!text.end || !kp_vec_push(&part->code, text))
		return false;
	kp_kernel_image_copy(part, part->fd, 0);
	return kp_move_kernel(inquiry->profile, lookup->module, text.start);
}

/* The names that kallsyms gave are what places the sections of the file. */
static bool prepare_driver(struct kp_batch *inquiry, const struct kp_module *module,
			   struct kp_lookup *lookup, kp_site_refs queries)
{
	const struct kp_profile *profile = inquiry->profile;
	struct kp_kernel_image *part = &lookup->kernel;
	char name[NAME_MAX + 1];
	const char *bare = module->name + (module->name[0] == '[');
	snprintf(name, sizeof name, "%.*s", (int)strcspn(bare, "]/"), bare);
	part->fd = kp_keep_fd_if_spare(kp_kmod_open(inquiry->naming->search->places, name,
						    &module->build_id, profile->run.kernel, false));
	bool ok = part->fd >= 0;
	uint64_t end = 0;
	KP_EACH(query, &queries) {
		if (query->site->function == KP_NONE)
			continue;
		struct kp_function function = profile->functions.items[query->site->function];
		end = KP_MAX(end, function.end);
		if (kp_function_is_named(&function))
			ok = ok && kp_candidates_add(&part->names, function, KP_BINDING_LOCAL);
	}
	return ok && end && kp_vec_push(&part->code, (struct kp_range){ 0, end });
}

static bool is_saved_code_of(const struct kp_batch *inquiry, const struct kp_excerpt *excerpt,
			     uint32_t module)
{
	const struct renaming *renaming = inquiry->context;
	return (size_t)(excerpt - inquiry->profile->excerpts.items) < renaming->saved_excerpts &&
	       renaming->modules.items[excerpt->function] == module && !excerpt->marks.count;
}

/* A debug file has lines but no code, so it is asked about each byte of the code that was saved. */
static bool probe_saved_code(const struct kp_batch *inquiry, struct kp_lookup *lookup)
{
	const struct kp_symbolize_extras *wants = &inquiry->naming->extras;
	if (!wants->code ||
	    !kp_extras_apply_to(wants, &inquiry->profile->catalog.modules.items[lookup->module]))
		return true;
	KP_EACH(excerpt, &inquiry->profile->excerpts) {
		size_t size = is_saved_code_of(inquiry, excerpt, lookup->module)
				      ? excerpt->bytes.count
				      : 0;
		for (size_t i = 0; i < size; i++) {
			if (!kp_vec_push(&lookup->queries,
					 (struct kp_address_query){ .address = excerpt->start + i,
								    .function = KP_NONE }))
				return false;
		}
	}
	return true;
}

static bool prepare(struct kp_batch *inquiry, struct kp_lookup *lookup, kp_site_refs queries)
{
	const struct kp_module *module = &inquiry->profile->catalog.modules.items[lookup->module];
	if (!module->build_id.size || !could_gain(inquiry, queries))
		return false;
	bool in_kernel = module->kind == KP_MODULE_KERNEL || module->kind == KP_MODULE_DRIVER;
	lookup->kind = in_kernel ? KP_LOOKUP_KERNEL : KP_LOOKUP_BINARY;
	bool found = !in_kernel ? prepare_binary(inquiry, module, lookup, queries)
		     : module->kind == KP_MODULE_KERNEL
			     ? prepare_core(inquiry, module, lookup)
			     : prepare_driver(inquiry, module, lookup, queries);
	return found && probe_saved_code(inquiry, lookup);
}

static bool mark_saved_code(const struct kp_batch *inquiry, const struct kp_lookup *lookup,
			    size_t next)
{
	KP_EACH(excerpt, &inquiry->profile->excerpts) {
		if (next == lookup->queries.count ||
		    !is_saved_code_of(inquiry, excerpt, lookup->module))
			continue;
		uint32_t line = KP_NO_LINE;
		for (size_t i = 0; i < excerpt->bytes.count; i++) {
			const struct kp_address_query *probe = &lookup->queries.items[next++];
			if (probe->line != line &&
			    !kp_vec_push(&excerpt->marks,
					 (struct kp_line_mark){ probe->address, probe->line }))
				return false;
			line = probe->line;
		}
	}
	return true;
}

static bool take(struct kp_batch *inquiry, struct kp_lookup *lookup, kp_site_refs queries,
		 uint32_t first)
{
	struct renaming *renaming = inquiry->context;
	struct kp_profile *profile = inquiry->profile;
	struct kp_module *module = &profile->catalog.modules.items[lookup->module];
	while (renaming->heirs.count < profile->functions.count) {
		if (!kp_vec_push(&renaming->heirs, 0))
			return false;
	}
	if (lookup->failed)
		return kp_profile_warn(profile, "The file that was found for %s was not used: %s",
				       module->name, lookup->problem);
	/* The symbol table is not that of the file that ran. */
	for (size_t i = first; module->stripped && i < profile->functions.count; i++) {
		if (profile->functions.items[i].named_by == KP_NAME_SYMTAB)
			profile->functions.items[i].named_by = KP_NAME_DEBUG;
	}
	module->stripped = lookup->stripped;
	module->problem = lookup->problem;
	module->remedy = NULL;
	for (size_t i = 0; i < queries.count; i++) {
		const struct kp_address_query *probe = &lookup->queries.items[i];
		struct kp_site *site = queries.items[i].site;
		if (probe->function != KP_NONE)
			kp_upgrade_function(profile, site, first + probe->function,
					    renaming->heirs.items);
		site->line = site->line ?: probe->line;
	}
	return mark_saved_code(inquiry, lookup, queries.count);
}

/* Where the code itself was found, its new excerpts have the better labels. */
static bool bequeath(struct renaming *renaming, struct kp_profile *profile)
{
	KP_AUTO_FREE bool *has_code = calloc(profile->functions.count + 1, sizeof *has_code);
	if (!has_code)
		return false;
	for (size_t i = renaming->saved_excerpts; i < profile->excerpts.count; i++)
		has_code[profile->excerpts.items[i].function] = true;
	KP_EACH(heir, &renaming->heirs) {
		if (*heir && has_code[*heir - 1])
			*heir = 0;
	}
	if (renaming->heirs.count)
		kp_remap_function_data(profile, renaming->heirs.items);
	return true;
}

static bool was_given_a_place(const struct kp_debug_paths *places)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	return places->files.count || places->directories.count || places->sysroot ||
	       (servers && *servers);
}

int kp_resymbolize(struct kp_profile *profile, const struct kp_symbolize_options *naming,
		   struct kp_error *err)
{
	if (!was_given_a_place(naming->search->places))
		return 0;
	KP_AUTO(renaming_deinit)
	struct renaming renaming = { .saved_excerpts = profile->excerpts.count };
	while (renaming.modules.count < profile->functions.count) {
		if (!kp_vec_push(&renaming.modules, KP_NONE))
			return kp_no_memory(err);
	}
	KP_EACH(site, &profile->sites) {
		if (site->function < renaming.modules.count)
			renaming.modules.items[site->function] = site->module;
	}

	KP_AUTO(kp_batch_deinit)
	struct kp_batch inquiry = { profile, naming, prepare, take, .context = &renaming };
	if (!kp_batch_run(&inquiry) || !bequeath(&renaming, profile))
		return kp_no_memory(err);
	const char *failure = naming->search->debuginfod.failure.text;
	return !*failure || kp_profile_warn(profile, "%s", failure) ? 0 : kp_no_memory(err);
}
