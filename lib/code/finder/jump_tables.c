/* Resolves jump tables.
 *
 * Following the data flow to a jump is fragile, since compilers hoist its parts out of loops. It is
 * also needless: what is not a table will not hold offsets that land, one after another, on the
 * instructions of the very function that took its address.
 */
#include "base/macros.h"
#include "code/finder/linear_sweep.h"

enum {
	MOST_CASES = 1 << 16
};

/* The steps between two certain entries, which hold at least the whole of one function. */
struct stretch {
	uint32_t first, end;
	bool jumps_indirectly;
};

static struct stretch stretch_from(const struct kp_sweep *tract, uint32_t first)
{
	struct stretch stretch = { first, first, false };
	do {
		const struct kp_insn *step = &tract->steps.items[stretch.end++];
		stretch.jumps_indirectly |=
			step->flow == KP_FLOW_JUMP && step->operand != KP_OPERAND_CODE;
	} while (stretch.end < tract->steps.count &&
		 !(tract->steps.items[stretch.end].marks & KP_ENTRY));
	return stretch;
}

static uint64_t read_target(const struct kp_jump_table *table, struct kp_cursor *in)
{
	uint64_t entry = 0;
	kp_cursor_read(in, &entry, table->width);
	if (table->is_signed)
		entry = (uint64_t)kp_sign_extend(entry, 8U * table->width);
	return table->base + (entry << table->shift);
}

/* An array of functions is read in the same way as a table of absolute addresses. */
static bool looks_like_function(const struct kp_sweep *tract, struct kp_insn *step)
{
	return (step->marks & KP_ENTRY) ||
	       ((step->marks & KP_AFTER_END) &&
		kp_insn_address(tract, step) % KP_FUNCTION_ALIGNMENT == 0 &&
		kp_sweep_judge_entry(tract, step) != KP_VERDICT_NO);
}

static bool resolve(struct kp_sweep *tract, const struct kp_table_use *use, struct stretch stretch,
		    uint64_t limit)
{
	const struct kp_image *image = tract->finder->image;
	const struct kp_jump_table *table = &use->table;
	struct kp_cursor in = kp_image_bytes(image, (struct kp_range){ table->address, limit });
	size_t first_case = tract->cases.count;
	bool is_switch = false;
	for (uint32_t left = table->count ?: MOST_CASES; left && in.left >= table->width; left--) {
		uint64_t target = read_target(table, &in);
		struct kp_insn *step = kp_sweep_at(tract, target);
		/* A case in a cold part may be outside the gap. */
		if (!step && !kp_range_has(tract->gap, target) &&
		    kp_ranges_find(&image->code, target))
			continue;
		if (!step)
			break;
		uint32_t to = (uint32_t)(step - tract->steps.items);
		is_switch |= to > stretch.first && to < stretch.end &&
			     (table->base || !looks_like_function(tract, step));
		if (!kp_vec_push(&tract->cases, (struct kp_edge){ use->step, to }))
			return false;
	}
	if (!is_switch)
		tract->cases.count = first_case;
	return true;
}

static int by_value(const void *a, const void *b)
{
	return KP_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

bool kp_sweep_resolve_jump_tables(struct kp_sweep *tract)
{
	/* A table ends where the next thing that the code refers to begins. */
	KP_AUTO_VEC KP_VEC(struct { uint64_t address; }) used = { 0 };
	KP_EACH(step, &tract->steps) {
		if (step->operand != KP_OPERAND_ADDRESS && step->operand != KP_OPERAND_MEMORY)
			continue;
		if (!kp_vec_reserve(&used, 1))
			return false;
		used.items[used.count++].address = kp_insn_target(tract, step);
	}
	kp_vec_sort_on(&used, address, by_value);

	struct stretch stretch = { 0 };
	KP_EACH(use, &tract->tables) {
		while (use->step >= stretch.end)
			stretch = stretch_from(tract, stretch.end);
		if (!stretch.jumps_indirectly || (tract->steps.items[use->step].marks & KP_DATA))
			continue;
		__auto_type next = kp_vec_above(&used, address, use->table.address);
		uint64_t limit = next ? next->address : UINT64_MAX;
		/* What holds no offsets may hold addresses, for a computed goto. */
		struct kp_table_use labels = {
			{ .address = use->table.address, .width = sizeof(uint64_t) }, use->step
		};
		size_t before = tract->cases.count;
		if (!resolve(tract, use, stretch, limit) ||
		    (tract->cases.count == before && use->table.base &&
		     !resolve(tract, &labels, stretch, limit)))
			return false;
	}
	KP_EACH(edge, &tract->cases)
		tract->steps.items[edge->to].marks |= KP_CASE;
	return true;
}
