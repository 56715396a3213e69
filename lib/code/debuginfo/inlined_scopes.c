#include "code/debuginfo/inlined_scopes.h"

#include <dwarf.h>

#include "base/macros.h"

enum {
	MAX_DEPTH = 1000
};

static bool next_range(const struct kp_inlined_scopes *scopes, Dwarf_Die *die,
		       struct kp_dwarf_ranges *ranges)
{
	return scopes->split ? kp_split_next_range(scopes->split, die, ranges)
			     : kp_dwarf_next_range(die, ranges);
}

static bool add_scope(struct kp_inlined_scopes *scopes, Dwarf_Die *die, uint32_t outer)
{
	uint32_t index = (uint32_t)scopes->list.count;
	bool ok = kp_vec_push(&scopes->list, (struct kp_inlined_scope){ *die, .outer = outer });
	for (struct kp_dwarf_ranges each = { 0 }; ok && next_range(scopes, die, &each);)
		ok = each.range.start >= each.range.end ||
		     kp_vec_push(&scopes->ranges,
				 (struct kp_inlined_range){ each.range, index, 0 });
	return ok;
}

static bool is_discarded(struct kp_inlined_scopes *scopes, Dwarf_Die *function)
{
	struct kp_dwarf_ranges first = { 0 };
	if (!next_range(scopes, function, &first) || first.range.start)
		return false;
	scopes->discarded_end = KP_MAX(scopes->discarded_end, first.range.end);
	return true;
}

static bool may_hold_code(int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static bool walk(struct kp_inlined_scopes *scopes, Dwarf_Die *parent, uint32_t outer,
		 unsigned int depth)
{
	Dwarf_Die die;
	if (depth == MAX_DEPTH || dwarf_child(parent, &die))
		return true;
	do {
		int tag = dwarf_tag(&die);
		uint32_t inner = outer;
		if (!may_hold_code(tag) || (tag == DW_TAG_subprogram && is_discarded(scopes, &die)))
			continue;
		if (tag == DW_TAG_subprogram) {
			inner = KP_NO_SCOPE;
		} else if (tag == DW_TAG_inlined_subroutine) {
			inner = (uint32_t)scopes->list.count;
			if (!add_scope(scopes, &die, outer))
				return false;
		}
		if (!walk(scopes, &die, inner, depth + 1))
			return false;
	} while (dwarf_siblingof(&die, &die) == 0);
	return true;
}

static int by_start(const void *first, const void *second)
{
	const struct kp_inlined_range *a = first;
	const struct kp_inlined_range *b = second;
	return KP_COMPARE(a->code.start, b->code.start) ?: KP_COMPARE(a->scope, b->scope);
}

bool kp_inlined_scopes_init(struct kp_inlined_scopes *scopes, Dwarf_Die *unit,
			    struct kp_split_unit *split)
{
	*scopes = (struct kp_inlined_scopes){ .split = split };
	if (!walk(scopes, split ? &split->die : unit, KP_NO_SCOPE, 0))
		return false;
	kp_vec_sort_on(&scopes->ranges, code.start, by_start);
	struct kp_inlined_range *ranges = scopes->ranges.items;
	for (uint32_t i = 0; i < scopes->ranges.count; i++) {
		uint32_t overlapped = i ? i - 1 : KP_NO_SCOPE;
		while (overlapped != KP_NO_SCOPE &&
		       ranges[overlapped].code.end <= ranges[i].code.start)
			overlapped = ranges[overlapped].overlapped;
		ranges[i].overlapped = overlapped;
	}
	return true;
}

void kp_inlined_scopes_deinit(struct kp_inlined_scopes *scopes)
{
	kp_vec_deinit(&scopes->list);
	kp_vec_deinit(&scopes->ranges);
}

/* Among the scopes that contain an address, the innermost has the highest index. */
uint32_t kp_inlined_scopes_find(const struct kp_inlined_scopes *scopes, uint64_t address)
{
	uint32_t found = KP_NO_SCOPE;
	size_t rank = kp_vec_rank(&scopes->ranges, code.start, address);
	for (uint32_t i = rank ? (uint32_t)rank - 1 : KP_NO_SCOPE; i != KP_NO_SCOPE;
	     i = scopes->ranges.items[i].overlapped) {
		const struct kp_inlined_range *range = &scopes->ranges.items[i];
		if (address < range->code.end && (found == KP_NO_SCOPE || range->scope > found))
			found = range->scope;
	}
	return found;
}
