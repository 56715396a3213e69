#include "profile/transform/merge.h"

#include "base/macros.h"
#include "profile/transform/merge_metadata.h"
#include "profile/transform/upgrade_names.h"

/* The records of the merger's sets. Each is its key, and then what it stands for in the sum. */

struct module_record {
	const char *name, *path; /* NULL if there is a build id */
	uint64_t alone;          /* the number of the run, for a module that joins no other */
	struct kp_build_id build_id;
	uint8_t kind, file_offsets, is_placed, unused[4];
	uint64_t id;
};

struct function_record {
	uint64_t module, start, end;
	const char *name; /* NULL if its module has a build id */
	uint64_t id;
	uint64_t clues_from; /* whose clues it has: the number of a profile, and an index there */
};

/* The catalog would search all its drivers, or all its cgroups, for each. */
struct name_record {
	const char *name;
	uint64_t guessed;
	uint64_t id;
};

struct kp_merger {
	size_t count;
	struct kp_profile first; /* until there is a second */
	struct kp_profile sum;
	struct kp_bins bins;
	struct kp_dense_map modules, drivers, cgroups, functions, lines, excerpts, clues;
};

typedef KP_VEC(uint32_t) indices;

/* Where the things of one profile are in the sum. */
struct addend {
	struct kp_profile *profile;
	uint8_t events[KP_MAX_EVENTS];
	uint32_t first_run, first_process, first_thread;
	indices modules, functions, lines, drivers, cgroups;
};

static void addend_deinit(struct addend *addend)
{
	kp_vec_deinit(&addend->modules);
	kp_vec_deinit(&addend->functions);
	kp_vec_deinit(&addend->lines);
	kp_vec_deinit(&addend->drivers);
	kp_vec_deinit(&addend->cgroups);
}

struct kp_merger *kp_merger_create(size_t bin_memory)
{
	KP_AUTO(kp_merger_destroy_p) struct kp_merger *merger = malloc(sizeof *merger);
	if (!merger)
		return NULL;
	*merger = (struct kp_merger){
		.modules = kp_dense_map_make(offsetof(struct module_record, id),
					     sizeof(struct module_record)),
		.drivers = kp_dense_map_make(offsetof(struct name_record, id),
					     sizeof(struct name_record)),
		.cgroups = kp_dense_map_make(offsetof(struct name_record, id),
					     sizeof(struct name_record)),
		.functions = kp_dense_map_make(offsetof(struct function_record, id),
					       sizeof(struct function_record)),
		.lines = kp_dense_map_make(sizeof(struct kp_line), sizeof(struct kp_line)),
		.excerpts = kp_dense_map_make(3 * sizeof(uint64_t), 3 * sizeof(uint64_t)),
		.clues = kp_dense_map_make(2 * sizeof(uint64_t), 2 * sizeof(uint64_t)),
	};
	struct kp_error ignored;
	return kp_profile_init(&merger->sum, &ignored) == 0 &&
			       kp_bins_init(&merger->bins, bin_memory)
		       ? KP_TAKE(merger)
		       : NULL;
}

void kp_merger_destroy(struct kp_merger *merger)
{
	if (!merger)
		return;
	kp_profile_deinit(&merger->first);
	kp_profile_deinit(&merger->sum);
	kp_bins_deinit(&merger->bins);
	kp_dense_map_deinit(&merger->modules);
	kp_dense_map_deinit(&merger->drivers);
	kp_dense_map_deinit(&merger->cgroups);
	kp_dense_map_deinit(&merger->functions);
	kp_dense_map_deinit(&merger->lines);
	kp_dense_map_deinit(&merger->excerpts);
	kp_dense_map_deinit(&merger->clues);
	free(merger);
}

/* The functions that return bool give false if memory ran out. */

static bool pool(struct kp_merger *merger, const char **text)
{
	return kp_reintern(merger->sum.catalog.strings, text);
}

static uint32_t moved(const indices *list, uint32_t index)
{
	return index == KP_NONE ? KP_NONE : list->items[index];
}

static uint32_t moved_line(const struct addend *addend, uint32_t id)
{
	return id == KP_NO_LINE ? KP_NO_LINE : addend->lines.items[id - 1];
}

static bool add_module(struct kp_merger *merger, struct addend *addend, uint32_t index)
{
	struct kp_module module = addend->profile->catalog.modules.items[index];
	if (!pool(merger, &module.name) || !pool(merger, &module.path) ||
	    !pool(merger, &module.problem) || !pool(merger, &module.remedy) ||
	    !pool(merger, &module.package))
		return false;
	bool is_kernel = module.kind == KP_MODULE_KERNEL;
	struct module_record key = {
		.name = module.build_id.size ? NULL : module.name,
		.path = module.build_id.size ? NULL : module.path,
		.alone = module.kind == KP_MODULE_JIT ? (uint64_t)merger->count << 32 | index : 0,
		.build_id = module.build_id,
		.kind = (uint8_t)module.kind,
		.file_offsets = module.file_offsets,
		.is_placed = is_kernel && module.text_start,
	};
	struct module_record *record = kp_dense_map_insert(&merger->modules, &key);
	if (!record || (!record->id && !kp_vec_push(&merger->sum.catalog.modules, module)))
		return false;
	record->id = record->id ?: merger->sum.catalog.modules.count;

	struct kp_module *entry = &merger->sum.catalog.modules.items[record->id - 1];
	entry->has_author &= module.has_author && module.author == entry->author;
	entry->stripped &= module.stripped;
	entry->package = entry->package ?: module.package;
	if (!entry->problem) {
		entry->problem = module.problem;
		entry->remedy = module.remedy;
	}
	return kp_vec_push(&addend->modules, (uint32_t)record->id - 1) &&
	       (!key.is_placed || kp_move_kernel(addend->profile, index, entry->text_start));
}

static bool add_driver(struct kp_merger *merger, struct addend *addend, struct kp_driver driver)
{
	if (!pool(merger, &driver.name))
		return false;
	struct name_record *record = kp_dense_map_insert(
		&merger->drivers, &(struct name_record){ driver.name, driver.guessed, 0 });
	if (!record || (!record->id && !kp_vec_push(&merger->sum.catalog.drivers, driver)))
		return false;
	record->id = record->id ?: merger->sum.catalog.drivers.count;
	return kp_vec_push(&addend->drivers, (uint32_t)record->id - 1);
}

static bool add_cgroup(struct kp_merger *merger, struct addend *addend, const char *path)
{
	if (!pool(merger, &path))
		return false;
	struct name_record *record =
		kp_dense_map_insert(&merger->cgroups, &(struct name_record){ .name = path });
	if (!record || (!record->id && !kp_vec_push(&merger->sum.catalog.cgroups, path)))
		return false;
	record->id = record->id ?: merger->sum.catalog.cgroups.count;
	return kp_vec_push(&addend->cgroups, (uint32_t)record->id - 1);
}

static bool add_tasks(kp_task_list *sum, const kp_task_list *tasks)
{
	KP_EACH(task, tasks) {
		if (kp_catalog_add_task(sum, task->id, task->name) == KP_NONE)
			return sum->count >= KP_MAX_TASKS;
	}
	return true;
}

static bool add_catalog(struct kp_merger *merger, struct addend *addend)
{
	const struct kp_catalog *catalog = &addend->profile->catalog;
	struct kp_catalog *sum = &merger->sum.catalog;
	bool ok = true;
	for (uint32_t i = 0; i < catalog->modules.count; i++)
		ok = ok && add_module(merger, addend, i);
	KP_EACH(driver, &catalog->drivers)
		ok = ok && add_driver(merger, addend, *driver);
	KP_EACH(cgroup, &catalog->cgroups)
		ok = ok && add_cgroup(merger, addend, *cgroup);
	addend->first_process = (uint32_t)sum->processes.count;
	addend->first_thread = (uint32_t)sum->threads.count;
	return ok && add_tasks(&sum->processes, &catalog->processes) &&
	       add_tasks(&sum->threads, &catalog->threads);
}

static bool add_lines(struct kp_merger *merger, struct addend *addend)
{
	KP_EACH(each, &addend->profile->lines) {
		struct kp_line line = *each;
		line.caller = moved_line(addend, line.caller);
		const struct kp_line *copy = pool(merger, &line.file) && pool(merger, &line.inlined)
						     ? kp_dense_map_insert(&merger->lines, &line)
						     : NULL;
		if (!copy ||
		    !kp_vec_push(&addend->lines,
				 (uint32_t)(copy - (struct kp_line *)merger->lines.records) + 1))
			return false;
	}
	return true;
}

static bool add_function(struct kp_merger *merger, struct addend *addend, uint32_t module,
			 uint32_t index)
{
	struct kp_function function = addend->profile->functions.items[index];
	if (!pool(merger, &function.name))
		return false;
	bool one_build = merger->sum.catalog.modules.items[module].build_id.size;
	struct function_record *record = kp_dense_map_insert(
		&merger->functions,
		&(struct function_record){ module, function.start, function.end,
					   .name = one_build ? NULL : function.name });
	if (!record || (!record->id && !kp_vec_push(&merger->sum.functions, function)))
		return false;
	record->id = record->id ?: merger->sum.functions.count;
	struct kp_function *entry = &merger->sum.functions.items[record->id - 1];
	if (kp_function_outranks(&function, entry))
		*entry = function;
	addend->functions.items[index] = (uint32_t)record->id - 1;
	return true;
}

/* Rewrites the sites in place, in the terms of the sum. */
static bool add_sites(struct kp_merger *merger, struct addend *addend)
{
	while (addend->functions.count < addend->profile->functions.count) {
		if (!kp_vec_push(&addend->functions, KP_NONE))
			return false;
	}
	KP_EACH(site, &addend->profile->sites) {
		site->module = moved(&addend->modules, site->module);
		if (site->function != KP_NONE &&
		    moved(&addend->functions, site->function) == KP_NONE &&
		    !add_function(merger, addend, site->module, site->function))
			return false;
		site->function = moved(&addend->functions, site->function);
		site->line = moved_line(addend, site->line);
		site->epoch = 0;
	}
	return true;
}

/* Sets *is_new if the set did not have the key. */
static bool remember(struct kp_dense_map *set, const uint64_t *key, bool *is_new)
{
	size_t count = set->count;
	bool ok = kp_dense_map_insert(set, key);
	*is_new = set->count > count;
	return ok;
}

static bool add_clues(struct kp_merger *merger, const struct addend *addend)
{
	KP_EACH(each, &addend->profile->clues) {
		struct kp_clue clue = *each;
		clue.function = moved(&addend->functions, clue.function);
		if (clue.function == KP_NONE)
			continue;
		bool wanted;
		if (clue.kind == KP_CLUE_IRQ_ENABLE) {
			if (!remember(&merger->clues, (uint64_t[]){ clue.function, clue.number },
				      &wanted))
				return false;
		} else {
			struct function_record *record =
				kp_dense_map_at(&merger->functions, clue.function);
			/* One profile has the function twice if it has two copies of the file. */
			uint64_t source = (uint64_t)merger->count << 32 | each->function;
			record->clues_from = record->clues_from ?: source;
			wanted = record->clues_from == source;
		}
		if (wanted && !(pool(merger, &clue.text) && kp_vec_push(&merger->sum.clues, clue)))
			return false;
	}
	return true;
}

static bool add_excerpts(struct kp_merger *merger, const struct addend *addend)
{
	KP_EACH(excerpt, &addend->profile->excerpts) {
		excerpt->function = moved(&addend->functions, excerpt->function);
		bool is_new;
		bool ok = remember(
			&merger->excerpts,
			(uint64_t[]){ excerpt->function, excerpt->start, excerpt->bytes.count },
			&is_new);
		if (ok && (!is_new || excerpt->function == KP_NONE))
			continue;
		KP_EACH(label, &excerpt->labels)
			ok = ok && pool(merger, &label->name);
		KP_EACH(mark, &excerpt->marks)
			mark->line = moved_line(addend, mark->line);
		if (!ok || !kp_vec_push(&merger->sum.excerpts, *excerpt))
			return false;
		*excerpt = (struct kp_excerpt){ 0 };
	}
	return true;
}

static uint32_t moved_task(const kp_task_list *sum, uint32_t first, uint32_t index)
{
	return index != KP_NONE && first + index < sum->count ? first + index : KP_NONE;
}

static bool add_bins(struct kp_merger *merger, const struct addend *addend)
{
	const struct kp_profile *profile = addend->profile;
	const struct kp_catalog *sum = &merger->sum.catalog;
	KP_AUTO_VEC kp_sites callers = { 0 };
	KP_EACH(each, &profile->bins) {
		callers.count = 0;
		for (struct kp_bin frame = *each; kp_bin_to_caller(profile, &frame);) {
			if (!kp_vec_push(&callers, *kp_bin_site(profile, &frame)))
				return false;
		}
		struct kp_bin bin = *each;
		struct kp_bin_key *key = &bin.key;
		key->process = moved_task(&sum->processes, addend->first_process, key->process);
		key->thread = moved_task(&sum->threads, addend->first_thread, key->thread);
		key->cgroup = moved(&addend->cgroups, key->cgroup);
		key->driver = moved(&addend->drivers, key->driver);
		key->run += addend->first_run;
		key->event = addend->events[key->event];
		if (!kp_bins_add(&merger->bins, bin, kp_bin_site(profile, each), &callers))
			return false;
	}
	return true;
}

static int add(struct kp_merger *merger, struct kp_profile *profile, struct kp_error *err)
{
	KP_AUTO(addend_deinit)
	struct addend addend = { .profile = profile,
				 .first_run = (uint32_t)merger->sum.parts.count };
	merger->count++;
	if (kp_merge_metadata(&merger->sum, profile, addend.events, err))
		return -1;
	bool ok = add_catalog(merger, &addend) && add_lines(merger, &addend) &&
		  add_sites(merger, &addend) && add_clues(merger, &addend) &&
		  add_excerpts(merger, &addend) && add_bins(merger, &addend);
	return ok ? 0 : kp_no_memory(err);
}

static bool holds_first(const struct kp_merger *merger)
{
	return merger->first.event_count;
}

static struct kp_profile take(struct kp_profile *profile)
{
	struct kp_profile taken = *profile;
	*profile = (struct kp_profile){ 0 };
	return taken;
}

int kp_merger_add(struct kp_merger *merger, struct kp_profile *profile, struct kp_error *err)
{
	if (!merger->count && !holds_first(merger)) {
		merger->first = take(profile);
		return 0;
	}
	KP_AUTO(kp_profile_deinit) struct kp_profile first = take(&merger->first);
	return (merger->count ? 0 : add(merger, &first, err)) ?: add(merger, profile, err);
}

int kp_merger_finish(struct kp_merger *merger, struct kp_profile *sum, struct kp_error *err)
{
	*sum = take(holds_first(merger) ? &merger->first : &merger->sum);
	if (!merger->count)
		return 0;
	sum->coverage.least_detail = KP_MAX(sum->coverage.least_detail, merger->bins.least_detail);
	if (!kp_bins_take(&merger->bins, &sum->bins))
		return kp_no_memory(err);
	kp_stacks_take(&merger->bins.stacks, &sum->sites, &sum->frames);
	sum->lines = (kp_lines){ KP_TAKE(merger->lines.records), merger->lines.count,
				 merger->lines.count };
	return kp_merge_metadata_finish(sum) && kp_share_names(sum) ? 0 : kp_no_memory(err);
}
