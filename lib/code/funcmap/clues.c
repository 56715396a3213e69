#include "code/funcmap/clues.h"

#include <ctype.h>

#include "base/macros.h"
#include "base/text.h"
#include "code/finder/prologue.h"
#include "code/finder/xrefs.h"

enum {
	MOST_OF_A_KIND = 4,
	MOST_REFERENCES_CHECKED = 200,
	LONGEST_DECODED = 1 << 16,
	SHORTEST_STRING = 4,
	LONGEST_STRING = 1024,
};

struct inquiry {
	struct kp_funcmap *map;
	const struct kp_image *image;
	struct kp_disassembler *disassembler; /* NULL if there can be none */
	kp_xrefs references;
	kp_clue_handler *handle;
	void *context;

	/* Of the function in hand. */
	uint32_t index;
	struct kp_function function;
	struct told {
		uint64_t addresses[MOST_OF_A_KIND];
		size_t count;
	} told[KP_CLUE_KIND_COUNT];
};

/* True the first time for each address, until there have been enough of the kind. */
static bool is_news(struct inquiry *inquiry, enum kp_clue_kind kind, uint64_t address)
{
	struct told *told = &inquiry->told[kind];
	for (size_t i = 0; i < told->count; i++) {
		if (told->addresses[i] == address)
			return false;
	}
	if (told->count == MOST_OF_A_KIND)
		return false;
	told->addresses[told->count++] = address;
	return true;
}

static void tell(const struct inquiry *inquiry, enum kp_clue_kind kind, const char *text,
		 uint64_t number)
{
	inquiry->handle(inquiry->context, &(struct kp_clue){ inquiry->index, kind, text, number });
}

static void tell_function(struct inquiry *inquiry, enum kp_clue_kind kind,
			  const struct kp_function *function, uint64_t number)
{
	if (!function || !is_news(inquiry, kind, function->start))
		return;
	KP_AUTO_FREE char *label = kp_function_label(function);
	if (label && kind == KP_CLUE_CALLEE && kp_ends_with(label, KP_PLT_SUFFIX))
		label[strlen(label) - strlen(KP_PLT_SUFFIX)] = '\0';
	/* So many functions check their stack that it says nothing of any. */
	if (label && !(kind == KP_CLUE_CALLEE && strcmp(label, "__stack_chk_fail") == 0))
		tell(inquiry, kind, label, number);
}

/* A cold part is entered by a conditional jump, or in its middle, or could not be called. */
static enum kp_clue_kind kind_of(const struct inquiry *inquiry, const struct kp_xref *reference,
				 bool could_be_called)
{
	bool at_start = reference->target == inquiry->function.start;
	switch (reference->kind) {
	case KP_XREF_POINTER:
		return at_start ? KP_CLUE_POINTER : KP_CLUE_KIND_COUNT;
	case KP_XREF_ADDRESS:
		return at_start ? KP_CLUE_ADDRESS_TAKEN_BY : KP_CLUE_KIND_COUNT;
	case KP_XREF_CALL:
		return KP_CLUE_CALLER;
	case KP_XREF_JUMP:
		return at_start && could_be_called ? KP_CLUE_CALLER : KP_CLUE_PART_OF;
	default:
		return KP_CLUE_PART_OF;
	}
}

/* What is called or pointed to is no cold part, and jumps into it come back from its own. */
static bool is_entered_properly(const struct inquiry *inquiry)
{
	return inquiry->told[KP_CLUE_CALLER].count ||
	       inquiry->told[KP_CLUE_ADDRESS_TAKEN_BY].count ||
	       inquiry->told[KP_CLUE_POINTER].count;
}

enum round {
	NAMED_SOURCES,
	UNNAMED_SOURCES,
	PARENTS
};

static void tell_reference(struct inquiry *inquiry, const struct kp_xref *reference,
			   enum kp_clue_kind kind, enum round round)
{
	struct kp_function source;
	if (kind == KP_CLUE_POINTER) {
		if (is_news(inquiry, kind, 0))
			tell(inquiry, kind, "", 0);
	} else if ((kind == KP_CLUE_PART_OF) == (round == PARENTS) &&
		   inquiry->told[kind].count < MOST_OF_A_KIND &&
		   kp_xref_is_real(inquiry->image, inquiry->disassembler, reference) &&
		   kp_funcmap_find(inquiry->map, reference->source, &source) &&
		   (source.name || round != NAMED_SOURCES)) {
		tell_function(inquiry, kind, &source, 0);
	}
}

static void tell_references(struct inquiry *inquiry)
{
	struct kp_range range = { inquiry->function.start, inquiry->function.end };
	kp_xrefs into = kp_xrefs_into(&inquiry->references, range);
	bool could_be_called = kp_judge_entry(inquiry->disassembler, range.start) != KP_VERDICT_NO;
	for (enum round round = NAMED_SOURCES; round <= PARENTS; round++) {
		size_t checked = 0;
		KP_EACH(reference, &into) {
			enum kp_clue_kind kind = kind_of(inquiry, reference, could_be_called);
			if (round == PARENTS &&
			    (is_entered_properly(inquiry) || inquiry->told[KP_CLUE_PART_OF].count))
				break;
			if (kind != KP_CLUE_KIND_COUNT && !kp_range_has(range, reference->source) &&
			    checked++ < MOST_REFERENCES_CHECKED)
				tell_reference(inquiry, reference, kind, round);
		}
	}
}

const char *kp_string_at(const struct kp_image *image, uint64_t address)
{
	struct kp_cursor in = kp_image_at(image, address);
	in.left = KP_MIN(in.left, (size_t)LONGEST_STRING);
	const char *text = kp_cursor_string(&in);
	size_t letters = 0;
	for (const char *at = text; at && *at; at++) {
		if (!isprint((unsigned char)*at) && !isspace((unsigned char)*at))
			return NULL;
		letters += isalpha((unsigned char)*at) != 0;
	}
	return letters < SHORTEST_STRING ? NULL : text;
}

static void tell_string(struct inquiry *inquiry, uint64_t address)
{
	const char *text = kp_string_at(inquiry->image, address);
	if (text && is_news(inquiry, KP_CLUE_STRING, address))
		tell(inquiry, KP_CLUE_STRING, text, 0);
}

static void tell_target(struct inquiry *inquiry, const struct kp_instruction *instruction)
{
	uint64_t target = instruction->target;
	bool leaves = instruction->flow == KP_FLOW_CALL || instruction->flow == KP_FLOW_JUMP;
	const struct kp_got_entry *slot = kp_image_got_entry(inquiry->image, target);
	if (instruction->operand == KP_OPERAND_ADDRESS) {
		tell_string(inquiry, target);
	} else if (leaves && instruction->operand == KP_OPERAND_MEMORY && slot && slot->name) {
		tell_function(inquiry, KP_CLUE_CALLEE,
			      &(struct kp_function){ target, target, slot->name, KP_NAME_PLT,
						     KP_BOUNDS_SYMBOL },
			      0);
	} else if (leaves && instruction->operand == KP_OPERAND_CODE) {
		const struct kp_function *callee = kp_funcmap_name_before(inquiry->map, target);
		if (callee && callee->start == target)
			tell_function(inquiry, KP_CLUE_CALLEE, callee, 0);
	}
}

static void investigate(struct inquiry *inquiry)
{
	const struct kp_function *function = &inquiry->function;
	const struct kp_function *before = kp_funcmap_name_before(inquiry->map, function->start);
	/* The name of a stub is kprof's own, and no other profiler would go by it. */
	if (before && before->named_by == KP_NAME_PLT)
		before = NULL;
	tell_function(inquiry, KP_CLUE_AFTER, before,
		      before ? kp_sub_sat(function->start, before->end) : 0);
	tell_function(inquiry, KP_CLUE_BEFORE, kp_funcmap_name_after(inquiry->map, function->start),
		      0);
	if (!inquiry->disassembler || function->bounded_by == KP_BOUNDS_GAP)
		return;

	tell_references(inquiry);
	uint64_t end = function->start +
		       KP_MIN(function->end - function->start, (uint64_t)LONGEST_DECODED);
	struct kp_instruction instruction;
	kp_disassembler_restart(inquiry->disassembler);
	for (uint64_t address = function->start;
	     kp_disassemble(inquiry->disassembler, address, end, &instruction);
	     address += instruction.size)
		tell_target(inquiry, &instruction);
}

bool kp_find_clues(struct kp_funcmap *map, const kp_functions *functions, kp_clue_handler *handle,
		   void *context)
{
	KP_AUTO_VEC kp_ranges ranges = { 0 };
	KP_EACH(function, functions) {
		if (function->bounded_by != KP_BOUNDS_GAP &&
		    !kp_vec_push(&ranges, (struct kp_range){ function->start, function->end }))
			return false;
	}
	const struct kp_image *image = kp_funcmap_image(map);
	struct inquiry inquiry = { .map = map,
				   .image = image,
				   .handle = handle,
				   .context = context,
				   .disassembler =
					   ranges.count ? kp_disassembler_create(image) : NULL };
	bool ok = !inquiry.disassembler ||
		  kp_xrefs_find(image, inquiry.disassembler, &ranges, &inquiry.references);
	for (; ok && inquiry.index < functions->count; inquiry.index++) {
		inquiry.function = functions->items[inquiry.index];
		memset(inquiry.told, 0, sizeof inquiry.told);
		investigate(&inquiry);
	}
	kp_vec_deinit(&inquiry.references);
	kp_disassembler_destroy(inquiry.disassembler);
	return ok;
}
