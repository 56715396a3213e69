#include "symbolize/batch.h"

#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "space/kernel/find_vmlinux.h"
#include "symbolize/lines.h"

void kp_batch_deinit(struct kp_batch *inquiry)
{
	KP_EACH(lookup, &inquiry->lookups)
		kp_lookup_deinit(lookup);
	kp_vec_deinit(&inquiry->lookups);
	kp_vec_deinit(&inquiry->queries);
	kp_vec_deinit(&inquiry->asked);
}

static int by_order(const void *first, const void *second)
{
	const struct kp_site_ref *a = first;
	const struct kp_site_ref *b = second;
	return KP_COMPARE(a->order, b->order) ?: KP_COMPARE(a->site, b->site);
}

static bool list_queries(struct kp_batch *inquiry)
{
	struct kp_profile *profile = inquiry->profile;
	KP_EACH(site, &profile->sites) {
		uint64_t order = (uint64_t)site->module << 32 | (uint32_t)site->address;
		if (!kp_vec_push(&inquiry->queries,
				 (struct kp_site_ref){ .site = site, .order = order }))
			return false;
	}
	double busy[KP_MAX_EVENTS] = { 0 };
	KP_EACH(bin, &profile->bins)
		busy[bin->key.event] +=
			bin->key.context == KP_CONTEXT_IDLE ? 0 : (double)bin->value.weight;
	KP_EACH(bin, &profile->bins) {
		struct kp_site_ref *query = &inquiry->queries.items[bin->key.site];
		query->hits += bin->value.hits;
		query->percent +=
			100 * (double)bin->value.weight / KP_MAX(busy[bin->key.event], 1.0);
	}
	kp_vec_sort_on(&inquiry->queries, order, by_order);
	return true;
}

bool kp_batch_open_binary(const struct kp_batch *inquiry, struct kp_lookup *lookup,
			  kp_site_refs queries)
{
	struct kp_catalog *catalog = &inquiry->profile->catalog;
	struct kp_module *module = &catalog->modules.items[lookup->module];
	KP_AUTO(kp_elf_deinit) struct kp_elf elf = { 0 };
	struct kp_error problem;
	if (kp_elf_init(&elf, lookup->fd, &problem)) {
		kp_catalog_set_problem(catalog, lookup->module, &problem);
		return false;
	}

	kp_elf_restore_code(&elf, module->mapped_offset, module->mapped_size);
	KP_EACH(query, &queries) {
		uint64_t *address = &query->site->address;
		if (module->file_offsets && *address != KP_ANY_ADDRESS &&
		    !kp_elf_address_at(&elf, *address, address))
			*address = KP_NO_ADDRESS;
	}
	module->file_offsets = false;
	struct kp_debug_owner subject = { *module->path ? module->path : module->name, lookup->fd,
					  &elf, lookup->root };
	lookup->debug_fd =
		kp_keep_fd_if_spare(kp_debug_find(inquiry->naming->search, &subject, &problem));
	if (lookup->debug_fd < 0 && problem.text[0])
		(void)kp_profile_warn(inquiry->profile, "%s", problem.text);
	return true;
}

/* Whatever probes `prepare` adds go after those of the queries. */
static bool add_lookup(struct kp_batch *inquiry, kp_site_refs queries)
{
	struct kp_lookup lookup = kp_lookup_make(KP_LOOKUP_BINARY);
	lookup.module = queries.items[0].site->module;
	uint64_t hits = 0;
	KP_EACH(query, &queries)
		hits += query->hits;
	if (lookup.module == KP_NONE || hits < inquiry->naming->min_hits)
		return true;
	if (!kp_vec_reserve(&lookup.queries, queries.count))
		return false;
	lookup.queries.count = queries.count;
	lookup.name = inquiry->profile->catalog.modules.items[lookup.module].name;
	bool wanted = inquiry->prepare(inquiry, &lookup, queries);
	for (size_t i = 0; i < queries.count; i++) {
		const struct kp_site_ref *query = &queries.items[i];
		lookup.queries.items[i] =
			(struct kp_address_query){ query->site->address,
						   query->site->epoch,
						   inquiry->naming->brief ? 0 : query->hits,
						   KP_NONE,
						   KP_NO_LINE,
						   query->percent };
	}
	if (wanted && kp_vec_push(&inquiry->asked, queries) &&
	    kp_vec_push(&inquiry->lookups, lookup))
		return true;
	kp_lookup_deinit(&lookup);
	return !wanted;
}

static bool take_answer(struct kp_batch *inquiry, struct kp_lookup *lookup, kp_site_refs queries)
{
	struct kp_profile *profile = inquiry->profile;
	uint32_t first = (uint32_t)profile->functions.count;
	bool ok = kp_lines_take(profile, lookup, first);
	KP_EACH(function, &lookup->functions)
		ok = ok && kp_vec_push(&profile->functions, *function);
	KP_EACH(clue, &lookup->clues) {
		clue->function += first;
		ok = ok && kp_vec_push(&profile->clues, *clue);
	}
	return ok && inquiry->take(inquiry, lookup, queries, first);
}

static double unnamed_percent(const struct kp_lookup *lookup)
{
	double percent = 0;
	KP_EACH(probe, &lookup->queries) {
		if (probe->function == KP_NONE ||
		    !kp_function_is_named(&lookup->functions.items[probe->function]))
			percent += probe->percent;
	}
	return lookup->kind == KP_LOOKUP_BINARY ? percent : 0;
}

static int by_unnamed(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_lookup *)b)->unnamed_percent,
			  ((const struct kp_lookup *)a)->unnamed_percent);
}

static bool is_namesake(const char *file, const struct kp_module *module)
{
	if (module->kind == KP_MODULE_DRIVER)
		return strncmp(file, module->name + 1, strlen(module->name) - strlen("[]")) == 0;
	return kp_starts_with(file, module->kind == KP_MODULE_KERNEL ? "vmlinux" : module->name);
}

/* A file that matched nothing was meant for the module of its name, or else for the one that most
 * lacks names. NULL if there is neither. */
static const struct kp_module *meant_for(const struct kp_batch *inquiry,
					 const struct kp_given_file *given)
{
	const struct kp_catalog *catalog = &inquiry->profile->catalog;
	KP_EACH(module, &catalog->modules) {
		if (is_namesake(kp_base_name(given->path), module))
			return module;
	}
	KP_EACH(lookup, &inquiry->lookups) {
		if (catalog->modules.items[lookup->module].kind == KP_MODULE_FILE)
			return &catalog->modules.items[lookup->module];
	}
	return NULL;
}

static bool belongs(const struct kp_batch *inquiry, const struct kp_given_file *given)
{
	if (given->used || !given->build_id.size)
		return given->used;
	KP_EACH(module, &inquiry->profile->catalog.modules) {
		if (kp_build_id_equal(&given->build_id, &module->build_id))
			return true;
	}
	struct kp_build_id running = kp_running_build_id(NULL);
	return kp_build_id_equal(&given->build_id, &running);
}

static bool refuse_unused(const struct kp_batch *inquiry, const struct kp_given_file *given)
{
	const struct kp_module *meant = meant_for(inquiry, given);
	if (!meant)
		return kp_profile_warn(inquiry->profile,
				       "%s was not used: no file that it could belong to had hits",
				       given->path);
	struct kp_error refusal;
	kp_debug_refuse(given->path, &given->build_id, *meant->path ? meant->path : meant->name,
			&meant->build_id, &refusal);
	return kp_profile_warn(inquiry->profile, "%s", refusal.text);
}

bool kp_batch_run(struct kp_batch *inquiry)
{
	struct kp_profile *profile = inquiry->profile;
	const struct kp_symbolize_options *naming = inquiry->naming;
	bool ok = list_queries(inquiry);
	struct kp_site_ref *queries = inquiry->queries.items;
	for (size_t first = 0, end = 0; ok && first < inquiry->queries.count; first = end) {
		while (end < inquiry->queries.count &&
		       queries[end].site->module == queries[first].site->module)
			end++;
		ok = add_lookup(inquiry, (kp_site_refs){ &queries[first], end - first, 0 });
	}
	if (!ok)
		return false;

	struct kp_lookup *lookups = inquiry->lookups.items;
	kp_lines_prepare(profile, naming, lookups, inquiry->lookups.count);
	kp_lookups_run(lookups, inquiry->lookups.count, profile->catalog.strings, naming->progress);
	for (size_t i = 0; i < inquiry->lookups.count; i++)
		ok = ok && take_answer(inquiry, &lookups[i], inquiry->asked.items[i]);

	KP_EACH(lookup, &inquiry->lookups)
		lookup->unnamed_percent = unnamed_percent(lookup);
	kp_vec_sort(&inquiry->lookups, by_unnamed);
	KP_EACH(given, &naming->search->given)
		ok = ok && (belongs(inquiry, given) || refuse_unused(inquiry, given));
	return ok;
}
