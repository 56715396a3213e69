#include "code/funcmap/clues.h"

#include <ctype.h>

#include "base/macros.h"
#include "base/text.h"

enum {
	MAX_PER_KIND = 4,
	MAX_DECODED_BYTES = 1 << 16,
	SHORT_JUMP_REACH = 130,
	MIN_LETTERS = 4,
	MAX_STRING = 1024,
};

struct search {
	struct kp_funcmap *map;
	const struct kp_image *image;
	struct kp_disassembler *disassembler; /* NULL if the image cannot be disassembled */
	kp_clue_handler *handle;
	void *context;

	/* The current function, and the clues emitted for it. */
	uint32_t index;
	struct kp_function function;
	kp_xrefs xrefs;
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
	struct kp_function classified = *function;
	KP_AUTO_FREE char *label = kp_funcmap_classify(search->map, &classified)
					   ? kp_function_marked_label(&classified)
					   : NULL;
	if (label && kind == KP_CLUE_CALLEE && kp_ends_with(label, KP_PLT_SUFFIX))
		label[strlen(label) - strlen(KP_PLT_SUFFIX)] = '\0';
	/* So many functions call the stack protector that the call identifies nothing. */
	if (label && !(kind == KP_CLUE_CALLEE && strcmp(label, "__stack_chk_fail") == 0))
		emit(search, kind, label, number);
}

/* Returns KP_CLUE_KIND_COUNT if the xref is no clue. */
static enum kp_clue_kind kind_of(const struct search *search, const struct kp_xref *xref)
{
	bool at_start = xref->target == search->function.start;
	switch (xref->kind) {
	case KP_XREF_POINTER:
		return at_start ? KP_CLUE_POINTER : KP_CLUE_KIND_COUNT;
	case KP_XREF_ADDRESS:
		return at_start ? KP_CLUE_ADDRESS_TAKEN_BY : KP_CLUE_KIND_COUNT;
	case KP_XREF_CALL:
		return KP_CLUE_CALLER;
	default:
		return KP_CLUE_JUMPED_FROM;
	}
}

static bool is_called_or_pointed_to(const struct search *search)
{
	return search->seen[KP_CLUE_CALLER].count || search->seen[KP_CLUE_ADDRESS_TAKEN_BY].count ||
	       search->seen[KP_CLUE_POINTER].count;
}

static uint64_t decoded_end(const struct kp_function *function)
{
	return function->start +
	       KP_MIN(function->end - function->start, (uint64_t)MAX_DECODED_BYTES);
}

static bool has_jump(const struct search *search, const struct kp_function *from,
		     struct kp_range to)
{
	struct kp_instruction instruction;
	kp_disassembler_restart(search->disassembler);
	for (uint64_t address = from->start;
	     from->bounded_by != KP_BOUNDS_GAP &&
	     kp_disassemble(search->disassembler, address, decoded_end(from), &instruction);
	     address += instruction.size) {
		bool jumps = instruction.flow == KP_FLOW_JUMP || instruction.flow == KP_FLOW_BRANCH;
		if (jumps && instruction.operand == KP_OPERAND_CODE &&
		    kp_range_has(to, instruction.target))
			return true;
	}
	return false;
}

/* A jump alone does not show a cold part: a tail call or a dispatcher jumps too, and may do so on a
 * condition. Only a part of a function goes back into the middle of it. */
static void emit_jump_to_start(struct search *search, const struct kp_function *source)
{
	bool is_part = !is_called_or_pointed_to(search) && source->bounded_by != KP_BOUNDS_GAP &&
		       has_jump(search, &search->function,
				(struct kp_range){ source->start + 1, source->end });
	emit_function(search, is_part ? KP_CLUE_COLD_PART_OF : KP_CLUE_JUMPED_FROM, source, 0);
}

/* The scan for xrefs cannot find jumps with a one-byte displacement, so decode the neighbours. */
static void emit_short_jumps(struct search *search)
{
	uint64_t start = search->function.start;
	struct kp_function near = { .end = kp_sub_sat(start, SHORT_JUMP_REACH) };
	while (kp_sub_sat(near.end, start) < SHORT_JUMP_REACH &&
	       kp_funcmap_next(search->map, near.end, &near)) {
		if (near.start != start &&
		    has_jump(search, &near, (struct kp_range){ start, start + 1 }))
			emit_jump_to_start(search, &near);
	}
}

enum pass {
	NAMED_SOURCES,
	UNNAMED_SOURCES,
	JUMPS_TO_START,
	JUMPS_INSIDE, /* only if nothing else leads there, since its own cold part makes such jumps
		       */
};

static bool is_in_pass(const struct search *search, const struct kp_xref *xref,
		       enum kp_clue_kind kind, enum pass pass)
{
	if (kind != KP_CLUE_JUMPED_FROM)
		return kind != KP_CLUE_KIND_COUNT && pass <= UNNAMED_SOURCES;
	return pass == (xref->target == search->function.start ? JUMPS_TO_START : JUMPS_INSIDE);
}

static void emit_xref(struct search *search, const struct kp_xref *xref, enum kp_clue_kind kind,
		      enum pass pass)
{
	struct kp_function source;
	if (kind == KP_CLUE_POINTER) {
		if (is_new(search, kind, 0))
			emit(search, kind, "", 0);
	} else if (search->seen[kind].count < MAX_PER_KIND &&
		   kp_xref_is_real(search->disassembler, xref) &&
		   kp_funcmap_find(search->map, xref->source, &source) &&
		   (source.name || pass != NAMED_SOURCES)) {
		if (pass == JUMPS_TO_START)
			emit_jump_to_start(search, &source);
		else
			emit_function(search, kind, &source, 0);
	}
}

static void emit_xrefs(struct search *search)
{
	struct kp_range range = { search->function.start, search->function.end };
	for (enum pass pass = NAMED_SOURCES; pass <= JUMPS_INSIDE; pass++) {
		if (pass == JUMPS_INSIDE &&
		    (is_called_or_pointed_to(search) || search->seen[KP_CLUE_JUMPED_FROM].count ||
		     search->seen[KP_CLUE_COLD_PART_OF].count))
			break;
		if (pass == JUMPS_TO_START)
			emit_short_jumps(search);
		size_t checked = 0;
		KP_EACH(xref, &search->xrefs) {
			enum kp_clue_kind kind = kind_of(search, xref);
			if (is_in_pass(search, xref, kind, pass) &&
			    !kp_range_has(range, xref->source) &&
			    checked++ < KP_MAX_XREFS_PER_TARGET)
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

static bool find_clues(struct search *search)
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
		return true;

	struct kp_range range = { function->start, function->end };
	if (!kp_funcmap_xrefs(search->map, range, &search->xrefs))
		return false;
	emit_xrefs(search);
	uint64_t end = decoded_end(function);
	struct kp_instruction instruction;
	kp_disassembler_restart(search->disassembler);
	for (uint64_t address = function->start;
	     kp_disassemble(search->disassembler, address, end, &instruction);
	     address += instruction.size)
		emit_operand(search, &instruction);
	return true;
}

bool kp_find_clues(struct kp_funcmap *map, const kp_functions *functions, kp_clue_handler *handle,
		   void *context)
{
	const struct kp_image *image = kp_funcmap_image(map);
	struct search search = { .map = map, .image = image, .handle = handle, .context = context };
	search.disassembler = functions->count ? kp_disassembler_create(image) : NULL;
	bool ok = true;
	for (; ok && search.index < functions->count; search.index++) {
		search.function = functions->items[search.index];
		memset(search.seen, 0, sizeof search.seen);
		ok = find_clues(&search);
	}
	kp_vec_deinit(&search.xrefs);
	kp_disassembler_destroy(search.disassembler);
	return ok;
}
