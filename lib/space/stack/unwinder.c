#include "space/stack/unwinder.h"

#include "base/macros.h"

enum {
	NO_REGISTER = UINT8_MAX,
	ARM_PC_BIT = 32,
	STACK_ALIGNMENT = 16,
	MAX_FRAMELESS_SIZE = 4096, /* bytes of code */
};

struct frame {
	struct kp_frame_state state;
	struct kp_site site;
	enum {
		NOWHERE,
		GENERATED,
		UNREADABLE,
		KNOWN /* and so `row` is set */
	} code;
	struct kp_cfi_row row;
};

struct walk {
	struct kp_address_resolver *resolver;
	struct kp_cfi_cache *cfi;
	struct kp_thread_sample sampled;
	struct kp_stack_copy stack;
	bool failed; /* memory ran out */
};

/* A sample may come from another machine, so its register mask decides the architecture. */
static bool load_registers(const struct kp_user_state *user, struct kp_frame_state *state)
{
	/* From perf's register numbers to DWARF's. The gap is the flags and segment registers. */
	static const uint8_t x86_numbers[] = {
		0, 3, 2, 1, 4, 5, 6, 7, 16, [9 ... 15] = NO_REGISTER, 8, 9, 10, 11, 12, 13, 14, 15
	};
	bool is_arm = user->register_mask >> ARM_PC_BIT & 1;
	*state = (struct kp_frame_state){ .abi = is_arm ? &kp_arm64_abi : &kp_x86_64_abi };
	const uint64_t *value = user->registers;
	for (uint64_t mask = user->register_mask; mask; mask &= mask - 1, value++) {
		size_t bit = (size_t)__builtin_ctzll(mask);
		size_t number = is_arm                        ? bit
				: bit < KP_COUNT(x86_numbers) ? x86_numbers[bit]
							      : NO_REGISTER;
		if (number < KP_UNWOUND_REGISTERS)
			kp_state_set(state, (uint8_t)number, *value);
	}
	return state->known >> state->abi->pc & state->known >> state->abi->sp & 1;
}

uint64_t kp_stack_copy_end(const struct kp_user_state *user)
{
	struct kp_frame_state state;
	return load_registers(user, &state) ? state.registers[state.abi->sp] + user->stack_size : 0;
}

static bool is_signal_return(const struct frame *frame)
{
	return frame->row.info.has_rules && frame->row.list.signal_frame;
}

/* Fills in the rest of a frame from its registers. False if its pc is in no known code. */
static bool resolve(struct walk *walk, struct frame *frame)
{
	bool returning = frame->state.returning;
	uint64_t pc = frame->state.registers[frame->state.abi->pc];
	frame->code = NOWHERE;
	walk->failed |= !kp_resolve_address(walk->resolver, walk->sampled, KP_MODE_USER,
					    pc - returning, &frame->site);
	if (walk->failed || kp_site_module_kind(walk->resolver, &frame->site) == KP_MODULE_UNKNOWN)
		return false;

	if (kp_site_module_kind(walk->resolver, &frame->site) == KP_MODULE_JIT)
		frame->code = GENERATED;
	else if (kp_cfi_cache_find(walk->cfi, frame->site.module, frame->site.address + returning,
				   &frame->state, &frame->row))
		frame->code = KNOWN;
	else
		frame->code = UNREADABLE;
	/* A signal handler returns to the start of a trampoline, which made no call. */
	if (frame->code == KNOWN && is_signal_return(frame))
		frame->site.address += returning;
	return true;
}

/* Checks the guess that `callee`, which has no FDE, has not touched the stack. */
static bool was_called_from(const struct frame *callee, const struct frame *caller)
{
	const struct kp_frame_info *code = &callee->row.info;
	const struct kp_frame_info *call = &caller->row.info;
	const struct kp_abi *abi = callee->state.abi;
	bool same_module = callee->code == KNOWN && caller->site.module == callee->site.module;
	if (caller->code != KNOWN)
		return false;
	if (call->call == KP_CALL_NO_FDE)
		return same_module && call->target > code->prologue &&
		       call->target >= code->no_fde_start &&
		       code->address - call->target < MAX_FRAMELESS_SIZE;
	if (call->call != KP_CALL_INDIRECT && !is_signal_return(caller))
		return false;
	/* On x86, sp is aligned at a call, and a callee that makes calls must move it. On arm64,
	 * the link register may be left over from a call that the callee made. */
	if (abi->link == abi->pc)
		return caller->state.registers[abi->sp] % STACK_ALIGNMENT == 0;
	return callee->code == KNOWN && !code->prologue;
}

/* Checks the guess that the frame record (saved fp and return address) belongs to `callee`. */
static bool owns_frame_record(const struct frame *callee, const struct frame *caller)
{
	if (callee->code == KNOWN && !callee->row.info.prologue)
		return false;
	if (caller->code != KNOWN)
		return caller->code == GENERATED;
	/* The outermost frame of a coroutine is synthetic: no call precedes its return address. */
	bool is_first = !caller->state.registers[caller->state.abi->fp];
	enum kp_call_kind call = caller->row.info.call;
	return call == KP_CALL_INDIRECT || call == KP_CALL_NO_FDE || is_signal_return(caller) ||
	       (call == KP_CALL_NONE && is_first && caller->site.module == callee->site.module);
}

static enum kp_step_outcome step(struct walk *walk, const struct frame *frame,
				 bool by_frame_pointer, struct frame *caller)
{
	const struct kp_frame_state *state = &frame->state;
	if (frame->code == KNOWN && frame->row.info.has_rules) {
		enum kp_step_outcome outcome =
			kp_step_by_rules(state, &frame->row.list, &walk->stack, &caller->state);
		return outcome != KP_STEP_TAKEN || resolve(walk, caller) ? outcome : KP_STEP_FAILED;
	}
	if (frame->code == UNREADABLE)
		return KP_STEP_FAILED;
	/* A null frame pointer ends a chain of frame pointers. */
	if (by_frame_pointer && !state->registers[state->abi->fp] &&
	    (frame->code != KNOWN || frame->row.info.call == KP_CALL_NONE))
		return KP_STEP_OUTERMOST;
	if (kp_step_frameless(state, &walk->stack, &caller->state) && resolve(walk, caller) &&
	    was_called_from(frame, caller))
		return KP_STEP_TAKEN;
	if (kp_step_by_frame_pointer(state, &walk->stack, &caller->state) &&
	    resolve(walk, caller) && owns_frame_record(frame, caller))
		return KP_STEP_TAKEN;
	return KP_STEP_FAILED;
}

static enum kp_truncation truncation_cause(const struct walk *walk, const struct frame *frame)
{
	if (frame->code == UNREADABLE)
		return KP_TRUNCATED_UNREADABLE;
	if (!walk->stack.exceeded)
		return KP_TRUNCATED_NO_CFI;
	return walk->sampled.sample->sample.user.stack_ended ? KP_TRUNCATED_SHORT_COPY
							     : KP_TRUNCATED_DEEP;
}

bool kp_unwind(struct kp_address_resolver *resolver, struct kp_cfi_cache *cfi,
	       struct kp_thread_sample sampled, kp_sites *sites, enum kp_truncation *truncation)
{
	const struct kp_user_state *user = &sampled.sample->sample.user;
	struct frame frames[2];
	struct frame *frame = frames;
	*truncation = KP_TRUNCATED_FOREIGN;
	if (user->is_32_bit || !load_registers(user, &frame->state))
		return true;
	/* During exec, the user registers are still those of the old program. */
	*truncation = KP_TRUNCATED_SHORT_COPY;
	if (!user->stack_size && sampled.sample->sample.mode != KP_MODE_USER)
		return true;

	uint64_t sp = frame->state.registers[frame->state.abi->sp];
	struct walk walk = {
		resolver, cfi, sampled, { sp, user->stack, user->stack_size, false }, false
	};
	*truncation = KP_TRUNCATED_NO_CFI;
	if (!resolve(&walk, frame))
		return !walk.failed;

	/* A frame takes at least a word, unless it is innermost or a signal interrupted it. */
	bool by_frame_pointer = false;
	for (size_t left = user->stack_size / sizeof sp + 2; left; left--) {
		struct frame *caller = &frames[frame == frames];
		if (!kp_vec_push(sites, frame->site))
			return false;
		walk.stack.exceeded = false;
		enum kp_step_outcome outcome = step(&walk, frame, by_frame_pointer, caller);
		if (outcome != KP_STEP_TAKEN) {
			*truncation = outcome == KP_STEP_FAILED ? truncation_cause(&walk, frame)
								: KP_NOT_TRUNCATED;
			break;
		}
		by_frame_pointer = frame->code != KNOWN || !frame->row.info.has_rules;
		frame = caller;
	}
	return !walk.failed;
}
