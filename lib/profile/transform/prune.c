#include "profile/transform/prune.h"

enum list {
	FRAMES,
	SITES,
	FUNCTIONS,
	LINES,
	MODULES,
	DRIVERS,
	PROCESSES,
	THREADS,
	CGROUPS,
	LIST_COUNT,
};

/* References are followed twice: to mark the entries in use, and then to renumber them. An entry's
 * id is 0 if it is unused; otherwise 1 at first, and later its new index plus one. */
struct pruning {
	uint32_t *ids[LIST_COUNT];
	bool renumbering;
};

static void pruning_deinit(struct pruning *pruning)
{
	for (enum list list = 0; list < LIST_COUNT; list++)
		free(pruning->ids[list]);
}

static void follow(struct pruning *pruning, enum list list, uint32_t *index)
{
	if (*index == KP_NONE)
		return;
	if (pruning->renumbering)
		*index = pruning->ids[list][*index] - 1;
	else
		pruning->ids[list][*index] = 1;
}

static void follow_line(struct pruning *pruning, uint32_t *id)
{
	uint32_t index = *id - 1; /* so KP_NO_LINE is KP_NONE */
	follow(pruning, LINES, &index);
	*id = index + 1;
}

/* A frame or a line refers only to earlier ones, so those lists are walked backwards. */
static void follow_all(struct pruning *pruning, struct kp_profile *profile)
{
	KP_EACH(bin, &profile->bins) {
		follow(pruning, SITES, &bin->key.site);
		follow(pruning, FRAMES, &bin->key.callers);
		follow(pruning, PROCESSES, &bin->key.process);
		follow(pruning, THREADS, &bin->key.thread);
		follow(pruning, CGROUPS, &bin->key.cgroup);
		follow(pruning, DRIVERS, &bin->key.driver);
	}
	for (size_t i = profile->frames.count; i--;) {
		if (!pruning->ids[FRAMES][i])
			continue;
		follow(pruning, SITES, &profile->frames.items[i].site);
		follow(pruning, FRAMES, &profile->frames.items[i].caller);
	}
	for (size_t i = 0; i < profile->sites.count; i++) {
		if (!pruning->ids[SITES][i])
			continue;
		follow(pruning, MODULES, &profile->sites.items[i].module);
		follow(pruning, FUNCTIONS, &profile->sites.items[i].function);
		follow_line(pruning, &profile->sites.items[i].line);
	}
	KP_EACH(excerpt, &profile->excerpts) {
		if (!pruning->ids[FUNCTIONS][excerpt->function])
			continue;
		KP_EACH(mark, &excerpt->marks)
			follow_line(pruning, &mark->line);
	}
	for (size_t i = profile->lines.count; i--;) {
		if (pruning->ids[LINES][i])
			follow_line(pruning, &profile->lines.items[i].caller);
	}
}

/* Clues and excerpts are kept only if their function is. */
static void compact_clues_and_excerpts(struct kp_profile *profile, const uint32_t *function_ids)
{
	size_t kept = 0;
	KP_EACH(clue, &profile->clues) {
		clue->function = function_ids[clue->function] - 1;
		if (clue->function != KP_NONE)
			profile->clues.items[kept++] = *clue;
	}
	profile->clues.count = kept;

	kept = 0;
	KP_EACH(excerpt, &profile->excerpts) {
		excerpt->function = function_ids[excerpt->function] - 1;
		if (excerpt->function != KP_NONE)
			profile->excerpts.items[kept++] = *excerpt;
		else
			kp_excerpt_deinit(excerpt);
	}
	profile->excerpts.count = kept;
}

static void free_unused_names(const kp_task_list *tasks, const uint32_t *ids)
{
	for (size_t i = 0; i < tasks->count; i++) {
		if (!ids[i])
			kp_task_deinit(&tasks->items[i]);
	}
}

/* A vector of any type. */
struct table {
	void *items;
	size_t *count;
	size_t item_size;
};

#define TABLE(vec) ((struct table){ (vec).items, &(vec).count, sizeof *(vec).items })

static void assign_ids(struct table table, uint32_t *ids)
{
	uint32_t used = 0;
	for (size_t i = 0; i < *table.count; i++)
		ids[i] = ids[i] ? ++used : 0;
}

static void compact(struct table table, const uint32_t *ids)
{
	char *items = table.items;
	size_t kept = 0;
	for (size_t i = 0; i < *table.count; i++) {
		if (ids[i])
			memmove(items + kept++ * table.item_size, items + i * table.item_size,
				table.item_size);
	}
	*table.count = kept;
}

bool kp_profile_prune(struct kp_profile *profile)
{
	struct kp_catalog *catalog = &profile->catalog;
	const struct table tables[LIST_COUNT] = {
		[FRAMES] = TABLE(profile->frames),       [SITES] = TABLE(profile->sites),
		[FUNCTIONS] = TABLE(profile->functions), [LINES] = TABLE(profile->lines),
		[MODULES] = TABLE(catalog->modules),     [DRIVERS] = TABLE(catalog->drivers),
		[PROCESSES] = TABLE(catalog->processes), [THREADS] = TABLE(catalog->threads),
		[CGROUPS] = TABLE(catalog->cgroups),
	};
	KP_AUTO(pruning_deinit) struct pruning pruning = { 0 };
	for (enum list list = 0; list < LIST_COUNT; list++) {
		pruning.ids[list] = calloc(*tables[list].count + 1, sizeof *pruning.ids[list]);
		if (!pruning.ids[list])
			return false;
	}
	follow_all(&pruning, profile);
	for (enum list list = 0; list < LIST_COUNT; list++)
		assign_ids(tables[list], pruning.ids[list]);
	pruning.renumbering = true;
	follow_all(&pruning, profile);

	compact_clues_and_excerpts(profile, pruning.ids[FUNCTIONS]);
	free_unused_names(&catalog->processes, pruning.ids[PROCESSES]);
	free_unused_names(&catalog->threads, pruning.ids[THREADS]);
	for (enum list list = 0; list < LIST_COUNT; list++)
		compact(tables[list], pruning.ids[list]);
	return true;
}
