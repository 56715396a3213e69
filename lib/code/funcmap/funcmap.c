#include "code/funcmap/funcmap.h"

#include "base/macros.h"
#include "code/funcmap/gaps.h"

struct kp_funcmap {
	struct kp_candidates evidence;
	struct kp_image image;
	kp_functions known, unsized;
	struct kp_gaps *gaps;
};

struct kp_funcmap *kp_funcmap_create(struct kp_candidates *evidence, struct kp_image *image,
				     struct kp_error *err)
{
	KP_AUTO(kp_funcmap_destroy_p) struct kp_funcmap *map = calloc(1, sizeof *map);
	if (!map) {
		kp_candidates_deinit(evidence);
		kp_image_deinit(image);
		return kp_no_memory_null(err);
	}
	map->evidence = *evidence;
	map->image = *image;
	*evidence = (struct kp_candidates){ 0 };
	*image = (struct kp_image){ 0 };

	KP_EACH(entry, &map->image.entries) {
		struct kp_function start = { *entry, *entry, NULL, KP_NAME_NONE, KP_BOUNDS_DISASM };
		if (!kp_candidates_add(&map->evidence, start, KP_BINDING_LOCAL))
			return kp_no_memory_null(err);
	}
	if (!kp_candidates_merge(&map->evidence, &map->image.code, kp_can_disassemble(&map->image),
				 &map->known, &map->unsized))
		return kp_no_memory_null(err);
	map->gaps = kp_gaps_create(&map->image, &map->known, &map->unsized);
	return map->gaps ? KP_TAKE(map) : kp_no_memory_null(err);
}

void kp_funcmap_destroy(struct kp_funcmap *map)
{
	if (!map)
		return;
	kp_gaps_destroy(map->gaps);
	kp_candidates_deinit(&map->evidence);
	kp_image_deinit(&map->image);
	kp_vec_deinit(&map->known);
	kp_vec_deinit(&map->unsized);
	free(map);
}

void kp_funcmap_set_progress(struct kp_funcmap *map,
			     void (*progress)(void *context, uint64_t bytes), void *context)
{
	kp_gaps_set_progress(map->gaps, progress, context);
}

/* Returns false outside the code. Else *function is set, and *padding says if that is all it is. */
static bool find(struct kp_funcmap *map, uint64_t address, struct kp_function *function,
		 bool *padding)
{
	const struct kp_function *known = kp_functions_find(&map->known, address);
	*padding = false;
	if (known)
		*function = *known;
	return known || kp_gaps_find(map->gaps, address, function, padding);
}

bool kp_funcmap_find(struct kp_funcmap *map, uint64_t address, struct kp_function *function)
{
	bool padding;
	return find(map, address, function, &padding);
}

bool kp_funcmap_next(struct kp_funcmap *map, uint64_t address, struct kp_function *function)
{
	for (bool padding;;) {
		if (!find(map, address, function, &padding)) {
			const struct kp_range *code =
				kp_vec_above(&map->image.code, start, address);
			if (!code)
				return false;
			address = code->start;
		} else if (padding) {
			address = function->end;
		} else {
			return true;
		}
	}
}

/* Steps through a sorted list from an index, to the first function with a name. */
static const struct kp_function *first_named(const kp_functions *list, size_t index, size_t step)
{
	for (; index < list->count; index += step) {
		if (list->items[index].name)
			return &list->items[index];
	}
	return NULL;
}

const struct kp_function *kp_funcmap_name_before(const struct kp_funcmap *map, uint64_t address)
{
	const size_t backwards = SIZE_MAX;
	const struct kp_function *sized =
		first_named(&map->known, kp_vec_rank(&map->known, start, address) - 1, backwards);
	const struct kp_function *unsized = first_named(
		&map->unsized, kp_vec_rank(&map->unsized, start, address) - 1, backwards);
	return !sized || (unsized && unsized->start > sized->start) ? unsized : sized;
}

const struct kp_function *kp_funcmap_name_after(const struct kp_funcmap *map, uint64_t address)
{
	const struct kp_function *sized =
		first_named(&map->known, kp_vec_rank(&map->known, start, address), 1);
	const struct kp_function *unsized =
		first_named(&map->unsized, kp_vec_rank(&map->unsized, start, address), 1);
	return !sized || (unsized && unsized->start < sized->start) ? unsized : sized;
}

const struct kp_image *kp_funcmap_image(const struct kp_funcmap *map)
{
	return &map->image;
}
