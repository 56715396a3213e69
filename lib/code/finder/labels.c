/* labels.c - stage 4: decide which assembler labels start functions.
 *
 * An untyped local symbol may be a static function, or only a place within one. It is within the
 * function before it if nothing but that function leads to it. The exception is an implementation
 * that follows its dispatcher: code that is only jumped to, and needs nothing of the code before
 * it.
 */
#include "base/macros.h"
#include "base/text.h"
#include "code/finder/stages.h"

enum {
	MIN_IMPLEMENTATION = 16 /* instructions; less code without a loop is just an early exit */
};

struct label {
	uint64_t insn;                      /* its index */
	const char *name;                   /* NULL if the assembler made it up */
	uint32_t first_source, last_source; /* of the jumps to it; first > last if there are none */
	bool has_outside_source;            /* by a jump from outside the gap */
	bool is_jumped_back_over;           /* by its function, to code before it */
};

typedef KP_VEC(struct label) label_list;

static bool has_jumps(const struct label *label)
{
	return label->first_source <= label->last_source;
}

static bool has_outside_jump(const struct kp_sweep *sweep, uint64_t address)
{
	kp_xrefs into = kp_xrefs_into(&sweep->xrefs, (struct kp_range){ address, address + 1 });
	KP_EACH(xref, &into) {
		if ((xref->kind == KP_XREF_JUMP || xref->kind == KP_XREF_BRANCH) &&
		    !kp_range_has(sweep->gap, xref->source) &&
		    kp_xref_is_real(sweep->finder->disassembler, xref))
			return true;
	}
	return false;
}

/* Lists the labels that are not entries already. A label on unused padding marks only an end. */
static bool list_labels(const struct kp_sweep *sweep, label_list *labels)
{
	kp_functions symbols = kp_functions_starting_in(sweep->finder->unsized, sweep->gap);
	KP_EACH(symbol, &symbols) {
		const struct kp_insn *insn = kp_sweep_at(sweep, symbol->start);
		if (!insn || (insn->marks & KP_IS_ENTRY))
			continue;
		struct label label = { (uint64_t)(insn - sweep->insns.items), symbol->name,
				       UINT32_MAX, 0,
				       .has_outside_source =
					       has_outside_jump(sweep, symbol->start) };
		bool is_used = label.has_outside_source ||
			       (insn->marks & (KP_ADDRESS_TAKEN | KP_CASE_TARGET));
		if ((is_used || !(insn->marks & KP_IS_PADDING)) && !kp_vec_push(labels, label))
			return false;
	}
	return true;
}

/* Returns the index of the instruction that a jump within the gap leads to; else 0. */
static uint32_t jump_target(const struct kp_sweep *sweep, const struct kp_insn *insn)
{
	const struct kp_insn *to =
		kp_insn_jumps(insn) ? kp_sweep_at(sweep, kp_insn_target(sweep, insn)) : NULL;
	return to ? (uint32_t)(to - sweep->insns.items) : 0;
}

static void add_source(const label_list *labels, struct kp_edge jump)
{
	struct label *label = kp_vec_floor(labels, insn, jump.to);
	if (!label || label->insn != jump.to)
		return;
	label->first_source = KP_MIN(label->first_source, jump.from);
	label->last_source = KP_MAX(label->last_source, jump.from);
}

static void make_entry(struct kp_insn *insn)
{
	insn->marks = (uint16_t)((insn->marks & ~KP_IS_PADDING) | KP_IS_ENTRY);
}

/* The function that is being extended over labels. */
struct extent {
	uint32_t start, end;
	uint32_t furthest_jump;
	const char *name, *last_label; /* each is without a dot, or NULL */
};

static bool has_scope(const char *name, const char *scope)
{
	return scope && kp_starts_with(name, scope) && name[strlen(scope)] == '.';
}

/* NASM and Yasm name a local label after the last label that has no dot: checksum.loop. */
static bool is_in_scope(const struct extent *extent, const char *name)
{
	return !name || has_scope(name, extent->name) || has_scope(name, extent->last_label);
}

/* Jumps from further on are checked later, when the end of the function is known. */
static bool may_be_inside(const struct extent *extent, const struct label *label,
			  const struct kp_insn *insn)
{
	if (label->has_outside_source || label->first_source < extent->start)
		return false;
	if (is_in_scope(extent, label->name))
		return true;
	if ((insn->marks & KP_IS_DATA) ||
	    (insn->marks & (KP_ADDRESS_TAKEN | KP_CASE_TARGET)) == KP_ADDRESS_TAKEN)
		return false;
	return !(insn->marks & (KP_AFTER_BARRIER | KP_IS_PADDING)) ||
	       label->first_source < label->insn ||
	       (has_jumps(label) && extent->furthest_jump > label->insn);
}

/* Code that has no label, and that only a pointer leads to, may be another function. */
static bool may_be_unlabelled_entry(const struct kp_insn *insn)
{
	const unsigned int seen =
		KP_AFTER_BARRIER | KP_ADDRESS_TAKEN | KP_JUMP_TARGET | KP_CASE_TARGET | KP_IS_DATA;
	return (insn->marks & seen) == (KP_AFTER_BARRIER | KP_ADDRESS_TAKEN);
}

/* Extends a function up to the next entry. Returns how many of the labels it covers. */
static size_t extend(const struct kp_sweep *sweep, struct extent *extent, label_list labels)
{
	size_t count = 0;
	for (extent->end = extent->start; extent->end < sweep->insns.count; extent->end++) {
		const struct kp_insn *insn = &sweep->insns.items[extent->end];
		const struct label *label =
			count < labels.count && labels.items[count].insn == extent->end
				? &labels.items[count]
				: NULL;
		if (extent->end > extent->start &&
		    ((insn->marks & KP_IS_ENTRY) ||
		     (label ? !may_be_inside(extent, label, insn) : may_be_unlabelled_entry(insn))))
			break;
		if (label && label->name && !strchr(label->name, '.'))
			extent->last_label = label->name;
		count += label != NULL;
		extent->furthest_jump = KP_MAX(extent->furthest_jump, jump_target(sweep, insn));
	}
	return count;
}

/* A label that is jumped to from beyond the function is an entry, and so ends the function. Returns
 * how many of the labels are still inside. */
static size_t cut_at_shared(const struct kp_sweep *sweep, const struct extent *extent,
			    label_list inside)
{
	size_t count = inside.count;
	for (size_t i = inside.count; i--;) {
		if (has_jumps(&inside.items[i]) && inside.items[i].last_source >= extent->end) {
			make_entry(&sweep->insns.items[inside.items[i].insn]);
			count = i;
		}
	}
	return count;
}

/* A label without a scope, that no code falls into. */
static bool may_start_implementation(const struct kp_sweep *sweep, const struct label *label)
{
	return label->name && !strchr(label->name, '.') &&
	       (sweep->insns.items[label->insn].marks & KP_AFTER_BARRIER);
}

/* Returns the target of a jump that ties two parts of a function together; else UINT32_MAX. A jump
 * to a return ties nothing. */
static uint32_t tied_to(const struct kp_sweep *sweep, struct kp_edge function, uint32_t from)
{
	uint32_t to = jump_target(sweep, &sweep->insns.items[from]);
	bool ties = to && to >= function.from && to < function.to &&
		    sweep->insns.items[to].flow != KP_FLOW_RETURN;
	return ties ? to : UINT32_MAX;
}

static void mark_jumped_back_over(const struct kp_sweep *sweep, struct kp_edge function,
				  label_list inside)
{
	uint32_t earliest = UINT32_MAX;
	for (uint32_t i = function.to; inside.count && i-- > function.from;) {
		earliest = KP_MIN(earliest, tied_to(sweep, function, i));
		if (kp_vec_last(&inside)->insn == i)
			inside.items[--inside.count].is_jumped_back_over = earliest < i;
	}
}

/* Looks at the code from the first label up to the next label that may start an implementation. */
static bool is_implementation(const struct kp_sweep *sweep, label_list labels, uint32_t end,
			      bool after_return)
{
	for (size_t i = 1; i < labels.count && labels.items[i].insn < end; i++) {
		if (may_start_implementation(sweep, &labels.items[i]))
			end = (uint32_t)labels.items[i].insn;
	}
	uint32_t length = 0;
	bool has_frame = false;
	bool loops = false;
	for (uint32_t i = (uint32_t)labels.items->insn; i < end; i++) {
		const struct kp_insn *insn = &sweep->insns.items[i];
		has_frame |= insn->marks & KP_GROWS_STACK;
		if ((insn->marks & KP_SHRINKS_STACK) && !has_frame)
			return false;
		uint32_t to = jump_target(sweep, insn);
		loops |= to >= labels.items->insn && to <= i;
		length += !(insn->marks & (KP_IS_PADDING | KP_IS_DATA));
	}
	return !after_return || loops || length >= MIN_IMPLEMENTATION;
}

/* Ends a function at its first implementation. Returns how many of the labels are still inside. */
static size_t cut_at_implementation(const struct kp_sweep *sweep, struct kp_edge function,
				    label_list inside)
{
	mark_jumped_back_over(sweep, function, inside);
	uint32_t furthest = 0; /* of the jumps into the middle of later code */
	bool after_return = false;
	size_t count = 0;
	for (uint32_t i = function.from; count < inside.count; i++) {
		struct label *label = &inside.items[count];
		if (label->insn == i) {
			label_list rest = { label, inside.count - count, 0 };
			if (furthest < i && !label->is_jumped_back_over &&
			    may_start_implementation(sweep, label) &&
			    is_implementation(sweep, rest, function.to, after_return)) {
				make_entry(&sweep->insns.items[i]);
				break;
			}
			count++;
		}
		after_return |= sweep->insns.items[i].flow == KP_FLOW_RETURN;
		uint32_t to = tied_to(sweep, function, i);
		const struct label *target = kp_vec_floor(&inside, insn, to);
		if (to != UINT32_MAX &&
		    !(target && target->insn == to && may_start_implementation(sweep, target)))
			furthest = KP_MAX(furthest, to);
	}
	return count;
}

/* Marks the function at an entry as far as its last label. Returns how many labels are inside. */
static size_t mark_function(const struct kp_sweep *sweep, uint32_t start, label_list labels)
{
	uint64_t address = kp_insn_address(sweep, &sweep->insns.items[start]);
	const struct kp_function *symbol = kp_vec_floor(sweep->finder->unsized, start, address);
	struct extent extent = { .start = start };
	if (symbol && symbol->start == address && symbol->name && !strchr(symbol->name, '.'))
		extent.name = symbol->name;
	labels.count = extend(sweep, &extent, labels);
	size_t count = cut_at_shared(sweep, &extent, labels);
	struct kp_edge function = { start, count < labels.count ? (uint32_t)labels.items[count].insn
								: extent.end };
	count = cut_at_implementation(sweep, function, (label_list){ labels.items, count, 0 });
	for (uint32_t i = start + 1; count && i <= labels.items[count - 1].insn; i++)
		sweep->insns.items[i].marks |= KP_LABELLED_INSIDE | KP_JUMPED_OVER;
	return count;
}

bool kp_sweep_resolve_labels(struct kp_sweep *sweep)
{
	KP_AUTO_VEC label_list labels = { 0 };
	if (!list_labels(sweep, &labels))
		return false;
	for (uint32_t i = 0; labels.count && i < sweep->insns.count; i++) {
		uint32_t to = jump_target(sweep, &sweep->insns.items[i]);
		if (to)
			add_source(&labels, (struct kp_edge){ i, to });
	}
	KP_EACH(edge, &sweep->cases)
		add_source(&labels, *edge);

	size_t next = 0;
	for (uint32_t i = 0; next < labels.count; i++) {
		/* No function before this label has taken it. */
		if (labels.items[next].insn == i) {
			make_entry(&sweep->insns.items[i]);
			next++;
		}
		if (sweep->insns.items[i].marks & KP_IS_ENTRY)
			next += mark_function(
				sweep, i,
				(label_list){ labels.items + next, labels.count - next, 0 });
	}
	return true;
}
