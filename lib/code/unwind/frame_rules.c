#include "code/unwind/frame_rules.h"

#include "base/macros.h"

enum {
	MAX_TRAMPOLINE_SIZE = 9
};

void kp_inference_use(struct kp_inference *inference, const struct kp_fde_table *table)
{
	inference->search.reader.elf = kp_fde_table_elf(table);
	inference->search.reader.decode = kp_fde_table_abi(table)->decode;
}

static struct kp_call_site call_before(struct kp_code_reader *reader,
				       const struct kp_unwind_point *point)
{
	struct kp_call_site call = { 0 };
	for (uint8_t size = point->abi->min_call_size; size <= point->abi->max_call_size; size++) {
		struct kp_operation operation = kp_code_decode(reader, point->address - size);
		uint64_t offset;
		if (operation.flow != KP_FLOW_CALL || operation.size != size)
			continue;
		if (!operation.target)
			call.indirect = true;
		else if (kp_elf_offset_of(reader->elf, operation.target, &offset))
			call.target = operation.target;
	}
	return call;
}

static uint64_t segment_start(const struct kp_elf *elf, uint64_t address)
{
	const struct kp_segment *segment = kp_elf_segment_at(elf, address);
	return segment ? segment->address : address;
}

/* During the system call, the pc is just past the trampoline, and so is outside its FDE. */
static bool find_trampoline(struct kp_code_reader *reader, const struct kp_unwind_point *point,
			    struct kp_frame_info *info, struct kp_cfi_rules *rules)
{
	uint8_t reach = point->returning || info->fde.end ? 0 : MAX_TRAMPOLINE_SIZE;
	for (uint8_t back = 0; back <= reach; back++) {
		if (point->abi->signal_return(kp_code_read(reader, point->address - back), rules)) {
			info->into_trampoline = back;
			return true;
		}
	}
	return false;
}

enum kp_finding kp_find_frame_rules(struct kp_inference *inference,
				    const struct kp_fde_table *table, struct kp_rules_query query,
				    struct kp_frame_info *info, struct kp_cfi_rules *rules)
{
	struct kp_code_reader *reader = &inference->search.reader;
	uint64_t inside;
	*info = (struct kp_frame_info){ 0 };
	kp_inference_use(inference, table);
	if (!kp_elf_address_at(reader->elf, query.offset - query.returning, &inside))
		return KP_FOUND_NOTHING;

	struct kp_range below = kp_fde_table_floor(table, inside);
	bool has_fde = kp_range_has(below, inside);
	struct kp_unwind_point point = {
		.abi = kp_fde_table_abi(table),
		.address = inside + query.returning,
		.returning = query.returning,
		.floor = has_fde ? below.start
				 : KP_MAX(below.end, segment_start(reader->elf, inside)),
	};
	info->address = point.address;
	if (has_fde)
		info->fde = below;
	if (query.returning)
		info->call = call_before(reader, &point);

	if (query.method != KP_BY_FDE)
		return kp_infer_rules(inference, &point, query.method, rules);
	return find_trampoline(reader, &point, info, rules) ||
			       (has_fde && kp_fde_table_rules(table, inside, rules))
		       ? KP_FOUND_RULES
		       : KP_FOUND_NOTHING;
}
