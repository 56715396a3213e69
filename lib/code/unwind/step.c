#include "code/unwind/step.h"

#include "code/unwind/dwarf_expr.h"

enum {
	MAX_POPPED_SIZE = 4096
};

/* Every step needs the rule for the return address, which is usually the last. */
static const struct kp_cfi_rule *rule_for(const struct kp_cfi_rule_list *list, uint8_t target)
{
	for (size_t i = list->count; i--;) {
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
	case KP_RULE_LOADED:
		if (!kp_state_get(state, rule->source, value) ||
		    !kp_stack_read(stack, *value + offset, value))
			return false;
		*value += (uint64_t)rule->addend;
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
	if (!state->returning && kp_state_sp(state) - *value - 1 < MAX_POPPED_SIZE)
		return kp_state_get(state, rule->target, value);
	return kp_stack_read(stack, *value, value);
}

/* The stack pointer is lost beyond the copy, and on arm64 by a step by frame pointer. If the
 * function has a frame record, its rules give the record's offset from the CFA, so the CFA follows
 * from the frame pointer. */
static bool cfa_from_fp(const struct kp_frame_state *state, const struct kp_cfi_rule_list *list,
			uint64_t *cfa)
{
	const struct kp_cfi_rule *pointer = rule_for(list, state->abi->fp);
	const struct kp_cfi_rule *link = rule_for(list, state->abi->link);
	if (!pointer || !link || pointer->kind != KP_RULE_SAVED || link->kind != KP_RULE_SAVED ||
	    link->offset - (int64_t)state->abi->word != pointer->offset ||
	    !kp_state_get(state, state->abi->fp, cfa))
		return false;
	*cfa -= (uint64_t)pointer->offset;
	return true;
}

static void return_to(struct kp_frame_state *caller, uint64_t address)
{
	kp_state_forget(caller, caller->abi->link);
	kp_state_set(caller, caller->abi->pc, address & caller->address_mask);
	caller->returning = true;
}

/* Go's FDEs omit the frame pointer, although its functions save it below the return address. */
static void restore_unlisted_fp(const struct kp_cfi_rule_list *list, struct kp_stack_copy *stack,
				struct kp_frame_state *caller)
{
	const struct kp_abi *abi = caller->abi;
	const struct kp_cfi_rule *link = rule_for(list, list->return_register);
	uint64_t record;
	uint64_t outer;
	if (link && link->kind == KP_RULE_SAVED && kp_state_get(caller, abi->fp, &record) &&
	    record + abi->word == kp_state_sp(caller) + (uint64_t)link->offset &&
	    !rule_for(list, abi->fp) && kp_stack_read(stack, record, &outer))
		kp_state_set(caller, abi->fp, outer);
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
	if (!apply(state, list, &list->cfa, stack, &cfa) &&
	    (kp_state_knows(state, abi->sp) || !cfa_from_fp(state, list, &cfa)))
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
		restore_unlisted_fp(list, stack, caller);
		return_to(caller, address);
	}
	return KP_STEP_TAKEN;
}

bool kp_step_frameless(const struct kp_frame_state *state, struct kp_stack_copy *stack,
		       struct kp_frame_state *caller)
{
	const struct kp_abi *abi = state->abi;
	uint64_t sp;
	uint64_t address;
	/* A link register is not used: it may be left over from a call that the code made. */
	if (!kp_call_size(abi) || state->returning || !kp_state_get(state, abi->sp, &sp) ||
	    !kp_stack_read(stack, sp, &address))
		return false;
	*caller = *state;
	kp_state_set(caller, abi->sp, sp + (uint64_t)kp_call_size(abi));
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
	if (!kp_state_get(state, abi->fp, &record) || record % abi->word ||
	    !kp_stack_read(stack, record, &outer) ||
	    !kp_stack_read(stack, record + abi->word, &address))
		return false;

	/* Without rules, the other saved registers cannot be found. */
	*caller = (struct kp_frame_state){ .abi = abi, .address_mask = state->address_mask };
	kp_state_set(caller, abi->fp, outer);
	kp_state_set(caller, abi->sp, record + abi->word + abi->word);
	/* With a link register, the record need not be at the top of its frame. */
	if (!kp_call_size(abi))
		kp_state_forget(caller, abi->sp);
	return_to(caller, address);
	return true;
}
