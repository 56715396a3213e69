/* maps.c - the invariants of a function map: see properties.h. */
#include "properties.h"

void broken(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
	abort();
}

static void check_found_at(struct kp_funcmap *map, uint64_t address,
			   const struct kp_function *walked)
{
	struct kp_function found;
	insist(kp_funcmap_find(map, address, &found));
	insist(found.start == walked->start && found.end == walked->end);
	insist(found.name == walked->name && found.named_by == walked->named_by &&
	       found.bounded_by == walked->bounded_by);
}

kp_functions check_map(struct kp_funcmap *map)
{
	kp_functions all = { 0 };
	struct kp_function function;
	for (uint64_t done = 0; kp_funcmap_next(map, done, &function); done = function.end) {
		insist(done <= function.start && function.start < function.end);
		const struct kp_range *code =
			kp_ranges_find(&kp_funcmap_image(map)->code, function.start);
		insist(code && function.end <= code->end);
		insist(kp_function_is_named(&function) == (function.name != NULL));
		check_found_at(map, function.start, &function);
		check_found_at(map, function.end - 1, &function);
		insist(kp_vec_push(&all, function));
	}
	return all;
}
