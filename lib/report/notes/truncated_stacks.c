/* truncated_stacks.c - the note on stacks that could not be unwound to their end. */
#include "report/notes/notes.h"

struct cause {
	const char *where, *advice;
};

static const struct cause causes[KP_TRUNCATION_COUNT] = {
	[KP_TRUNCATED_DEEP] = { "at the end of the part that was copied",
				"Raise --stack-size, to at most 63K." },
	[KP_TRUNCATED_SHORT_COPY] = { "at a page that was not in memory, or in a task that was "
				      "starting or ending",
				      NULL },
	[KP_TRUNCATED_NO_CFI] = { "in code with neither unwind tables nor frame pointers",
				  "Build it with -fasynchronous-unwind-tables; run Java with "
				  "-XX:+PreserveFramePointer." },
	[KP_TRUNCATED_UNREADABLE] = { "in a file that could not be read", NULL },
	[KP_TRUNCATED_FOREIGN] = { "in code that is neither x86-64 nor arm64", NULL },
	[KP_TRUNCATED_MAX_STACK] = { "at the most frames that the kernel gives",
				     "Raise the sysctl kernel.perf_event_max_stack." },
	[KP_TRUNCATED_NOT_COPIED] = { "where the thread's state had not been copied", NULL },
};

/* For a recording, these replace the entries above. */
static const struct cause recorded_causes[KP_TRUNCATION_COUNT] = {
	[KP_TRUNCATED_DEEP] = { "at the end of the part that perf copied",
				"Record with --call-graph dwarf,65528." },
	[KP_TRUNCATED_NO_CFI] = { "in code without frame pointers",
				  "perf record -g needs them; --call-graph dwarf uses unwind "
				  "tables. Run Java with -XX:+PreserveFramePointer." },
};

/* Below this share, a cause is not worth a remedy. */
static const double notable_percent = 1;

static enum kp_truncation cause_of(const struct kp_profile *profile, struct kp_bin at)
{
	if (at.key.callers == KP_NONE)
		return KP_NOT_TRUNCATED;
	while (kp_bin_to_caller(profile, &at))
		;
	uint64_t cause = kp_bin_site(profile, &at)->address;
	return kp_bin_is_marker(profile, &at) && cause < KP_TRUNCATION_COUNT
		       ? (enum kp_truncation)cause
		       : KP_NOT_TRUNCATED;
}

struct kp_truncation_counts kp_count_truncations(const struct kp_view *view)
{
	struct kp_truncation_counts counts = { 0 };
	KP_EACH(bin, &view->profile->bins) {
		enum kp_truncation cause = cause_of(view->profile, *bin);
		uint64_t hits = cause == KP_NOT_TRUNCATED ? 0 : bin->value.hits;
		counts.of[cause] += hits;
		counts.total += hits;
	}
	return counts;
}

void kp_notes_on_stacks(struct kp_notes *notes, const struct kp_view *view)
{
	struct kp_truncation_counts counts = kp_count_truncations(view);
	if (!counts.total)
		return;
	size_t commonest = KP_NOT_TRUNCATED;
	for (size_t cause = 0; cause < KP_TRUNCATION_COUNT; cause++)
		commonest = counts.of[cause] > counts.of[commonest] ? cause : commonest;

	const struct cause *cause = view->profile->run.imported && recorded_causes[commonest].where
					    ? &recorded_causes[commonest]
					    : &causes[commonest];
	bool notable = kp_percent(counts.of[commonest], view->busy_hits) >= notable_percent;
	kp_notes_add(notes, notable ? cause->advice : NULL,
		     "%s (%s) %s cut, and marked [cut]%s %s.",
		     kp_counted(counts.total, "stack").text,
		     kp_format_percent(kp_percent(counts.total, view->busy_hits)).text,
		     counts.total == 1 ? "was" : "were",
		     counts.of[commonest] == counts.total ? "," : "; most often", cause->where);
}
