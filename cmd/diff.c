/* diff.c - kprof diff OLD NEW: what changed between two profiles. */
#include "report/commands/diff.h"
#include "common/input_files.h"
#include "common/messages.h"
#include "common/output.h"
#include "profile/transform/match_modules.h"

static int check(struct kp_options *options, struct kp_error *err)
{
	if (kp_check_file_options(options, err))
		return -1;
	if (options->operands.count != 2) {
		kp_error_set(err, 0, "kprof diff takes two files, OLD and NEW");
		kp_hint(err, "To merge several into one: kprof report FILE... -w MERGED");
		return -1;
	}
	return 0;
}

static int read_side(const struct kp_options *options, const char *const *path,
		     struct kp_profile *profile, struct kp_error *err)
{
	if (kp_read_files(options, path, 1, profile, err))
		return -1;
	struct kp_view view;
	kp_view_init(&view, profile, &options->report.view);
	/* If --fail-above passed for lack of hits, it would hide a broken benchmark. */
	return view.busy_hits || options->report.view.idle
		       ? 0
		       : kp_fail(err, 0, "%s has no busy hits to compare%s", *path,
				 profile->coverage.narrowed ? " that the filters let through" : "");
}

/* Fails if a significant row grew by more than --fail-above. */
static int check_growth(const struct kp_options *options, const struct kp_comparison *comparison,
			struct kp_error *growth)
{
	const struct kp_change *worst = kp_comparison_worst(comparison);
	if (!options->has_fail_above || !worst || kp_change_delta(worst) <= options->fail_above)
		return 0;
	KP_AUTO_FREE char *row = kp_describe_change(comparison, worst);
	return kp_fail(growth, 0,
		       "a row grew by %.1f points, from %.1f%% to %.1f%%, which is above %g: %s",
		       kp_change_delta(worst), worst->percent[KP_SIDE_OLD],
		       worst->percent[KP_SIDE_NEW], options->fail_above, row ?: "");
}

static int write_diff(const struct kp_options *options, struct kp_comparison *comparison,
		      struct kp_output *output, struct kp_error *err)
{
	struct kp_writer writer;
	if (kp_output_begin(output, &writer, err) ||
	    kp_write_diff(&options->report, comparison, &writer, err) || kp_output_end(output, err))
		return -1;
	if (options->quiet || kp_report_is_full(&options->report))
		return 0;
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_diff(comparison);
	return kp_print_notes(&notes, err);
}

static int run(struct kp_options *options)
{
	struct kp_error err;
	if (check(options, &err))
		return kp_print_misuse(&err);

	const struct kp_report *report = &options->report;
	KP_AUTO(kp_output_deinit) struct kp_output output = { 0 };
	KP_AUTO(kp_profile_deinit) struct kp_profile old = { 0 };
	KP_AUTO(kp_profile_deinit) struct kp_profile new = { 0 };
	if (kp_output_open(&output, options, &err) ||
	    read_side(options, &options->operands.items[0], &old, &err) ||
	    read_side(options, &options->operands.items[1], &new, &err) ||
	    kp_match_modules(&old, &new, &err) || kp_report_prepare(report, &old, &err) ||
	    kp_report_prepare(report, &new, &err))
		return kp_print_failure(&err);

	struct kp_view old_view;
	struct kp_view new_view;
	kp_view_init(&old_view, &old, &report->view);
	kp_view_init(&new_view, &new, &report->view);
	KP_AUTO(kp_comparison_deinit) struct kp_comparison comparison;
	if (kp_comparison_init(&comparison, &old_view, &new_view, &report->grouping, &err))
		return kp_print_failure(&err);
	struct kp_error growth;
	bool grew = check_growth(options, &comparison, &growth);
	if (write_diff(options, &comparison, &output, &err))
		return kp_print_failure(&err);
	if (grew)
		kp_print_note(growth.text, NULL);
	return grew ? KP_EXIT_GREW : KP_EXIT_OK;
}

const struct kp_subcommand kp_diff_subcommand = {
	.name = "diff",
	.operands = "OLD NEW",
	.summary = "Compare two profiles, and say which changes exceed sampling noise.",
	.examples = "  kprof diff before.kprof after.kprof\n"
		    "  kprof diff before.kprof after.kprof --by module --fail-above 2\n"
		    "  kprof diff before.kprof after.kprof -f svg -o change.svg\n",
	.files = 2,
	.groups = KP_GROUP_FILTER | KP_GROUP_BINS | KP_GROUP_REPORT | KP_GROUP_DIFF |
		  KP_GROUP_SYMBOLS | KP_GROUP_OUTPUT,
	.formats = KP_FORMAT_DIFF,
	.run = run,
};
