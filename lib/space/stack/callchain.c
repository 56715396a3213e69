#include "space/stack/callchain.h"

#include <linux/perf_event.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"

enum {
	/* Touching stacks may take one part in this many of a CPU. */
	TOUCH_SHARE = 100,
	TOUCHED_SIZE = 64 << 10,
};

bool kp_callchain_builder_init(struct kp_callchain_builder *tracer,
			       struct kp_address_resolver *locator,
			       const struct kp_context_symbols *landmarks,
			       struct kp_mapped_files *files, bool live)
{
	long longest =
		live ? kp_read_sysctl("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH)
		     : PERF_MAX_STACK_DEPTH;
	*tracer = (struct kp_callchain_builder){ .locator = locator,
						 .landmarks = landmarks,
						 .rows = kp_cfi_cache_create(files),
						 .live = live,
						 .longest_chain = (size_t)longest };
	return tracer->rows;
}

void kp_callchain_builder_deinit(struct kp_callchain_builder *tracer)
{
	kp_cfi_cache_destroy(KP_TAKE(tracer->rows));
	kp_vec_deinit(&tracer->sites);
}

/* What has been found of one stack, besides its sites. */
struct progress {
	bool starts_at_hit; /* its first site is the place of the hit, and no caller */
	bool whole;         /* nothing is to follow */
	enum kp_truncation cut;
};

/* Appends the frames that the kernel found by itself. */
static bool follow_chain(struct kp_callchain_builder *tracer, struct kp_thread_sample occasion,
			 bool in_interrupt, struct progress *stack)
{
	const struct kp_sample *sample = &occasion.sample->sample;
	enum kp_mode mode = sample->mode;
	bool returning = false;
	size_t user_frames = 0;
	for (size_t i = 0; i < sample->callchain_length && !stack->whole; i++) {
		uint64_t address = sample->callchain[i];
		if (address >= PERF_CONTEXT_MAX) {
			mode = address == PERF_CONTEXT_USER     ? KP_MODE_USER
			       : address == PERF_CONTEXT_KERNEL ? KP_MODE_KERNEL
								: KP_MODE_GUEST;
			returning = false;
			continue;
		}
		if (mode == KP_MODE_USER && sample->user.stack_size)
			break;
		/* A precise hit in user code may be written down only once the kernel has been
		 * entered, which has not called that code. */
		if (mode == KP_MODE_KERNEL && sample->mode == KP_MODE_USER)
			continue;
		stack->starts_at_hit |= mode == sample->mode;
		struct kp_site site;
		if (!kp_resolve_address(tracer->locator, occasion, mode, address - returning,
					&site))
			return false;
		/* A recording's user frames come from frame pointers, which nothing has checked. */
		if (mode == KP_MODE_USER && returning &&
		    kp_site_module_kind(tracer->locator, &site) == KP_MODULE_UNKNOWN) {
			stack->cut = KP_TRUNCATED_NO_CFI;
			stack->whole = true;
			break;
		}
		if (!kp_vec_push(&tracer->sites, site))
			return false;
		user_frames += mode == KP_MODE_USER;
		stack->whole = in_interrupt && mode == KP_MODE_KERNEL &&
			       kp_context_symbols_is_entry(tracer->landmarks, address);
		returning = true;
	}
	if (!stack->whole && tracer->sites.count == tracer->longest_chain) {
		stack->cut = KP_TRUNCATED_MAX_STACK;
		stack->whole = true;
	} else if (user_frames == 1) {
		/* All user code has a caller, but for the few instructions that start a thread. */
		stack->cut = KP_TRUNCATED_NO_CFI;
	}
	return true;
}

/* The kernel stops copying a stack at a page that has never been touched, as those of a large
 * buffer often have not. Reading such a page maps the shared page of zeros there, which costs the
 * process no memory, and later copies are whole. */
static void touch_stack(struct kp_callchain_builder *tracer, const struct kp_record *sample)
{
	uint64_t start = kp_now();
	if (!tracer->live || start < tracer->next_touch || !sample->sample.user.stack_size)
		return;
	kp_proc_touch((pid_t)sample->tid, kp_stack_copy_end(&sample->sample.user), TOUCHED_SIZE);
	tracer->next_touch = start + (kp_now() - start) * TOUCH_SHARE;
}

bool kp_build_callchain(struct kp_callchain_builder *tracer, struct kp_thread_sample occasion,
			enum kp_context context, kp_sites *callers)
{
	const struct kp_sample *sample = &occasion.sample->sample;
	bool in_interrupt = context == KP_CONTEXT_SOFTIRQ || context == KP_CONTEXT_IRQ;
	struct progress stack = { .starts_at_hit = sample->mode == KP_MODE_USER,
				  .whole = context == KP_CONTEXT_GUEST };
	kp_sites *sites = &tracer->sites;
	sites->count = 0;
	if (!follow_chain(tracer, occasion, in_interrupt, &stack))
		return false;
	if (!stack.whole && sample->user.registers &&
	    !kp_unwind(tracer->locator, tracer->rows, occasion, sites, &stack.cut))
		return false;
	size_t first = stack.starts_at_hit && sites->count;
	if (stack.cut == KP_TRUNCATED_SHORT_COPY)
		touch_stack(tracer, occasion.sample);

	struct kp_site mark;
	if (stack.cut != KP_NOT_TRUNCATED &&
	    (!kp_resolve_pseudo(tracer->locator, KP_PSEUDO_TRUNCATED, stack.cut, &mark) ||
	     !kp_vec_push(sites, mark)))
		return false;
	*callers =
		(kp_sites){ sites->count ? sites->items + first : NULL, sites->count - first, 0 };
	return true;
}
