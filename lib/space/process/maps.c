#include "space/process/maps.h"

#include <search.h>

#include "base/containers/vec.h"

struct kp_maps {
	void *tree; /* of struct kp_mapping, which never overlap */
	size_t references;

	/* An array is much faster to search, and is made once the tree has been searched for as
	 * long as that takes. Any change drops it. */
	KP_VEC(struct indexed {
		uint64_t start;
		const struct kp_mapping *mapping;
	}) index;
	size_t count, searches;
};

struct copy {
	struct kp_maps *to;
	bool ok;
};

struct search {
	bool (*test)(const struct kp_mapping *mapping, const void *context);
	const void *context;
	const struct kp_mapping *found;
};

/* Mappings that overlap compare equal, so a search finds one that is in the way. */
static int compare(const void *first, const void *second)
{
	const struct kp_mapping *a = first;
	const struct kp_mapping *b = second;
	return a->end <= b->start ? -1 : a->start >= b->end;
}

static void free_mapping(void *mapping)
{
	kp_mapped_file_release(((struct kp_mapping *)mapping)->file);
	free(mapping);
}

struct kp_maps *kp_maps_share(struct kp_maps *maps)
{
	if (maps)
		maps->references++;
	return maps;
}

void kp_maps_release(struct kp_maps *maps)
{
	if (!maps || --maps->references)
		return;
	tdestroy(maps->tree, free_mapping);
	kp_vec_deinit(&maps->index);
	free(maps);
}

/* Inserts a copy, with a reference of its own, where nothing is in the way. */
static bool insert(struct kp_maps *maps, struct kp_mapping mapping)
{
	struct kp_mapping *copy = malloc(sizeof *copy);
	if (!copy)
		return false;
	*copy = mapping;
	if (!tsearch(copy, &maps->tree, compare)) {
		free(copy);
		return false;
	}
	kp_mapped_file_retain(mapping.file);
	maps->count++;
	return true;
}

static void copy_node(const void *node, VISIT visit, void *context)
{
	struct copy *copy = context;
	if (visit == postorder || visit == leaf)
		copy->ok = copy->ok && insert(copy->to, **(struct kp_mapping *const *)node);
}

static bool unshare_table(struct kp_maps **maps)
{
	if (*maps && (*maps)->references == 1)
		return true;
	struct copy copy = { calloc(1, sizeof *copy.to), true };
	if (!copy.to)
		return false;
	copy.to->references = 1;
	if (*maps)
		twalk_r((*maps)->tree, copy_node, &copy);
	kp_maps_release(*maps);
	*maps = copy.to;
	return copy.ok;
}

static bool clear_range(struct kp_maps *maps, const struct kp_mapping *range)
{
	bool ok = true;
	for (struct kp_mapping **node; ok && (node = tfind(range, &maps->tree, compare));) {
		struct kp_mapping *old = *node;
		tdelete(old, &maps->tree, compare);
		maps->count--;

		struct kp_mapping below = *old;
		struct kp_mapping above = *old;
		below.end = range->start;
		above.start = range->end;
		above.offset += above.start - old->start;
		ok = (below.start >= below.end || insert(maps, below)) &&
		     (above.start >= above.end || insert(maps, above));
		free_mapping(old);
	}
	return ok;
}

bool kp_maps_add(struct kp_maps **maps, struct kp_mapping mapping)
{
	bool ok = unshare_table(maps);
	if (ok)
		(*maps)->index.count = (*maps)->searches = 0;
	ok = ok && clear_range(*maps, &mapping) && insert(*maps, mapping);
	kp_mapped_file_release(mapping.file);
	return ok;
}

static void test_node(const void *node, VISIT visit, void *context)
{
	struct search *search = context;
	const struct kp_mapping *mapping = *(struct kp_mapping *const *)node;
	if ((visit == postorder || visit == leaf) && search->test(mapping, search->context))
		search->found = mapping;
}

const struct kp_mapping *kp_maps_search(const struct kp_maps *maps,
					bool (*test)(const struct kp_mapping *mapping,
						     const void *context),
					const void *context)
{
	struct search search = { test, context, NULL };
	if (maps)
		twalk_r(maps->tree, test_node, &search);
	return search.found;
}

static void index_node(const void *node, VISIT visit, void *context)
{
	struct kp_maps *maps = context;
	const struct kp_mapping *mapping = *(struct kp_mapping *const *)node;
	if (visit == postorder || visit == leaf)
		maps->index.items[maps->index.count++] =
			(struct indexed){ mapping->start, mapping };
}

const struct kp_mapping *kp_maps_find(struct kp_maps *maps, uint64_t address)
{
	if (!maps || address == UINT64_MAX)
		return NULL;
	if (!maps->index.count && maps->searches++ > maps->count &&
	    kp_vec_reserve(&maps->index, maps->count))
		twalk_r(maps->tree, index_node, maps);
	if (maps->index.count) {
		const struct indexed *entry = kp_vec_floor(&maps->index, start, address);
		return entry && address < entry->mapping->end ? entry->mapping : NULL;
	}
	struct kp_mapping point = { .start = address, .end = address + 1 };
	struct kp_mapping *const *node = tfind(&point, &maps->tree, compare);
	return node ? *node : NULL;
}
