#include "space/stack/find_caller.h"

enum {
	/* A value further than this from the stack pointer is not a frame pointer. */
	MAX_FRAME_SIZE = 1 << 20,
	FUNCTION_ALIGNMENT = 16,
};

/* A return address that was not good enough to be accepted at once. */
struct proposal {
	struct kp_frame_state state;
	enum kp_call_evidence evidence;
	bool guessed; /* from doubtful rules; two guesses may make the same mistake */
	bool seconded;
};

struct search {
	struct kp_stack_walk *walk;
	const struct kp_stack_frame *frame;
	struct kp_stack_frame *caller;
	struct kp_caller_search result;
	struct proposal *proposals; /* room for one from each method, and the frame pointer */
	size_t proposal_count;
	bool trusts_fde; /* the first proposal is the FDE's, and the code does not contradict it */
};

static bool take(struct search *search, enum kp_call_evidence evidence)
{
	search->result.evidence = evidence;
	search->result.outcome =
		kp_state_pc(&search->caller->state) ? KP_STEP_TAKEN : KP_STEP_OUTERMOST;
	return true;
}

/* Checks the state that a step has left in search->caller. */
static enum kp_call_evidence check(struct search *search)
{
	const struct kp_stack_copy *stack = &search->walk->stack;
	const struct kp_frame_state *from = &search->frame->state;
	struct kp_frame_state *to = &search->caller->state;
	if (!kp_stack_has(stack, kp_state_sp(to)))
		kp_state_forget(to, to->abi->sp);
	else if (kp_state_sp(to) < kp_state_sp(from))
		return KP_NOT_CODE;
	if (kp_state_sp(to) == kp_state_sp(from) && kp_state_pc(to) == kp_state_pc(from))
		return KP_NOT_CODE;
	/* A return address of zero marks the end of a stack. */
	return kp_state_pc(to) ? kp_check_caller(search->walk, search->frame, search->caller)
			       : KP_NO_CALL;
}

/* The ABIs align the stack pointer at each call, so a return address elsewhere is suspect. */
static bool is_aligned(const struct kp_stack_frame *caller)
{
	return kp_state_sp(&caller->state) % KP_STACK_ALIGNMENT == 0;
}

/* Returns the index of the proposal, or SIZE_MAX if it is worthless. */
static size_t propose(struct search *search, enum kp_call_evidence evidence, bool guessed)
{
	const struct kp_frame_state *state = &search->caller->state;
	/* Without a stack pointer, all methods read the same frame record, whoever owns it. */
	if (evidence == KP_NOT_CODE || (evidence == KP_CALL_ELSEWHERE &&
					!kp_state_knows(&search->frame->state, state->abi->sp)))
		return SIZE_MAX;
	for (size_t i = 0; i < search->proposal_count; i++) {
		struct proposal *earlier = &search->proposals[i];
		if (kp_state_pc(&earlier->state) == kp_state_pc(state) &&
		    (kp_state_sp(&earlier->state) == kp_state_sp(state) ||
		     !kp_state_knows(state, state->abi->sp))) {
			earlier->seconded |= !earlier->guessed || !guessed;
			return i;
		}
	}
	search->proposals[search->proposal_count] =
		(struct proposal){ *state, evidence, guessed, false };
	return search->proposal_count++;
}

/* True if the code will load the stack pointer from a register, as it does to come back from
 * another stack. An FDE that counts from the stack pointer then finds only stale data. */
static bool has_saved_sp(struct search *search)
{
	const struct kp_abi *abi = search->frame->state.abi;
	uint64_t version = kp_cfi_cache_version(search->walk->cfi);
	struct kp_cfi_row row = kp_frame_row(search->walk, search->frame, KP_BY_EPILOGUE);
	bool has_caller_row = version == kp_cfi_cache_version(search->walk->cfi);
	return !(has_caller_row || kp_resolve_frame(search->walk, search->caller)) ||
	       (row.finding == KP_FOUND_RULES && row.list.cfa.source != abi->sp &&
		row.list.cfa.source != abi->fp);
}

/* Each try_*() returns true if the search is over. */

static bool try_rules(struct search *search, enum kp_unwind_method method,
		      const struct kp_cfi_row *row)
{
	struct kp_stack_copy *stack = &search->walk->stack;
	bool confident = row->finding == KP_FOUND_RULES;
	stack->missed = 0;
	enum kp_step_outcome outcome =
		kp_step_by_rules(&search->frame->state, &row->list, stack, &search->caller->state);
	if (outcome == KP_STEP_OUTERMOST) {
		search->result.outcome = outcome;
		return true;
	}
	if (outcome == KP_STEP_FAILED) {
		search->result.missed = search->result.missed ?: stack->missed;
		return confident && stack->missed && method != KP_BY_FDE;
	}

	enum kp_call_evidence evidence = check(search);
	if (method == KP_BY_FDE && evidence == KP_CALL_POSSIBLE &&
	    search->caller->state.returning &&
	    row->list.cfa.source == search->frame->state.abi->sp && has_saved_sp(search))
		return false;
	bool sound = is_aligned(search->caller) || row->list.signal_frame ||
		     (confident && method != KP_BY_FDE);
	if (evidence == KP_CALL_DIRECT || (evidence == KP_CALL_POSSIBLE && sound) ||
	    (evidence == KP_CALL_UNREADABLE && sound && confident))
		return take(search, evidence);
	size_t index = propose(search, evidence, !confident);
	if (confident && index != SIZE_MAX)
		search->trusts_fde = index == 0 && (method == KP_BY_FDE || search->trusts_fde);
	return false;
}

static bool try_method(struct search *search, enum kp_unwind_method method)
{
	struct kp_cfi_row row = kp_frame_row(search->walk, search->frame, method);
	search->result.switched |= row.finding == KP_FOUND_STACK_SWITCH;
	return kp_has_rules(row.finding) && try_rules(search, method, &row);
}

static bool try_prologues(struct search *search)
{
	for (enum kp_unwind_method method = KP_BY_PROLOGUE; method <= KP_BY_LAST_PROLOGUE;
	     method++) {
		struct kp_cfi_row row = kp_frame_row(search->walk, search->frame, method);
		if (!kp_has_rules(row.finding))
			break;
		if (try_rules(search, method, &row))
			return true;
	}
	return false;
}

static bool try_all_rules(struct search *search)
{
	const struct kp_caller_search *result = &search->result;
	if (search->frame->row.finding == KP_FOUND_RULES &&
	    try_rules(search, KP_BY_FDE, &search->frame->row))
		return true;
	/* An FDE that needs more of the stack than was copied is right, unless the code has
	 * switched stacks without telling it. */
	bool fde_missed = result->missed;
	return try_method(search, KP_BY_EPILOGUE) || (fde_missed && !result->switched) ||
	       try_prologues(search) ||
	       (!result->switched &&
		(try_method(search, KP_BY_NO_FRAME) || try_method(search, KP_BY_RETURN_JUMP)));
}

/* Guesses that the code has not touched the stack. */
static bool try_frameless(struct search *search)
{
	const struct kp_stack_frame *frame = search->frame;
	return kp_step_frameless(&frame->state, &search->walk->stack, &search->caller->state) &&
	       check(search) == KP_CALL_POSSIBLE && search->caller->code == KP_CODE_READABLE &&
	       is_aligned(search->caller) && take(search, KP_CALL_POSSIBLE);
}

/* Most generated code keeps a frame pointer, and is left to that. */
static bool try_generated(struct search *search)
{
	const struct kp_frame_state *state = &search->frame->state;
	if (!kp_state_knows(state, state->abi->sp))
		return false;
	struct kp_cfi_row row = kp_generated_frame_row(search->walk, search->frame);
	if (row.finding != KP_FOUND_RULES)
		return try_frameless(search);
	return row.list.cfa.kind == KP_RULE_REGISTER && row.list.cfa.source == state->abi->sp &&
	       try_rules(search, KP_BY_EPILOGUE, &row);
}

/* For a frame record that does not lead to the frame: true if the frame's caller owns it. */
static bool is_record_of_caller(struct search *search, enum kp_call_evidence evidence)
{
	const struct kp_stack_frame *frame = search->frame;
	const struct kp_stack_frame *outer = search->caller;
	if (!search->result.switched)
		return evidence == KP_CALL_ELSEWHERE &&
		       !kp_state_knows(&frame->state, frame->state.abi->sp) &&
		       kp_is_called_through_one(search->walk, frame, outer);
	/* Unlike a pointer to a function, the return address that starts a coroutine is unaligned.
	 */
	if (evidence == KP_NO_CALL)
		return kp_state_pc(&outer->state) % FUNCTION_ALIGNMENT &&
		       outer->site.module == frame->site.module;
	return evidence >= KP_CALL_ELSEWHERE;
}

static bool try_frame_pointer(struct search *search)
{
	const struct kp_stack_frame *frame = search->frame;
	struct kp_stack_copy *stack = &search->walk->stack;
	stack->missed = 0;
	if (!kp_step_by_frame_pointer(&frame->state, stack, &search->caller->state)) {
		if (stack->missed - kp_state_sp(&frame->state) < MAX_FRAME_SIZE)
			search->result.missed = search->result.missed ?: stack->missed;
		return false;
	}
	enum kp_call_evidence evidence = check(search);
	enum kp_call_evidence needed =
		frame->code == KP_CODE_GENERATED ? KP_CALL_POSSIBLE : KP_CALL_DIRECT;
	/* An interpreter may have moved its caller's stack pointer, to pass the arguments. */
	if (evidence == KP_CALL_POSSIBLE && search->caller->code == KP_CODE_GENERATED)
		kp_state_forget(&search->caller->state, frame->state.abi->sp);
	search->result.skips_frame = evidence < needed && is_record_of_caller(search, evidence);
	search->result.by_frame_pointer = evidence >= needed || search->result.skips_frame;
	if (search->result.by_frame_pointer)
		return take(search, evidence);
	propose(search, evidence, false);
	return false;
}

static bool take_proposal(struct search *search, const struct proposal *proposal)
{
	search->caller->state = proposal->state;
	/* No call precedes the return address that a runtime invents to start a coroutine, or to
	 * interrupt code. It is the address of the next instruction to run. */
	search->caller->state.returning &= proposal->evidence != KP_NO_CALL;
	return (!kp_state_pc(&proposal->state) || kp_resolve_frame(search->walk, search->caller)) &&
	       take(search, proposal->evidence);
}

static bool try_proposals(struct search *search)
{
	if (try_method(search, KP_BY_STACK_START))
		return true;
	for (size_t i = 0; i < search->proposal_count; i++) {
		if (search->proposals[i].seconded)
			return take_proposal(search, &search->proposals[i]);
	}
	return search->trusts_fde && take_proposal(search, search->proposals);
}

struct kp_caller_search kp_find_caller(struct kp_stack_walk *walk,
				       const struct kp_stack_frame *frame,
				       struct kp_stack_frame *caller)
{
	struct proposal proposals[KP_BY_STACK_START + 2];
	struct search search = { .walk = walk,
				 .frame = frame,
				 .caller = caller,
				 .result.outcome = KP_STEP_FAILED,
				 .proposals = proposals };
	if (frame->code == KP_CODE_UNREADABLE ||
	    (frame->code == KP_CODE_GENERATED ? try_generated(&search) : try_all_rules(&search)) ||
	    try_frame_pointer(&search) || search.result.switched)
		return search.result;
	try_proposals(&search);
	return search.result;
}
