/* The notes on stacks that could not be followed to their end. */
#include "report/notes/notes.h"
#include "report/output/writer.h"

struct cause {
	const char *place, *advice;
};

static const struct cause causes[KP_CUT_CAUSE_COUNT] = {
	[KP_CUT_DEEP] = { "at the end of the part that was copied",
			  "Raise --stack-size, to at most 63K." },
	[KP_CUT_SHORT_COPY] = { "at a page that was not in memory, or in a task that was starting "
				"or ending",
				NULL },
	[KP_CUT_NO_RULES] = { "in code with neither unwind tables nor frame pointers",
			      "Build it with -fasynchronous-unwind-tables; run Java with "
			      "-XX:+PreserveFramePointer." },
	[KP_CUT_UNREADABLE] = { "in a file that could not be read", NULL },
	[KP_CUT_FOREIGN] = { "in code that is neither x86-64 nor arm64", NULL },
	[KP_CUT_LONG_CHAIN] = { "at the most frames that the kernel gives",
				"Raise the sysctl kernel.perf_event_max_stack." },
	[KP_CUT_NOT_COPIED] = { "where the thread's state had not been copied", NULL },
};

/* Where perf took the stacks, these hold instead. */
static const struct cause recorded_causes[KP_CUT_CAUSE_COUNT] = {
	[KP_CUT_DEEP] = { "at the end of the part that perf copied",
			  "Record with --call-graph dwarf,65528." },
	[KP_CUT_NO_RULES] = { "in code without frame pointers",
			      "perf record -g needs them; --call-graph dwarf uses unwind tables. "
			      "Run Java with -XX:+PreserveFramePointer." },
};

/* Below this share, a cause is not worth a remedy. */
static const double notable_percent = 1;

static enum kp_cut_cause cause_of(const struct kp_profile *profile, struct kp_bin at)
{
	if (at.key.callers == KP_NONE)
		return KP_NOT_CUT;
	while (kp_bin_to_caller(profile, &at))
		;
	uint64_t cause = kp_bin_site(profile, &at)->address;
	return kp_bin_is_mark(profile, &at) && cause < KP_CUT_CAUSE_COUNT ? (enum kp_cut_cause)cause
									  : KP_NOT_CUT;
}

struct kp_cuts kp_count_cuts(const struct kp_view *view)
{
	struct kp_cuts cuts = { 0 };
	KP_EACH(bin, &view->profile->bins) {
		enum kp_cut_cause cause = cause_of(view->profile, *bin);
		uint64_t hits = cause == KP_NOT_CUT ? 0 : bin->amount.hits;
		cuts.of[cause] += hits;
		cuts.total += hits;
	}
	return cuts;
}

void kp_notes_on_stacks(struct kp_notes *notes, const struct kp_view *view)
{
	struct kp_cuts cuts = kp_count_cuts(view);
	if (!cuts.total)
		return;
	size_t commonest = KP_NOT_CUT;
	for (size_t cause = 0; cause < KP_CUT_CAUSE_COUNT; cause++)
		commonest = cuts.of[cause] > cuts.of[commonest] ? cause : commonest;

	const struct cause *cause = view->profile->run.imported && recorded_causes[commonest].place
					    ? &recorded_causes[commonest]
					    : &causes[commonest];
	bool notable = kp_percent(cuts.of[commonest], view->busy_hits) >= notable_percent;
	kp_notes_add(notes, (struct kp_note){ .advice = notable ? cause->advice : NULL },
		     "%s stack%s (%s) %s cut, and marked [cut]%s %s.",
		     kp_figure_count((double)cuts.total).text, kp_plural(cuts.total),
		     kp_figure_percent(kp_percent(cuts.total, view->busy_hits)).text,
		     cuts.total == 1 ? "was" : "were",
		     cuts.of[commonest] == cuts.total ? "," : "; most often", cause->place);
}
