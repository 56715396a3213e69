#include "code/funcmap/clues.h"

#include <ctype.h>

#include "base/macros.h"
#include "base/text.h"
#include "code/finder/prologue.h"
#include "code/finder/xrefs.h"

enum {
	MAX_PER_KIND = 4,
	MAX_XREFS_CHECKED = 200,
	MAX_DECODED_BYTES = 1 << 16,
	MIN_LETTERS = 4,
	MAX_STRING = 1024,
};

struct search {
	struct kp_funcmap *map;
	const struct kp_image *image;
	struct kp_disassembler *disassembler; /* NULL if the image cannot be disassembled */
	kp_xrefs xrefs;
	kp_clue_handler *handle;
	void *context;

	/* The current function, and the clues emitted for it. */
	uint32_t index;
	struct kp_function function;
	struct seen {
		uint64_t addresses[MAX_PER_KIND];
		size_t count;
	} seen[KP_CLUE_KIND_COUNT];
};

/* Records an address. False if it is a repeat, or if there are enough clues of the kind. */
static bool is_new(struct search *search, enum kp_clue_kind kind, uint64_t address)
{
	struct seen *seen = &search->seen[kind];
	for (size_t i = 0; i < seen->count; i++) {
		if (seen->addresses[i] == address)
			return false;
	}
	if (seen->count == MAX_PER_KIND)
		return false;
	seen->addresses[seen->count++] = address;
	return true;
}

static void emit(const struct search *search, enum kp_clue_kind kind, const char *text,
		 uint64_t number)
{
	search->handle(search->context, &(struct kp_clue){ search->index, kind, text, number });
}

static void emit_function(struct search *search, enum kp_clue_kind kind,
			  const struct kp_function *function, uint64_t number)
{
	if (!function || !is_new(search, kind, function->start))
		return;
	KP_AUTO_FREE char *label = kp_function_label(function);
	if (label && kind == KP_CLUE_CALLEE && kp_ends_with(label, KP_PLT_SUFFIX))
		label[strlen(label) - strlen(KP_PLT_SUFFIX)] = '\0';
	/* So many functions call the stack protector that the call identifies nothing. */
	if (label && !(kind == KP_CLUE_CALLEE && strcmp(label, "__stack_chk_fail") == 0))
		emit(search, kind, label, number);
}

/* A jump shows a cold part if it is conditional, or if its target is not a possible entry. Returns
 * KP_CLUE_KIND_COUNT if the xref is no clue. */
static enum kp_clue_kind kind_of(const struct search *search, const struct kp_xref *xref,
				 bool could_be_called)
{
	bool at_start = xref->target == search->function.start;
	switch (xref->kind) {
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

/* A function that is called or pointed to is not a cold part; jumps into it come from its own. */
static bool has_entry_clue(const struct search *search)
{
	return search->seen[KP_CLUE_CALLER].count || search->seen[KP_CLUE_ADDRESS_TAKEN_BY].count ||
	       search->seen[KP_CLUE_POINTER].count;
}

enum pass {
	NAMED_SOURCES,
	UNNAMED_SOURCES,
	PARENTS
};

static void emit_xref(struct search *search, const struct kp_xref *xref, enum kp_clue_kind kind,
		      enum pass pass)
{
	struct kp_function source;
	if (kind == KP_CLUE_POINTER) {
		if (is_new(search, kind, 0))
			emit(search, kind, "", 0);
	} else if ((kind == KP_CLUE_PART_OF) == (pass == PARENTS) &&
		   search->seen[kind].count < MAX_PER_KIND &&
		   kp_xref_is_real(search->disassembler, xref) &&
		   kp_funcmap_find(search->map, xref->source, &source) &&
		   (source.name || pass != NAMED_SOURCES)) {
		emit_function(search, kind, &source, 0);
	}
}

static void emit_xrefs(struct search *search)
{
	struct kp_range range = { search->function.start, search->function.end };
	kp_xrefs into = kp_xrefs_into(&search->xrefs, range);
	bool could_be_called = kp_rate_entry(search->disassembler, range.start) != KP_ENTRY_NO;
	for (enum pass pass = NAMED_SOURCES; pass <= PARENTS; pass++) {
		size_t checked = 0;
		KP_EACH(xref, &into) {
			enum kp_clue_kind kind = kind_of(search, xref, could_be_called);
			if (pass == PARENTS &&
			    (has_entry_clue(search) || search->seen[KP_CLUE_PART_OF].count))
				break;
			if (kind != KP_CLUE_KIND_COUNT && !kp_range_has(range, xref->source) &&
			    checked++ < MAX_XREFS_CHECKED)
				emit_xref(search, xref, kind, pass);
		}
	}
}

const char *kp_string_at(const struct kp_image *image, uint64_t address)
{
	struct kp_cursor in = kp_image_at(image, address);
	in.left = KP_MIN(in.left, (size_t)MAX_STRING);
	const char *text = kp_cursor_string(&in);
	size_t letters = 0;
	for (const char *at = text; at && *at; at++) {
		if (!isprint((unsigned char)*at) && !isspace((unsigned char)*at))
			return NULL;
		letters += isalpha((unsigned char)*at) != 0;
	}
	return letters < MIN_LETTERS ? NULL : text;
}

static void emit_operand(struct search *search, const struct kp_instruction *instruction)
{
	uint64_t target = instruction->target;
	bool leaves = instruction->flow == KP_FLOW_CALL || instruction->flow == KP_FLOW_JUMP;
	const struct kp_got_entry *got = kp_image_got_entry(search->image, target);
	if (instruction->operand == KP_OPERAND_ADDRESS) {
		const char *text = kp_string_at(search->image, target);
		if (text && is_new(search, KP_CLUE_STRING, target))
			emit(search, KP_CLUE_STRING, text, 0);
	} else if (leaves && instruction->operand == KP_OPERAND_MEMORY && got && got->name) {
		struct kp_function callee = { .start = target, .name = got->name };
		emit_function(search, KP_CLUE_CALLEE, &callee, 0);
	} else if (leaves && instruction->operand == KP_OPERAND_CODE) {
		const struct kp_function *callee = kp_funcmap_name_before(search->map, target);
		if (callee && callee->start == target)
			emit_function(search, KP_CLUE_CALLEE, callee, 0);
	}
}

static void find_clues(struct search *search)
{
	const struct kp_function *function = &search->function;
	const struct kp_function *before = kp_funcmap_name_before(search->map, function->start);
	/* Only kprof names PLT stubs, so no other profiler would report this name. */
	if (before && before->named_by == KP_NAME_PLT)
		before = NULL;
	emit_function(search, KP_CLUE_AFTER, before,
		      before ? kp_sub_sat(function->start, before->end) : 0);
	emit_function(search, KP_CLUE_BEFORE, kp_funcmap_name_after(search->map, function->start),
		      0);
	if (!search->disassembler || function->bounded_by == KP_BOUNDS_GAP)
		return;

	emit_xrefs(search);
	uint64_t end = function->start +
		       KP_MIN(function->end - function->start, (uint64_t)MAX_DECODED_BYTES);
	struct kp_instruction instruction;
	kp_disassembler_restart(search->disassembler);
	for (uint64_t address = function->start;
	     kp_disassemble(search->disassembler, address, end, &instruction);
	     address += instruction.size)
		emit_operand(search, &instruction);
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
	struct search search = { .map = map, .image = image, .handle = handle, .context = context };
	search.disassembler = ranges.count ? kp_disassembler_create(image) : NULL;
	bool ok = !search.disassembler ||
		  kp_xrefs_find(image, search.disassembler, &ranges, &search.xrefs);
	for (; ok && search.index < functions->count; search.index++) {
		search.function = functions->items[search.index];
		memset(search.seen, 0, sizeof search.seen);
		find_clues(&search);
	}
	kp_vec_deinit(&search.xrefs);
	kp_disassembler_destroy(search.disassembler);
	return ok;
}
