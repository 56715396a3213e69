#include "code/symbols/plt.h"

#include <elf.h>
#include <inttypes.h>

#include "base/containers/idmap.h"
#include "base/text.h"
#include "code/isa/disassembler.h"

enum {
	STUB_SIZE = 16,
	LONGEST_STUB = 2 * STUB_SIZE,
};

struct stubs {
	const struct kp_image *image;
	struct kp_candidates *evidence;
	struct kp_disassembler *disassembler;
	struct kp_idmap *by_index;  /* slots */
	struct kp_idmap *resolvers; /* the index of the best claim there, plus one */
};

static bool index_slots(struct stubs *stubs)
{
	KP_EACH(slot, &stubs->image->slots) {
		const struct kp_got_entry **entry = kp_idmap_insert(stubs->by_index, slot->index);
		if (!entry ||
		    (slot->resolver && !kp_idmap_insert(stubs->resolvers, slot->resolver)))
			return false;
		*entry = slot;
	}
	const struct kp_candidate *claims = stubs->evidence->list.items;
	for (size_t i = 0; i < stubs->evidence->list.count; i++) {
		size_t *best = kp_idmap_find(stubs->resolvers, claims[i].function.start);
		if (best && claims[i].function.name &&
		    (!*best || kp_compare_aliases(&claims[i], &claims[*best - 1]) < 0))
			*best = i + 1;
	}
	return true;
}

static const char *name_stub(const struct stubs *stubs, const struct kp_got_entry *slot)
{
	char nameless[sizeof "*ABS*+0x" + 2 * sizeof slot->resolver];
	const char *target = slot->name;
	if (!target) {
		const size_t *best = kp_idmap_find(stubs->resolvers, slot->resolver);
		snprintf(nameless, sizeof nameless, "*ABS*+0x%" PRIx64, slot->resolver);
		target = best && *best ? stubs->evidence->list.items[*best - 1].function.name
				       : nameless;
	}
	size_t size = strlen(target) + sizeof KP_PLT_SUFFIX;
	char *name = kp_candidates_allocate(stubs->evidence, size);
	if (name)
		snprintf(name, size, "%s" KP_PLT_SUFFIX, target);
	return name;
}

/* Decodes up to the next jump and the padding after it. Returns the slot that it serves, or NULL.
 */
static const struct kp_got_entry *read_stub(const struct stubs *stubs, uint64_t *address,
					    uint64_t end)
{
	const struct kp_got_entry *slot = NULL;
	bool left = false;
	struct kp_instruction instruction;
	kp_disassembler_restart(stubs->disassembler);
	for (; kp_disassemble(stubs->disassembler, *address, end, &instruction);
	     *address += instruction.size) {
		if (left && !kp_flow_is_padding(instruction.flow))
			break;
		if (instruction.operand == KP_OPERAND_MEMORY) {
			slot = kp_image_got_entry(stubs->image, instruction.target);
		} else if (instruction.operand == KP_OPERAND_PUSHED) {
			const struct kp_got_entry **found =
				kp_idmap_find(stubs->by_index, instruction.target);
			slot = found && instruction.target != UINT64_MAX ? *found : NULL;
		}
		left |= instruction.flow == KP_FLOW_JUMP || instruction.flow == KP_FLOW_RETURN;
	}
	return slot;
}

/* The code that all lazy stubs share comes first, and is known by the name of its section. */
static bool claim_stubs(const struct stubs *stubs, struct kp_range range, bool has_shared_code)
{
	struct kp_candidates *evidence = stubs->evidence;
	const struct kp_got_entry *previous = NULL;
	for (uint64_t start = range.start, next = start; start < range.end; start = next) {
		const struct kp_got_entry *slot = read_stub(stubs, &next, range.end);
		has_shared_code &= !slot;
		if (next == start)
			return true;
		if (!slot && !has_shared_code) {
			previous = NULL;
			continue;
		}
		if (start > range.start && slot == previous) {
			kp_vec_last(&evidence->list)->function.end = next;
			continue;
		}
		struct kp_function stub = { start, next, slot ? name_stub(stubs, slot) : ".plt",
					    KP_NAME_PLT, KP_BOUNDS_SYMBOL };
		if (!stub.name || !kp_candidates_add(evidence, stub, KP_BINDING_LOCAL))
			return false;
		previous = slot;
	}
	return true;
}

/* Without section headers: until it is bound, the first slot points into its own stub or, on arm64,
 * at the shared code. The stubs end at the first thing that is too long for one, or serves no slot.
 */
static struct kp_range locate_stubs(const struct stubs *stubs)
{
	const struct kp_got_entry **first = kp_idmap_find(stubs->by_index, 0);
	struct kp_cursor unbound = kp_image_at(stubs->image, first ? (*first)->address : 0);
	uint64_t start = kp_cursor_u64(&unbound) / STUB_SIZE * STUB_SIZE;
	start -= stubs->image->machine == EM_AARCH64 ? 0 : STUB_SIZE;
	const struct kp_range *code = kp_ranges_find(&stubs->image->code, start);
	if (!first || !code)
		return (struct kp_range){ 0 };

	uint64_t end = start;
	for (uint64_t next = start; end < code->end; end = next) {
		const struct kp_got_entry *slot = read_stub(stubs, &next, code->end);
		if (next == end || next - end > LONGEST_STUB || (!slot && end > start))
			break;
	}
	return (struct kp_range){ start, end };
}

bool kp_plt_collect(const struct kp_elf *elf, const struct kp_image *image,
		    struct kp_candidates *evidence)
{
	if (!kp_can_disassemble(image))
		return true;
	struct stubs stubs = { image, evidence, kp_disassembler_create(image),
			       kp_idmap_create(sizeof(const struct kp_got_entry *)),
			       kp_idmap_create(sizeof(size_t)) };
	bool ok = stubs.disassembler && stubs.by_index && stubs.resolvers && index_slots(&stubs);
	KP_EACH(section, &elf->sections) {
		struct kp_range range = { section->address, section->address + section->size };
		if (strcmp(section->name, ".plt") == 0 || kp_starts_with(section->name, ".plt.") ||
		    strcmp(section->name, ".iplt") == 0)
			ok = ok && claim_stubs(&stubs, range, strcmp(section->name, ".plt") == 0);
	}
	if (!elf->sections.count)
		ok = ok && claim_stubs(&stubs, locate_stubs(&stubs), true);
	kp_disassembler_destroy(stubs.disassembler);
	kp_idmap_destroy(stubs.by_index);
	kp_idmap_destroy(stubs.resolvers);
	return ok;
}
