#include "symbolize/batch.h"

#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "space/kernel/find_vmlinux.h"
#include "symbolize/cold_modules.h"

enum {
	MIN_CODE_BUDGET = 4 << 10 /* bytes for each module */
};

void kp_batch_deinit(struct kp_batch *batch)
{
	KP_EACH(lookup, &batch->lookups)
		kp_lookup_deinit(lookup);
	kp_vec_deinit(&batch->lookups);
	kp_vec_deinit(&batch->refs);
	kp_vec_deinit(&batch->slices);
}

static int by_order(const void *first, const void *second)
{
	const struct kp_site_ref *a = first;
	const struct kp_site_ref *b = second;
	return KP_COMPARE(a->order, b->order) ?: KP_COMPARE(a->site, b->site);
}

static bool list_refs(struct kp_batch *batch)
{
	struct kp_profile *profile = batch->profile;
	KP_EACH(site, &profile->sites) {
		uint64_t order = (uint64_t)site->module << 32 | (uint32_t)site->address;
		if (!kp_vec_push(&batch->refs,
				 (struct kp_site_ref){ .site = site, .order = order }))
			return false;
	}
	double busy[KP_MAX_EVENTS] = { 0 };
	KP_EACH(bin, &profile->bins)
		busy[bin->key.event] +=
			bin->key.context == KP_CONTEXT_IDLE ? 0 : (double)bin->value.weight;
	KP_EACH(bin, &profile->bins) {
		struct kp_site_ref *ref = &batch->refs.items[bin->key.site];
		ref->hits += bin->value.hits;
		ref->percent += 100 * (double)bin->value.weight / KP_MAX(busy[bin->key.event], 1.0);
	}
	kp_vec_sort_on(&batch->refs, order, by_order);
	return true;
}

bool kp_batch_open_binary(const struct kp_batch *batch, struct kp_lookup *lookup, kp_site_refs refs)
{
	struct kp_catalog *catalog = &batch->profile->catalog;
	struct kp_module *module = &catalog->modules.items[lookup->module];
	struct kp_error problem;
	KP_AUTO(kp_identity_deinit) struct kp_identity identity;
	if (!kp_catalog_identify(catalog, module, &identity))
		return false;
	identity.is_deferred = batch->lacks_fingerprints && !identity.others.count &&
			       !kp_fingerprint_is_known(&module->fingerprint);
	if (kp_elf_load(lookup->elf, &problem)) {
		kp_catalog_set_problem(catalog, lookup->module, &problem);
		return false;
	}

	/* In a debug file, the offsets of the other segments are meaningless. */
	struct kp_segment code;
	const struct kp_elf restored = { .segments = { &code, 1, 0 } };
	bool is_debug =
		kp_elf_restore_code(lookup->elf, module->mapped_offset, module->mapped_size, &code);
	KP_EACH(ref, &refs) {
		uint64_t *address = &ref->site->address;
		if (module->file_offsets && *address != KP_ANY_ADDRESS &&
		    !kp_elf_address_at(is_debug ? &restored : lookup->elf, *address, address))
			*address = KP_NO_ADDRESS;
	}
	module->file_offsets = false;
	if (batch->options->extras.no_functions)
		return false;
	const char *path = *module->path ? module->path : module->name;
	lookup->debug = kp_elf_keep_if_spare(kp_debug_find(
		batch->options->search, lookup->elf, path, lookup->root, &identity, &problem));
	if (problem.text[0])
		(void)kp_profile_warn(batch->profile, "%s", problem.text);
	return true;
}

static bool add_lookup(struct kp_batch *batch, kp_site_refs refs)
{
	struct kp_lookup lookup = { .module = refs.items[0].site->module };
	uint64_t hits = 0;
	KP_EACH(ref, &refs)
		hits += ref->hits;
	if (hits < batch->options->min_hits)
		return true;
	if (!kp_vec_reserve(&lookup.queries, refs.count))
		return false;
	lookup.queries.count = refs.count;
	lookup.name = batch->profile->catalog.modules.items[lookup.module].name;
	bool wanted = batch->prepare(batch, &lookup, refs);
	kp_lookup_trim(&lookup);
	for (size_t i = 0; i < refs.count; i++) {
		const struct kp_site_ref *ref = &refs.items[i];
		struct kp_address_query query = { ref->site->address, ref->site->epoch,
						  .function = KP_NONE, .percent = ref->percent };
		query.hits = batch->options->brief ? 0 : ref->hits;
		lookup.hits += query.hits;
		lookup.queries.items[i] = query;
	}
	if (wanted && kp_vec_push(&batch->slices, refs) && kp_vec_push(&batch->lookups, lookup))
		return true;
	kp_lookup_deinit(&lookup);
	return !wanted;
}

/* Uses `elf` for source lines. False if it is NULL or has no line table. */
static bool try_dwarf(struct kp_batch *batch, struct kp_lookup *lookup, struct kp_elf *elf)
{
	struct kp_error problem;
	if (!elf || kp_elf_load(elf, &problem) ||
	    !(kp_elf_section(elf, ".debug_line") || kp_elf_section(elf, ".zdebug_line")))
		return false;

	/* libdw would search for the dwz file itself, and accept a file of another build. */
	struct kp_catalog *catalog = &batch->profile->catalog;
	struct kp_module *module = &catalog->modules.items[lookup->module];
	if (kp_debug_find_alt(batch->options->search, elf, module->path, lookup->root, &lookup->alt,
			      &problem))
		lookup->no_lines = (struct kp_explanation){
			kp_intern(catalog->strings, problem.text),
			problem.hint[0] ? kp_intern(catalog->strings, problem.hint) : NULL
		};
	else
		lookup->dwarf = elf;
	lookup->owner = (struct kp_split_owner){ batch->options->search,
						 *module->path ? module->path : module->name,
						 lookup->root, elf->fd };
	return true;
}

/* Records who could have chosen the source paths: see report/annotate/source_files.h. */
static void set_author(struct kp_batch *batch, const struct kp_lookup *lookup,
		       const struct kp_elf *source)
{
	struct kp_module *module = &batch->profile->catalog.modules.items[lookup->module];
	uint32_t author = 0;
	/* The root user of a container must not choose which of the host's files are shown. */
	bool known = !lookup->root && kp_file_sole_writer(source->fd, &author);
	/* Paths from a saved profile may remain, so its author counts too. */
	if (batch->profile->lines.count) {
		known &= module->has_author &&
			 (!author || !module->author || author == module->author);
		author = author ?: module->author;
	}
	module->has_author = known;
	module->author = author;
}

static void find_line_source(struct kp_batch *batch, struct kp_lookup *lookup)
{
	if (!try_dwarf(batch, lookup, lookup->debug))
		try_dwarf(batch, lookup, lookup->elf ?: lookup->kernel.elf);
	/* Without DWARF, a Go program's own table may have lines. */
	if (lookup->dwarf || lookup->elf)
		set_author(batch, lookup, lookup->dwarf ?: lookup->elf);
}

/* Records what the search for lines found, unless a saved profile knows more. */
static void record_line_source(struct kp_module *module, const struct kp_lookup *lookup)
{
	if (lookup->dwarf || lookup->lines.count || lookup->no_lines.cause) {
		module->debug_info = KP_DEBUG_INFO_PRESENT;
		module->no_lines = lookup->no_lines;
	} else if (lookup->extras.lines && !lookup->failed) {
		module->debug_info = module->debug_info ?: KP_DEBUG_INFO_ABSENT;
	}
}

/* Requests lines and code. The budget for code is divided among the modules by their hits. */
static void request_extras(struct kp_batch *batch, kp_lookups lookups)
{
	const struct kp_symbolize_extras *extras = &batch->options->extras;
	double total = 1;
	KP_EACH(lookup, &lookups) {
		lookup->extras.percent_for_clues = extras->percent_for_clues;
		lookup->extras.all_clues = extras->all_clues;
		if (!kp_extras_apply_to(extras, &batch->profile->catalog, lookup->module))
			continue;
		lookup->extras = *extras;
		total += (double)lookup->hits;
		if (extras->lines)
			find_line_source(batch, lookup);
		kp_lookup_trim(lookup);
	}
	KP_EACH(lookup, &lookups) {
		double share = (double)extras->code * (double)lookup->hits / total;
		if (lookup->extras.code)
			lookup->extras.code = MIN_CODE_BUDGET + (size_t)share;
	}
}

static void shift_line(uint32_t *id, uint32_t by)
{
	if (*id != KP_NO_LINE)
		*id += by;
}

bool kp_batch_merge_reply(struct kp_profile *profile, struct kp_lookup *lookup)
{
	if (!kp_vec_reserve(&profile->excerpts, lookup->excerpts.count))
		return false;
	uint32_t functions = (uint32_t)profile->functions.count;
	uint32_t lines = (uint32_t)profile->lines.count;
	KP_EACH(excerpt, &lookup->excerpts) {
		excerpt->function += functions;
		KP_EACH(mark, &excerpt->marks)
			shift_line(&mark->line, lines);
		profile->excerpts.items[profile->excerpts.count++] = *excerpt;
	}
	lookup->excerpts.count = 0;

	bool ok = kp_vec_reserve(&profile->lines, lookup->lines.count);
	KP_EACH(query, &lookup->queries)
		shift_line(&query->line, lines);
	KP_EACH(line, &lookup->lines) {
		shift_line(&line->caller, lines);
		ok = ok && kp_vec_push(&profile->lines, *line);
	}
	KP_EACH(function, &lookup->functions)
		ok = ok && kp_vec_push(&profile->functions, *function);
	KP_EACH(clue, &lookup->clues) {
		clue->function += functions;
		ok = ok && kp_vec_push(&profile->clues, *clue);
	}
	record_line_source(&profile->catalog.modules.items[lookup->module], lookup);
	return ok;
}

static double unnamed_percent(const struct kp_lookup *lookup)
{
	double percent = 0;
	KP_EACH(query, &lookup->queries) {
		if (query->function == KP_NONE ||
		    !kp_function_is_named(&lookup->functions.items[query->function]))
			percent += query->percent;
	}
	return lookup->kind == KP_LOOKUP_BINARY ? percent : 0;
}

static int by_unnamed(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_lookup *)b)->unnamed_percent,
			  ((const struct kp_lookup *)a)->unnamed_percent);
}

static bool is_named_like(const char *file, const struct kp_module *module)
{
	if (module->kind == KP_MODULE_LOADED_CODE)
		return strncmp(file, module->name + 1, strlen(module->name) - strlen("[]")) == 0;
	return kp_starts_with(file, module->kind == KP_MODULE_KERNEL ? "vmlinux" : module->name);
}

/* Guesses the module that an unmatched --debug-file was meant for: a module with a similar name, or
 * else the file with the most unnamed hits. NULL if there is neither. */
static const struct kp_module *intended_module(const struct kp_batch *batch,
					       const struct kp_given_file *given)
{
	const struct kp_catalog *catalog = &batch->profile->catalog;
	KP_EACH(module, &catalog->modules) {
		if (is_named_like(kp_base_name(given->path), module))
			return module;
	}
	KP_EACH(lookup, &batch->lookups) {
		if (catalog->modules.items[lookup->module].kind == KP_MODULE_FILE)
			return &catalog->modules.items[lookup->module];
	}
	return NULL;
}

static bool is_matched(const struct kp_batch *batch, const struct kp_given_file *given)
{
	if (given->used || !given->build_id.size)
		return given->used;
	KP_EACH(module, &batch->profile->catalog.modules) {
		if (kp_build_id_matches(&given->build_id, &module->build_id))
			return true;
	}
	struct kp_build_id running = kp_running_build_id(NULL);
	return kp_build_id_equal(&given->build_id, &running);
}

static bool warn_unmatched(const struct kp_batch *batch, const struct kp_given_file *given)
{
	const struct kp_module *module = intended_module(batch, given);
	if (!module)
		return kp_profile_warn(batch->profile,
				       "%s was not used: no file that it could belong to had hits",
				       given->path);
	struct kp_error warning;
	kp_debug_mismatch(given->path, &given->build_id,
			  *module->path ? module->path : module->name, &module->build_id, &warning);
	return kp_profile_warn(batch->profile, "%s", warning.text);
}

/* Symbolizes the modules whose `weights` are in a range. */
static bool run_lookups(struct kp_batch *batch, const uint64_t *weights, struct kp_range wanted)
{
	struct kp_profile *profile = batch->profile;
	const struct kp_symbolize_options *options = batch->options;
	size_t done = batch->lookups.count;
	struct kp_site_ref *refs = batch->refs.items;
	for (size_t first = 0, end = 0; first < batch->refs.count; first = end) {
		uint32_t module = refs[first].site->module;
		while (end < batch->refs.count && refs[end].site->module == module)
			end++;
		if (module != KP_NONE && kp_range_has(wanted, weights[module]) &&
		    !add_lookup(batch, (kp_site_refs){ &refs[first], end - first, 0 }))
			return false;
	}
	if (done == batch->lookups.count)
		return true;

	kp_lookups added = { batch->lookups.items + done, batch->lookups.count - done, 0 };
	request_extras(batch, added);
	kp_lookups_run(added.items, added.count, options->resident, profile->catalog.strings,
		       options->progress);
	bool ok = true;
	for (size_t i = 0; i < added.count; i++) {
		uint32_t first = (uint32_t)profile->functions.count;
		ok = ok && kp_batch_merge_reply(profile, &added.items[i]) &&
		     batch->apply(batch, &added.items[i], batch->slices.items[done + i], first);
	}
	return ok;
}

static bool run_needed_lookups(struct kp_batch *batch)
{
	struct kp_profile *profile = batch->profile;
	/* Only reading every module can show that a --debug-file fits none. */
	uint64_t top =
		batch->options->search->given.count ? 0 : batch->options->extras.top_functions;
	KP_AUTO_FREE uint64_t *weights = kp_weights_by_module_name(profile);
	uint64_t surely_hot = kp_surely_hot_weight(profile, top);
	if (!weights || !run_lookups(batch, weights, (struct kp_range){ surely_hot, UINT64_MAX }))
		return false;
	if (!surely_hot)
		return true;
	uint64_t least = KP_MIN(kp_weight_of_nth_function(profile, top), surely_hot);
	for (size_t i = 0; i < profile->catalog.modules.count; i++)
		profile->has_unread_modules |= weights[i] && weights[i] < least;
	return run_lookups(batch, weights, (struct kp_range){ least, surely_hot });
}

bool kp_batch_run(struct kp_batch *batch)
{
	const struct kp_symbolize_options *options = batch->options;
	bool ok = list_refs(batch) && run_needed_lookups(batch);
	KP_EACH(lookup, &batch->lookups)
		lookup->unnamed_percent = unnamed_percent(lookup);
	kp_vec_sort(&batch->lookups, by_unnamed);
	KP_EACH(given, &options->search->given)
		ok = ok && (options->extras.no_functions || is_matched(batch, given) ||
			    warn_unmatched(batch, given));
	return ok;
}
