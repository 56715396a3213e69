#include "code/unwind/step.h"

#include "code/unwind/dwarf_expr.h"

enum {
	WORD = 8,
	/* A value further than this from the stack pointer is not a frame pointer. */
	MAX_FRAME_SIZE = 1 << 20,
};

static const struct kp_cfi_rule *rule_for(const struct kp_cfi_rule_list *list, uint8_t target)
{
	for (size_t i = 0; i < list->count; i++) {
		if (list->rules[i].target == target)
			return &list->rules[i];
	}
	return NULL;
}

static bool evaluate(const struct kp_frame_state *state, const struct kp_cfi_rule_list *list,
		     const struct kp_cfi_rule *rule, struct kp_stack_copy *stack, uint64_t *value)
{
	struct kp_cursor in = list->expressions;
	return kp_cursor_take(&in, (uint64_t)rule->offset) &&
	       kp_dwarf_evaluate(in, state, stack, value);
}

/* On entry, *value is the CFA. */
static bool apply(const struct kp_frame_state *state, const struct kp_cfi_rule_list *list,
		  const struct kp_cfi_rule *rule, struct kp_stack_copy *stack, uint64_t *value)
{
	uint64_t offset = (uint64_t)rule->offset;
	switch (rule->kind) {
	case KP_RULE_SAVED:
		*value += offset;
		break;
	case KP_RULE_VALUE:
		*value += offset;
		return true;
	case KP_RULE_REGISTER:
		if (!kp_state_get(state, rule->source, value))
			return false;
		*value += offset;
		return true;
	case KP_RULE_SAVED_AT_EXPRESSION:
		if (!evaluate(state, list, rule, stack, value))
			return false;
		break;
	case KP_RULE_EXPRESSION:
		return evaluate(state, list, rule, stack, value);
	default:
		return false;
	}
	/* A slot below sp has been popped by an epilogue, which compilers omit from CFI. */
	if (!state->returning && *value < state->registers[state->abi->sp])
		return kp_state_get(state, rule->target, value);
	return kp_stack_read(stack, *value, value);
}

/* On arm64, a step by frame pointer loses the stack pointer. If the caller has a frame record, its
 * CFI gives the record's offset from the CFA, so the CFA follows from the frame pointer. */
static bool cfa_from_fp(const struct kp_frame_state *state, const struct kp_cfi_rule_list *list,
			uint64_t *cfa)
{
	const struct kp_cfi_rule *pointer = rule_for(list, state->abi->fp);
	const struct kp_cfi_rule *link = rule_for(list, state->abi->link);
	if (!pointer || !link || pointer->kind != KP_RULE_SAVED || link->kind != KP_RULE_SAVED ||
	    link->offset - (int64_t)WORD != pointer->offset ||
	    !kp_state_get(state, state->abi->fp, cfa))
		return false;
	*cfa -= (uint64_t)pointer->offset;
	return true;
}

static void return_to(struct kp_frame_state *caller, uint64_t address)
{
	kp_state_forget(caller, caller->abi->link);
	kp_state_set(caller, caller->abi->pc, address & caller->abi->address_mask);
	caller->returning = true;
}

enum kp_step_outcome kp_step_by_rules(const struct kp_frame_state *state,
				      const struct kp_cfi_rule_list *list,
				      struct kp_stack_copy *stack, struct kp_frame_state *caller)
{
	const struct kp_abi *abi = state->abi;
	const struct kp_cfi_rule *return_rule = rule_for(list, list->return_register);
	if (return_rule && return_rule->kind == KP_RULE_UNDEFINED)
		return KP_STEP_OUTERMOST;

	uint64_t cfa = 0;
	uint64_t sp;
	bool knows_sp = kp_state_get(state, abi->sp, &sp);
	if (!apply(state, list, &list->cfa, stack, &cfa) &&
	    (knows_sp || !cfa_from_fp(state, list, &cfa)))
		return KP_STEP_FAILED;

	*caller = *state;
	kp_state_forget(caller, abi->pc);
	kp_state_set(caller, abi->sp, cfa);
	for (size_t i = 0; i < list->count; i++) {
		uint64_t value = cfa;
		if (apply(state, list, &list->rules[i], stack, &value))
			kp_state_set(caller, list->rules[i].target, value);
		else
			kp_state_forget(caller, list->rules[i].target);
	}

	uint64_t address;
	if (!kp_state_get(caller, list->return_register, &address))
		return KP_STEP_FAILED;
	if (list->signal_frame) {
		kp_state_set(caller, abi->pc, address);
		caller->returning = false;
	} else {
		return_to(caller, address);
	}
	/* The stack pointer must rise, or unwinding might never end. */
	if (caller->registers[abi->sp] < state->registers[abi->sp] + state->returning)
		return KP_STEP_FAILED;
	return caller->registers[abi->pc] ? KP_STEP_TAKEN : KP_STEP_OUTERMOST;
}

bool kp_step_frameless(const struct kp_frame_state *state, struct kp_stack_copy *stack,
		       struct kp_frame_state *caller)
{
	const struct kp_abi *abi = state->abi;
	uint64_t sp = state->registers[abi->sp];
	uint64_t address;
	*caller = *state;
	if (state->returning || (abi->link == abi->pc ? !kp_stack_read(stack, sp, &address)
						      : !kp_state_get(state, abi->link, &address)))
		return false;
	if (abi->link == abi->pc)
		kp_state_set(caller, abi->sp, sp + WORD);
	return_to(caller, address);
	return true;
}

bool kp_step_by_frame_pointer(const struct kp_frame_state *state, struct kp_stack_copy *stack,
			      struct kp_frame_state *caller)
{
	const struct kp_abi *abi = state->abi;
	uint64_t record;
	uint64_t outer;
	uint64_t address;
	if (!kp_state_get(state, abi->fp, &record) || record % WORD ||
	    record - state->registers[abi->sp] > MAX_FRAME_SIZE ||
	    !kp_stack_read(stack, record, &outer) || !kp_stack_read(stack, record + WORD, &address))
		return false;

	/* Without CFI, the other saved registers cannot be found. */
	*caller = (struct kp_frame_state){ .abi = abi };
	kp_state_set(caller, abi->fp, outer);
	kp_state_set(caller, abi->sp, record + WORD + WORD);
	if (abi->link != abi->pc)
		kp_state_forget(caller, abi->sp); /* the value is only a lower bound */
	return_to(caller, address);
	return true;
}
