#include "space/stack/frame.h"

#include "base/macros.h"

static bool find_row(struct kp_stack_walk *walk, const struct kp_stack_frame *frame,
		     enum kp_unwind_method method, struct kp_cfi_row *row)
{
	bool returning = frame->state.returning;
	struct kp_rules_query query = { frame->site.address + returning, returning, method };
	if (frame->code == KP_CODE_READABLE &&
	    kp_cfi_cache_find(walk->cfi, frame->site.module, frame->state.abi, query, row))
		return true;
	*row = (struct kp_cfi_row){ .finding = KP_FOUND_NOTHING };
	return false;
}

bool kp_resolve_frame(struct kp_stack_walk *walk, struct kp_stack_frame *frame)
{
	bool returning = frame->state.returning;
	walk->failed |= !kp_resolve_address(walk->resolver, walk->sampled, KP_MODE_USER,
					    kp_state_pc(&frame->state) - returning, &frame->site);
	enum kp_module_kind kind = walk->failed ? KP_MODULE_UNKNOWN
						: kp_site_module_kind(walk->resolver, &frame->site);
	if (kind == KP_MODULE_UNKNOWN)
		return false;

	frame->code = kind == KP_MODULE_JIT ? KP_CODE_GENERATED : KP_CODE_READABLE;
	if (!find_row(walk, frame, KP_BY_FDE, &frame->row) && kind != KP_MODULE_JIT)
		frame->code = KP_CODE_UNREADABLE;
	/* A signal handler returns to the start of a trampoline, which made no call. */
	if (kp_is_signal_return(frame)) {
		frame->site.address += returning - (uint64_t)frame->row.info.into_trampoline;
		frame->state.returning = false;
	}
	return true;
}

struct kp_cfi_row kp_frame_row(struct kp_stack_walk *walk, const struct kp_stack_frame *frame,
			       enum kp_unwind_method method)
{
	struct kp_cfi_row row;
	find_row(walk, frame, method, &row);
	return row;
}

struct kp_cfi_row kp_generated_frame_row(struct kp_stack_walk *walk,
					 const struct kp_stack_frame *frame)
{
	const struct kp_frame_state *state = &frame->state;
	const struct kp_live_thread *thread = walk->sampled.thread;
	const struct kp_mapping *mapping = kp_maps_find(thread->process->maps, frame->site.address);
	struct kp_cfi_row row = { .finding = KP_FOUND_NOTHING };
	if (!mapping)
		return row;
	struct kp_generated_code code = {
		.point = { state->abi, kp_state_pc(state), state->returning, mapping->start },
		.module = frame->site.module,
		.tid = (pid_t)thread->tid,
		.mapping = { mapping->start, mapping->end },
		.time = walk->sampled.sample->time,
	};
	kp_cfi_cache_find_generated(walk->cfi, &code, &row);
	return row;
}

static enum kp_call_evidence check_direct_call(struct kp_stack_walk *walk,
					       const struct kp_stack_frame *callee, uint32_t module,
					       const struct kp_call_site *call)
{
	const struct kp_frame_info *called = &callee->row.info;
	bool same_module = callee->site.module == module;
	if (same_module && kp_range_has(called->fde, call->target))
		return KP_CALL_DIRECT;

	const struct kp_reach *reach = kp_cfi_cache_reach(walk->cfi, module, call);
	if (reach && same_module &&
	    kp_ranges_find(&reach->code, called->address - callee->state.returning))
		return KP_CALL_DIRECT;
	return call->indirect || (reach && reach->anywhere) ? KP_CALL_POSSIBLE : KP_CALL_ELSEWHERE;
}

enum kp_call_evidence kp_check_caller(struct kp_stack_walk *walk,
				      const struct kp_stack_frame *callee,
				      struct kp_stack_frame *caller)
{
	if (!kp_resolve_frame(walk, caller))
		return KP_NOT_CODE;
	if (caller->code == KP_CODE_UNREADABLE)
		return KP_CALL_UNREADABLE;
	if (caller->code == KP_CODE_GENERATED || !caller->state.returning)
		return KP_CALL_POSSIBLE;
	if (caller->row.info.call.target)
		return check_direct_call(walk, callee, caller->site.module, &caller->row.info.call);
	return caller->row.info.call.indirect ? KP_CALL_POSSIBLE : KP_NO_CALL;
}

bool kp_is_called_through_one(struct kp_stack_walk *walk, const struct kp_stack_frame *callee,
			      const struct kp_stack_frame *caller)
{
	uint32_t module = caller->site.module;
	const struct kp_reach *between =
		kp_cfi_cache_reach(walk->cfi, module, &caller->row.info.call);
	struct kp_call_site nearest = { 0 };
	if (!between)
		return false;
	KP_EACH(target, &between->callees) {
		if (*target <= callee->row.info.address - callee->state.returning)
			nearest.target = KP_MAX(nearest.target, *target);
	}
	return nearest.target &&
	       check_direct_call(walk, callee, module, &nearest) == KP_CALL_DIRECT;
}
