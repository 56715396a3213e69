#include "space/stack/unwinder.h"

#include "base/macros.h"
#include "space/stack/find_caller.h"
#include "space/stack/sampled_state.h"

enum {
	MIN_ADDRESS_BITS = 36,       /* of an arm64 kernel */
	MAX_STACK_SIZE = 8 << 20,    /* the default limit */
	MAX_SIGNAL_FRAME = 16 << 10, /* with the state of the largest vector registers */
	EXTRA_FRAMES = 8,            /* that take no room on the stack */
	/* Precise samples are trusted if fewer than one in this many fails. */
	PROOFS_PER_FAILURE = 50,
	MAX_START_OFFSET = 4, /* of the return address that starts a coroutine, in its function */
};

struct progress {
	struct kp_stack_walk walk;
	struct kp_caller_search last; /* the step that led to the current frame */
	uint64_t outside_sp;          /* the first stack pointer outside the copy, or 0 */
	bool left_stack;              /* a step has led to another stack */
};

/* The bits above those of an address may hold a signature. The kernel decides how many they are. */
static uint64_t unsigned_address_mask(const struct kp_live_thread *thread)
{
	uint64_t highest = kp_sub_sat(kp_maps_end(thread->process->maps), 1);
	return UINT64_MAX >> __builtin_clzll(highest | UINT64_C(1) << (MIN_ADDRESS_BITS - 1));
}

static enum kp_truncation truncation_cause(const struct progress *progress,
					   const struct kp_stack_frame *frame,
					   const struct kp_caller_search *search)
{
	const struct kp_stack_walk *walk = &progress->walk;
	uint64_t missed = progress->outside_sp ?: search->missed;
	if (frame->code == KP_CODE_UNREADABLE)
		return KP_TRUNCATED_UNREADABLE;
	if (search->switched || (missed && progress->left_stack) ||
	    (progress->outside_sp && missed - walk->stack.start > MAX_STACK_SIZE))
		return KP_TRUNCATED_OTHER_STACK;
	if (missed - walk->stack.start > MAX_STACK_SIZE)
		return missed && frame->row.finding == KP_FOUND_RULES ? KP_TRUNCATED_OTHER_STACK
								      : KP_TRUNCATED_NO_CFI;
	return walk->sampled.sample->sample.user.stack_ended ? KP_TRUNCATED_SHORT_COPY
							     : KP_TRUNCATED_DEEP;
}

/* For a frame whose caller was not found: true if it has none. */
static bool is_first_frame(const struct progress *progress, const struct kp_stack_frame *frame,
			   const struct kp_caller_search *search)
{
	const struct kp_frame_info *info = &frame->row.info;
	/* A runtime invented its return address. In the middle of a function, that is an interrupt.
	 */
	if (progress->last.evidence == KP_NO_CALL)
		return !info->fde.end || info->address - info->fde.start <= MAX_START_OFFSET;
	if (search->outcome == KP_STEP_OUTERMOST)
		return true;
	/* A null pointer ends a chain of frame pointers. */
	uint64_t fp;
	return frame->code == KP_CODE_GENERATED && progress->last.by_frame_pointer &&
	       kp_state_get(&frame->state, frame->state.abi->fp, &fp) && !fp;
}

/* A precise sample may have a stack of a later moment, in which the rules of its address find some
 * other return address. So its first caller must be proved, unless the samples before it have shown
 * that their stacks fit their addresses. */
static bool may_have_skidded(struct kp_unwinder *unwinder, const struct kp_caller_search *search)
{
	if (search->outcome != KP_STEP_TAKEN || search->evidence < KP_CALL_UNREADABLE) {
		unwinder->precise_failed++;
		return true;
	}
	unwinder->precise_proved += search->evidence == KP_CALL_DIRECT;
	return search->evidence != KP_CALL_DIRECT &&
	       unwinder->precise_proved / PROOFS_PER_FAILURE <= unwinder->precise_failed;
}

/* Adds the function that a step by frame pointer has skipped. The call names it, if direct. */
static bool add_skipped_frame(struct progress *progress, const struct kp_stack_frame *caller,
			      kp_sites *sites)
{
	struct kp_stack_walk *walk = &progress->walk;
	const struct kp_frame_info *info = &caller->row.info;
	uint64_t target = kp_state_pc(&caller->state) - info->address + info->call.target;
	struct kp_site site;
	return (progress->last.evidence == KP_CALL_ELSEWHERE
			? kp_resolve_address(walk->resolver, walk->sampled, KP_MODE_USER, target,
					     &site)
			: kp_resolve_pseudo(walk->resolver, KP_PSEUDO_UNKNOWN, 0, &site)) &&
	       kp_vec_push(sites, site);
}

static bool advance(struct progress *progress, const struct kp_stack_frame *frame,
		    const struct kp_stack_frame *caller, kp_sites *sites)
{
	const struct kp_caller_search *step = &progress->last;
	uint64_t sp = kp_state_sp(&caller->state);
	if (!progress->outside_sp && !kp_stack_has(&progress->walk.stack, sp))
		progress->outside_sp = sp;
	progress->left_stack |=
		step->switched ||
		(kp_is_signal_return(frame) && sp - kp_state_sp(&frame->state) > MAX_SIGNAL_FRAME);
	return !step->skips_frame || add_skipped_frame(progress, caller, sites);
}

static bool walk_frames(struct kp_unwinder *unwinder, struct progress *progress,
			struct kp_stack_frame frames[2], kp_sites *sites,
			enum kp_truncation *truncation)
{
	struct kp_stack_walk *walk = &progress->walk;
	const struct kp_sample *sample = &walk->sampled.sample->sample;
	size_t limit =
		walk->stack.size / walk->stack.word + walk->stack.beyond.count + EXTRA_FRAMES;
	for (size_t depth = 0; depth < limit; depth++) {
		const struct kp_stack_frame *frame = &frames[depth % 2];
		struct kp_stack_frame *caller = &frames[(depth + 1) % 2];
		if (!kp_vec_push(sites, frame->site))
			return false;
		struct kp_caller_search search = kp_find_caller(walk, frame, caller);
		if (!depth && sample->precise && sample->mode == KP_MODE_USER && !search.missed &&
		    frame->code != KP_CODE_UNREADABLE && may_have_skidded(unwinder, &search)) {
			*truncation = KP_TRUNCATED_SKID;
			break;
		}
		if (search.outcome != KP_STEP_TAKEN) {
			*truncation = is_first_frame(progress, frame, &search)
					      ? KP_NOT_TRUNCATED
					      : truncation_cause(progress, frame, &search);
			break;
		}
		progress->last = search;
		if (!advance(progress, frame, caller, sites))
			return false;
	}
	return !walk->failed;
}

bool kp_unwind(struct kp_unwinder *unwinder, struct kp_thread_sample sampled, kp_sites *sites,
	       enum kp_truncation *truncation)
{
	const struct kp_sample *sample = &sampled.sample->sample;
	struct kp_stack_frame frames[2];
	struct kp_frame_state *state = &frames->state;
	*truncation = KP_TRUNCATED_FOREIGN;
	if (!kp_load_sampled_registers(&sample->user, state))
		return true;
	/* During exec, the user registers are still those of the old program. */
	*truncation = KP_TRUNCATED_SHORT_COPY;
	if (!sample->user.stack_size && sample->mode != KP_MODE_USER)
		return true;

	/* The first frame stands for the sampled address. */
	if (sample->precise && sample->mode == KP_MODE_USER)
		kp_state_set(state, state->abi->pc, sample->address);
	struct progress progress = {
		.walk = { .resolver = unwinder->resolver, .cfi = unwinder->cfi, .sampled = sampled }
	};
	*truncation = KP_TRUNCATED_NO_CFI;
	if (!kp_resolve_frame(&progress.walk, frames))
		return !progress.walk.failed;
	if (state->abi->signs_addresses)
		state->address_mask = unsigned_address_mask(sampled.thread);
	progress.walk.stack = kp_sampled_stack(sample, state);
	return walk_frames(unwinder, &progress, frames, sites, truncation);
}
