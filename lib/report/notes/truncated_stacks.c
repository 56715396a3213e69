/* truncated_stacks.c - the note on stacks that could not be unwound to their end. */
#include "base/macros.h"
#include "capture/sampler/plan.h"
#include "report/notes/notes.h"
#include "report/notes/runtimes.h"
#include "report/query/group_by.h"

struct cause {
	const char *where, *advice;
};

static const struct cause causes[KP_TRUNCATION_COUNT] = {
	[KP_TRUNCATED_DEEP] = { "at the end of the part that was copied",
				"Raise --stack-size, to at most 63K." },
	[KP_TRUNCATED_SHORT_COPY] = { "at a page that was not in memory, or in a task that was "
				      "starting or ending",
				      NULL },
	[KP_TRUNCATED_NO_CFI] = { "in code without unwind tables whose caller could not be proved",
				  NULL },
	[KP_TRUNCATED_UNREADABLE] = { "in a file that could not be read", NULL },
	[KP_TRUNCATED_FOREIGN] = { "in code that is neither x86 nor arm64", NULL },
	[KP_TRUNCATED_MAX_STACK] = { "at the most frames that the kernel gives",
				     "Raise the sysctl kernel.perf_event_max_stack." },
	[KP_TRUNCATED_NOT_COPIED] = { "where the thread's state had not been copied", NULL },
	[KP_TRUNCATED_OTHER_STACK] = { "where the callers are on another stack, as those of a "
				       "signal handler with an alternate stack are",
				       "Only one stack is copied. The other can be followed only "
				       "through code that has frame pointers "
				       "(-fno-omit-frame-pointer), libraries included." },
	[KP_TRUNCATED_SKID] = { "after the first frame: the event is precise, so its stack may be "
				"of a later moment than its address",
				"Record an event without the modifiers p and P, such as -e "
				"cycles." },
};

/* For a recording, these replace the entries above. */
static const struct cause recorded_causes[KP_TRUNCATION_COUNT] = {
	[KP_TRUNCATED_DEEP] = { "at the end of the part that perf copied",
				"Record with --call-graph dwarf,65528." },
	[KP_TRUNCATED_NO_CFI] = { "in code without frame pointers or unwind tables",
				  "perf record -g needs frame pointers; --call-graph dwarf needs "
				  "neither." },
	[KP_TRUNCATED_OTHER_STACK] = { "where the callers are on another stack than the one that "
				       "perf copied",
				       "kprof -g and perf record -g follow frame pointers to it." },
};

/* Also moves a copy of a bin to the last frame before the cut. */
static enum kp_truncation cause_of(const struct kp_profile *profile, struct kp_bin *last)
{
	if (last->key.callers == KP_NONE || !kp_bin_has_stack(profile, last))
		return KP_NOT_TRUNCATED;
	struct kp_bin at = *last;
	for (struct kp_bin callee = at; kp_bin_to_caller(profile, &at); callee = at)
		*last = callee;
	uint64_t cause = kp_bin_site(profile, &at)->address;
	return kp_bin_is_marker(profile, &at) && cause < KP_TRUNCATION_COUNT
		       ? (enum kp_truncation)cause
		       : KP_NOT_TRUNCATED;
}

struct kp_truncated_shares kp_count_truncations(const struct kp_view *view)
{
	struct kp_truncated_shares shares = { 0 };
	KP_EACH(bin, &view->profile->bins) {
		struct kp_bin last = *bin;
		enum kp_truncation cause = cause_of(view->profile, &last);
		if (cause != KP_NOT_TRUNCATED) {
			kp_share_add(&shares.of[cause], bin);
			kp_share_add(&shares.total, bin);
		}
	}
	return shares;
}

/* The remedy depends on what kind of code has no unwind tables. */
static const char *advise_on_code(const struct kp_view *view, const struct kp_bin *last)
{
	const struct kp_module *module = kp_bin_module(view->profile, last);
	const struct kp_function *function = kp_bin_function(view->profile, last);
	if (module && module->kind == KP_MODULE_JIT) {
		const struct kp_runtime *runtime = kp_runtime_of_process(view, last->key.process);
		return runtime && runtime->for_stacks
			       ? runtime->for_stacks
			       : "That code was generated at run time. Its runtime may have an "
				 "option to keep frame pointers.";
	}
	if (!module || module->kind != KP_MODULE_FILE || view->profile->run.imported)
		return NULL;
	if (view->options->no_functions || (function && function->named_by == KP_NAME_GO))
		return NULL;
	return kp_internf(view->profile->catalog.strings,
			  "That code is in %s. To be unwound, C must be built with "
			  "-fasynchronous-unwind-tables, and assembly needs CFI directives.",
			  module->name);
}

static const char *advise_on_missing_cfi(struct kp_notes *notes, const struct kp_view *view,
					 uint8_t event)
{
	KP_AUTO_VEC kp_bin_list ends = { 0 };
	KP_EACH(bin, &view->profile->bins) {
		struct kp_bin last = *bin;
		if (cause_of(view->profile, &last) == KP_TRUNCATED_NO_CFI)
			notes->failed |= !kp_vec_push(&ends, last);
	}
	KP_AUTO(kp_groups_deinit) struct kp_groups modules;
	struct kp_selection selection = { .bins = &ends, .event = event };
	notes->failed |= !kp_groups_init_by(&modules, view, "module", selection);
	return modules.rows.count ? advise_on_code(view, modules.rows.items->bin) : NULL;
}

bool kp_can_copy_more_stack(const struct kp_profile *profile)
{
	return profile->coverage.stack_size < KP_MAX_STACK_SIZE;
}

void kp_notes_on_stacks(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_profile *profile = view->profile;
	struct kp_truncated_shares cut = kp_count_truncations(view);
	if (!kp_share_is_notable(view, &cut.total))
		return;
	uint8_t event = kp_share_event(view, &cut.total);
	size_t commonest = KP_NOT_TRUNCATED;
	for (size_t cause = 0; cause < KP_TRUNCATION_COUNT; cause++) {
		if (cut.of[cause].weight[event] > cut.of[commonest].weight[event])
			commonest = cause;
	}

	const struct cause *cause = profile->run.imported && recorded_causes[commonest].where
					    ? &recorded_causes[commonest]
					    : &causes[commonest];
	const char *advice = cause->advice;
	if (commonest == KP_TRUNCATED_NO_CFI)
		advice = advise_on_missing_cfi(notes, view, event) ?: advice;
	else if (commonest == KP_TRUNCATED_DEEP && !kp_can_copy_more_stack(profile))
		advice = NULL;
	kp_notes_add(notes, advice, "%s (%s) %s cut, and marked [cut]%s %s.",
		     kp_counted(cut.total.hits, "stack").text,
		     kp_share_format(view, &cut.total, "hits").text,
		     cut.total.hits == 1 ? "was" : "were",
		     cut.of[commonest].hits == cut.total.hits ? "," : "; most often", cause->where);
}
