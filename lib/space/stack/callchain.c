#include "space/stack/callchain.h"

#include <linux/perf_event.h>

#include "base/clock.h"
#include "base/file.h"
#include "space/stack/debug_frame.h"
#include "space/stack/sampled_state.h"

enum {
	/* Touching stacks may take 1/TOUCH_SHARE of a CPU. */
	TOUCH_SHARE = 100,
	TOUCHED_SIZE = 64 << 10,
};

int kp_callchain_builder_init(struct kp_callchain_builder *builder,
			      struct kp_address_resolver *resolver,
			      struct kp_context_symbols *symbols, struct kp_mapped_files *files,
			      const struct kp_debug_paths *paths, struct kp_error *err)
{
	bool live = kp_mapped_files_are_live(files);
	long max_stack = PERF_MAX_STACK_DEPTH;
	if (live)
		max_stack = kp_read_sysctl("/proc/sys/kernel/perf_event_max_stack", max_stack);
	*builder = (struct kp_callchain_builder){ .symbols = symbols,
						  .unwinder.resolver = resolver,
						  .live = live,
						  .max_stack = (size_t)max_stack };
	if (kp_debug_search_init(&builder->search, paths, err))
		return -1;
	/* Samples would be lost during a download. */
	builder->search.offline = live;
	builder->search.is_wanted = kp_has_debug_frame;
	builder->unwinder.cfi = kp_cfi_cache_create(files, resolver->catalog, &builder->search);
	return builder->unwinder.cfi ? 0 : kp_no_memory(err);
}

void kp_callchain_builder_deinit(struct kp_callchain_builder *builder)
{
	kp_cfi_cache_destroy(KP_TAKE(builder->unwinder.cfi));
	kp_debug_search_deinit(&builder->search);
	kp_vec_deinit(&builder->sites);
}

/* The state of the stack that is being built, apart from its sites. */
struct progress {
	bool starts_at_hit; /* the first site is the sampled address, and not a caller */
	bool complete;      /* no more frames are to be added */
	enum kp_truncation truncation;
};

/* Appends the frames of the callchain that the kernel recorded. */
static bool add_perf_callchain(struct kp_callchain_builder *builder,
			       struct kp_thread_sample sampled, bool in_interrupt,
			       struct progress *stack)
{
	const struct kp_sample *sample = &sampled.sample->sample;
	enum kp_mode mode = sample->mode;
	bool returning = false;
	size_t user_frames = 0;
	for (size_t i = 0; i < sample->callchain_length && !stack->complete; i++) {
		uint64_t address = sample->callchain[i];
		if (address >= PERF_CONTEXT_MAX) {
			mode = address == PERF_CONTEXT_USER     ? KP_MODE_USER
			       : address == PERF_CONTEXT_KERNEL ? KP_MODE_KERNEL
								: KP_MODE_GUEST;
			returning = false;
			continue;
		}
		if (mode == KP_MODE_USER && sample->user.stack_capacity)
			break;
		/* A precise sample of user code may be recorded only after entry to the kernel.
		 * Those kernel frames did not call the user code. */
		if (mode == KP_MODE_KERNEL && sample->mode == KP_MODE_USER)
			continue;
		stack->starts_at_hit |= mode == sample->mode;
		struct kp_site site;
		if (!kp_resolve_address(builder->unwinder.resolver, sampled, mode,
					address - returning, &site))
			return false;
		/* A recording's user frames come from frame pointers, and may be garbage. */
		if (mode == KP_MODE_USER && returning &&
		    kp_site_module_kind(builder->unwinder.resolver, &site) == KP_MODULE_UNKNOWN) {
			stack->truncation = KP_TRUNCATED_NO_CFI;
			stack->complete = true;
			break;
		}
		if (!kp_vec_push(&builder->sites, site))
			return false;
		user_frames += mode == KP_MODE_USER;
		stack->complete = in_interrupt && mode == KP_MODE_KERNEL &&
				  kp_context_symbols_is_entry(builder->symbols, address);
		returning = true;
	}
	if (!stack->complete && builder->sites.count == builder->max_stack) {
		stack->truncation = KP_TRUNCATED_MAX_STACK;
		stack->complete = true;
	} else if (user_frames == 1) {
		/* All user code has a caller, except the few instructions that start a thread. */
		stack->truncation = KP_TRUNCATED_NO_CFI;
	}
	stack->complete |= user_frames > 0;
	return true;
}

/* The kernel stops copying a stack at a page that has never been touched, which is common in a
 * large buffer. Reading the page maps the shared zero page there. That costs the process no memory,
 * and makes later copies complete. */
static void touch_stack(struct kp_callchain_builder *builder, const struct kp_record *sample)
{
	uint64_t start = kp_now();
	if (!builder->live || start < builder->next_touch || !sample->sample.user.stack_size)
		return;
	kp_proc_touch((pid_t)sample->tid, kp_stack_copy_end(&sample->sample.user), TOUCHED_SIZE);
	builder->next_touch = start + (kp_now() - start) * TOUCH_SHARE;
}

bool kp_build_callchain(struct kp_callchain_builder *builder, struct kp_thread_sample sampled,
			enum kp_context context, kp_sites *callers)
{
	const struct kp_sample *sample = &sampled.sample->sample;
	bool in_interrupt = kp_context_is_interrupt(context);
	struct progress stack = { .starts_at_hit = sample->mode == KP_MODE_USER,
				  .complete = context == KP_CONTEXT_GUEST };
	kp_sites *sites = &builder->sites;
	sites->count = 0;
	if (!add_perf_callchain(builder, sampled, in_interrupt, &stack))
		return false;
	if (!stack.complete && sample->user.registers &&
	    !kp_unwind(&builder->unwinder, sampled, sites, &stack.truncation))
		return false;
	/* The frame pointers led beyond the copy, for as long as the kernel followed them. */
	if (stack.truncation != KP_NOT_TRUNCATED && sites->count >= builder->max_stack &&
	    sample->callchain_length > builder->max_stack &&
	    sites->count <= sample->callchain_length)
		stack.truncation = KP_TRUNCATED_MAX_STACK;
	size_t first = stack.starts_at_hit && sites->count;
	if (stack.truncation == KP_TRUNCATED_SHORT_COPY)
		touch_stack(builder, sampled.sample);

	struct kp_site site;
	if (stack.truncation != KP_NOT_TRUNCATED &&
	    (!kp_resolve_pseudo(builder->unwinder.resolver, KP_PSEUDO_TRUNCATED, stack.truncation,
				&site) ||
	     !kp_vec_push(sites, site)))
		return false;
	*callers =
		(kp_sites){ sites->count ? sites->items + first : NULL, sites->count - first, 0 };
	return true;
}
