/* jump_tables.c - stage 3: find the cases of switches and computed gotos.
 *
 * Data-flow analysis of an indirect jump is fragile, because compilers hoist the table address out
 * of loops. It is also unnecessary. Any address that the code takes is tried as a table: other data
 * will not hold offsets that each land on an instruction of the same function.
 */
#include "base/macros.h"
#include "code/finder/stages.h"

enum {
	MAX_CASES = 1 << 16
};

/* The instructions between two certain entries: one or more whole functions. */
struct region {
	uint32_t first, end;
	bool jumps_indirectly;
};

static struct region region_from(const struct kp_sweep *sweep, uint32_t first)
{
	struct region region = { first, first, false };
	do {
		const struct kp_insn *insn = &sweep->insns.items[region.end++];
		region.jumps_indirectly |=
			insn->flow == KP_FLOW_JUMP && insn->operand != KP_OPERAND_CODE;
	} while (region.end < sweep->insns.count &&
		 !(sweep->insns.items[region.end].marks & KP_IS_ENTRY));
	return region;
}

static uint64_t read_target(const struct kp_jump_table *table, struct kp_cursor *in)
{
	uint64_t entry = 0;
	kp_cursor_read(in, &entry, table->width);
	if (table->is_signed)
		entry = (uint64_t)kp_sign_extend(entry, 8U * table->width);
	return table->base + (entry << table->shift);
}

/* An array of function pointers has the same form as a jump table of absolute addresses. */
static bool looks_like_function(const struct kp_sweep *sweep, struct kp_insn *insn)
{
	return (insn->marks & KP_IS_ENTRY) ||
	       ((insn->marks & KP_AFTER_BARRIER) &&
		kp_insn_address(sweep, insn) % KP_FUNCTION_ALIGNMENT == 0 &&
		kp_sweep_rate(sweep, insn) != KP_ENTRY_NO);
}

static bool read_table(struct kp_sweep *sweep, const struct kp_table_use *use, struct region region,
		       uint64_t limit)
{
	const struct kp_image *image = sweep->finder->image;
	const struct kp_jump_table *table = &use->table;
	struct kp_cursor in = kp_image_bytes(image, (struct kp_range){ table->address, limit });
	size_t first_case = sweep->cases.count;
	bool is_switch = false;
	for (uint32_t left = table->count ?: MAX_CASES; left && in.left >= table->width; left--) {
		uint64_t target = read_target(table, &in);
		struct kp_insn *insn = kp_sweep_at(sweep, target);
		/* A case in a cold part may be outside the gap. */
		if (!insn && !kp_range_has(sweep->gap, target) &&
		    kp_ranges_find(&image->code, target))
			continue;
		if (!insn)
			break;
		uint32_t to = (uint32_t)(insn - sweep->insns.items);
		is_switch |= to > region.first && to < region.end &&
			     (table->base || !looks_like_function(sweep, insn));
		if (!kp_vec_push(&sweep->cases, (struct kp_edge){ use->insn, to }))
			return false;
	}
	if (!is_switch)
		sweep->cases.count = first_case;
	return true;
}

static int by_value(const void *a, const void *b)
{
	return KP_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

bool kp_sweep_resolve_jump_tables(struct kp_sweep *sweep)
{
	/* A table ends, at the latest, at the next address that the code refers to. */
	KP_AUTO_VEC KP_VEC(struct { uint64_t address; }) used = { 0 };
	KP_EACH(insn, &sweep->insns) {
		if (insn->operand != KP_OPERAND_ADDRESS && insn->operand != KP_OPERAND_MEMORY)
			continue;
		if (!kp_vec_reserve(&used, 1))
			return false;
		used.items[used.count++].address = kp_insn_target(sweep, insn);
	}
	kp_vec_sort_on(&used, address, by_value);

	struct region region = { 0 };
	KP_EACH(use, &sweep->tables) {
		while (use->insn >= region.end)
			region = region_from(sweep, region.end);
		if (!region.jumps_indirectly || (sweep->insns.items[use->insn].marks & KP_IS_DATA))
			continue;
		__auto_type next = kp_vec_above(&used, address, use->table.address);
		uint64_t limit = next ? next->address : UINT64_MAX;
		/* If it holds no offsets, it may hold the labels of a computed goto. */
		struct kp_table_use labels = {
			{ .address = use->table.address, .width = sizeof(uint64_t) }, use->insn
		};
		size_t before = sweep->cases.count;
		if (!read_table(sweep, use, region, limit) ||
		    (sweep->cases.count == before && use->table.base &&
		     !read_table(sweep, &labels, region, limit)))
			return false;
	}
	KP_EACH(edge, &sweep->cases)
		sweep->insns.items[edge->to].marks |= KP_CASE_TARGET;
	return true;
}
