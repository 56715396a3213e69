/* Tells the jumps inside a function from those that leave it.
 *
 * A function is one run of addresses, so nothing that an inside jump passes over can start another.
 */
#include "base/macros.h"
#include "code/finder/linear_sweep.h"
#include "code/finder/xrefs.h"

struct pass {
	struct kp_sweep *tract;
	uint32_t first, end; /* the steps between two certain entries */
	KP_VEC(struct kp_edge) spans;
};

/* A prologue may be in the middle of a function that needs a frame on only some of its paths, but
 * then something jumps to it. A pointer may be to a label, but that is in a frame. */
static bool is_certain_entry(const struct kp_sweep *tract, struct kp_insn *step)
{
	bool unreached = (step->marks & KP_AFTER_END) && !(step->marks & KP_JUMPED_TO);
	if (!(step->marks & KP_POINTED_TO))
		return unreached && kp_sweep_judge_entry(tract, step) == KP_VERDICT_LIKELY;
	/* A destructor that can never be called is a bare trap. */
	if (unreached && step->flow == KP_FLOW_TRAP)
		return true;
	bool aligned = (step->marks & KP_AFTER_END) &&
		       kp_insn_address(tract, step) % KP_FUNCTION_ALIGNMENT == 0;
	if (aligned || kp_sweep_is_set_apart(tract, step))
		return kp_sweep_judge_entry(tract, step) >= KP_VERDICT_POSSIBLE;
	return (step->marks & (KP_AFTER_END | KP_AFTER_CALL)) &&
	       kp_sweep_judge_entry(tract, step) == KP_VERDICT_LIKELY;
}

static bool is_aligned(const struct kp_sweep *tract, size_t step)
{
	uint64_t address = step < tract->steps.count
				   ? kp_insn_address(tract, &tract->steps.items[step])
				   : tract->gap.end;
	return address % KP_FUNCTION_ALIGNMENT == 0;
}

/* On a processor whose instructions may start anywhere, it is no accident if the functions around
 * are aligned; and then so would this be, if it were one. */
static bool is_out_of_line(const struct pass *pass, const struct kp_insn *step)
{
	const struct kp_sweep *tract = pass->tract;
	return kp_disassembler_alignment(tract->finder->disassembler) == 1 &&
	       is_aligned(tract, pass->first) && is_aligned(tract, pass->end) &&
	       !is_aligned(tract, (size_t)(step - tract->steps.items));
}

/* True if both are in the unwind record that starts at a symbol with no size. */
static bool share_a_record(const struct kp_sweep *tract, const struct kp_insn *a,
			   const struct kp_insn *b)
{
	const struct kp_function *symbol =
		kp_vec_floor(tract->finder->unsized, start, kp_insn_address(tract, KP_MIN(a, b)));
	return symbol && kp_insn_address(tract, KP_MAX(a, b)) < symbol->end;
}

/* A tail call is made with no frame, to somewhere that a function could start. */
static bool may_be_tail_call(const struct pass *pass, const struct kp_insn *from,
			     struct kp_insn *to)
{
	bool after_padded_call = (to->marks & KP_AFTER_CALL) && (to[-1].marks & KP_PADDING);
	if ((from->marks & KP_IN_FRAME) || !((to->marks & KP_AFTER_END) || after_padded_call))
		return false;
	if (from->flow != KP_FLOW_JUMP && (!(to->marks & KP_POINTED_TO) || (to->marks & KP_CASE)))
		return false;
	if (!(to->marks & KP_POINTED_TO) &&
	    (to->flow == KP_FLOW_RETURN || is_out_of_line(pass, to)))
		return false;
	return !share_a_record(pass->tract, from, to) &&
	       kp_sweep_judge_entry(pass->tract, to) != KP_VERDICT_NO;
}

static bool follow(struct pass *pass, uint32_t from, uint32_t to, bool is_case)
{
	struct kp_sweep *tract = pass->tract;
	struct kp_insn *source = &tract->steps.items[from];
	struct kp_insn *target = &tract->steps.items[to];
	if (target->marks & KP_ENTRY)
		return true;
	if (to < pass->first || to >= pass->end ||
	    (!is_case && may_be_tail_call(pass, source, target))) {
		struct kp_xref jump = { kp_insn_address(tract, target),
					kp_insn_address(tract, source),
					source->flow == KP_FLOW_JUMP && !is_case &&
							!(source->marks & KP_IN_FRAME)
						? KP_XREF_JUMP
						: KP_XREF_BRANCH };
		return kp_vec_push(&tract->far_jumps, jump);
	}
	if (to > from)
		target->marks |= source->marks & KP_IN_FRAME;
	return kp_vec_push(&pass->spans, (struct kp_edge){ KP_MIN(from, to), KP_MAX(from, to) });
}

/* Whether a frame is set up is followed forwards only. Code that no forward jump reaches is taken
 * to be in one if no function could start with it. */
static bool starts_in_frame(const struct kp_sweep *tract, struct kp_insn *step)
{
	if (step->marks & KP_ENTRY)
		return false;
	return (step->marks & KP_IN_FRAME) || (!(step->marks & (KP_JUMPED_TO | KP_CASE)) &&
					       kp_sweep_judge_entry(tract, step) == KP_VERDICT_NO);
}

static int by_source(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_edge *)a)->from, ((const struct kp_edge *)b)->from);
}

static void mark_spans(struct pass *pass)
{
	kp_vec_sort(&pass->spans, by_source);
	uint32_t done = 0;
	KP_EACH(span, &pass->spans) {
		for (done = KP_MAX(done, span->from); done < span->to;)
			pass->tract->steps.items[++done].marks |= KP_SPANNED;
	}
	pass->spans.count = 0;
}

static bool follow_stretch(struct pass *pass, size_t *next_case)
{
	struct kp_sweep *tract = pass->tract;
	bool in_frame = false;
	for (uint32_t i = pass->first; i < pass->end; i++) {
		struct kp_insn *step = &tract->steps.items[i];
		if ((step->marks & (KP_AFTER_END | KP_ENTRY)) && !(step->marks & KP_DATA))
			in_frame = starts_in_frame(tract, step);
		if (step->marks & (KP_PUSHES | KP_POPS))
			in_frame = step->marks & KP_PUSHES;
		in_frame |= step->flow == KP_FLOW_CALL;
		step->marks =
			(uint16_t)((step->marks & ~KP_IN_FRAME) | (in_frame ? KP_IN_FRAME : 0));

		const struct kp_insn *target =
			kp_insn_jumps(step) ? kp_sweep_at(tract, kp_insn_target(tract, step))
					    : NULL;
		if (target && !follow(pass, i, (uint32_t)(target - tract->steps.items), false))
			return false;
		for (; *next_case < tract->cases.count && tract->cases.items[*next_case].from == i;
		     ++*next_case) {
			if (!follow(pass, i, tract->cases.items[*next_case].to, true))
				return false;
		}
	}
	mark_spans(pass);
	return true;
}

bool kp_sweep_classify_jumps(struct kp_sweep *tract)
{
	KP_EACH(step, &tract->steps) {
		if (!(step->marks & (KP_CASE | KP_DATA | KP_ENTRY)) &&
		    is_certain_entry(tract, step))
			step->marks |= KP_ENTRY;
	}
	struct pass pass = { .tract = tract };
	size_t next_case = 0;
	bool ok = true;
	for (; ok && pass.first < tract->steps.count; pass.first = pass.end) {
		do
			pass.end++;
		while (pass.end < tract->steps.count &&
		       !(tract->steps.items[pass.end].marks & KP_ENTRY));
		ok = follow_stretch(&pass, &next_case);
	}
	kp_vec_deinit(&pass.spans);

	KP_EACH(reference, &tract->references) {
		bool jumps = reference->kind == KP_XREF_JUMP || reference->kind == KP_XREF_BRANCH;
		if (jumps && !kp_range_has(tract->gap, reference->source) &&
		    kp_sweep_at(tract, reference->target))
			ok = ok && kp_vec_push(&tract->far_jumps, *reference);
	}
	kp_xrefs_sort(&tract->far_jumps);
	return ok;
}
