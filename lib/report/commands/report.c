#include "report/commands/report.h"

#include <math.h>

#include "profile/transform/expand_inlined.h"
#include "report/commands/annotate_rows.h"
#include "report/summary_json.h"
#include "report/text/section.h"

enum {
	CODE_FOR_ANNOTATING = 8 << 20
};

bool kp_report_needs_stacks(const struct kp_report *report, bool only_probes)
{
	return kp_format_has(report->format, KP_FORMAT_STACKS) ||
	       (!only_probes && kp_grouping_has(&report->grouping, &kp_caller_field));
}

int kp_report_check(const struct kp_report *report, struct kp_error *err)
{
	if (!report->view.annotate || kp_format_has(report->format, KP_FORMAT_CODE))
		return 0;
	if (!kp_format_has(report->format, KP_FORMAT_ROWS))
		return kp_fail(err, 0, "--annotate cannot go with --format %s",
			       report->format->name);
	return report->grouping.count
		       ? kp_fail(err, 0,
				 "--annotate cannot go with --by; its rows are instructions")
		       : 0;
}

static bool is_zoomed_module(const struct kp_catalog *catalog, const struct kp_module *module,
			     const void *context)
{
	const struct kp_view_options *options = context;
	KP_EACH(zoom, &options->zooms) {
		if (kp_zoom_reaches(zoom, catalog, module))
			return true;
	}
	return options->zooms.count == 0;
}

static bool uses_functions(const struct kp_report *report)
{
	const struct kp_grouping *grouping = &report->grouping;
	return !grouping->count || !kp_format_has(report->format, KP_FORMAT_ROWS) ||
	       report->view.zooms.count || report->view.annotate || report->view.by_syscall ||
	       kp_grouping_has(grouping, &kp_function_field) ||
	       kp_grouping_has(grouping, &kp_caller_field);
}

void kp_report_set_use(struct kp_report *report, bool is_only_use)
{
	report->is_only_use = is_only_use;
	report->view.no_functions = !uses_functions(report);
}

static uint64_t top_functions(const struct kp_report *report)
{
	const struct kp_view_options *options = &report->view;
	bool is_plain = report->is_only_use && kp_report_is_full(report) && !options->zooms.count &&
			!options->annotate && !options->inlined && !options->min_hits;
	return is_plain ? options->top ?: KP_HOTTEST_FUNCTIONS : 0;
}

static double percent_for_clues(const struct kp_report *report)
{
	if (kp_format_has(report->format, KP_FORMAT_CODE))
		return 0;
	if (!kp_report_is_full(report))
		return INFINITY;
	/* The margin allows for rounding: the report sums the same shares in another order. */
	return report->view.zooms.count ? 0 : KP_CLUE_PERCENT - 0.01;
}

struct kp_symbolize_extras kp_report_extras(const struct kp_report *report)
{
	const struct kp_view_options *options = &report->view;
	bool code = options->annotate || kp_format_has(report->format, KP_FORMAT_CODE);
	/* These also show the modules that are not zoomed. */
	bool everywhere = options->inlined || kp_format_has(report->format, KP_FORMAT_VIEW);
	bool all_clues = kp_grouping_has(&report->grouping, &kp_clue_field);
	bool aliases = code || all_clues || options->zooms.count || !report->is_only_use ||
		       kp_format_has(report->format, KP_FORMAT_VIEW);
	return (struct kp_symbolize_extras){ .no_functions = options->no_functions,
					     .is_transient = report->is_only_use,
					     .top_functions = top_functions(report),
					     .lines = code || options->inlined || options->by_line,
					     .code = code ? CODE_FOR_ANNOTATING : 0,
					     .percent_for_clues = percent_for_clues(report),
					     .all_clues = all_clues,
					     .aliases = aliases,
					     .wants_module = everywhere ? NULL : is_zoomed_module,
					     .context = options };
}

int kp_report_prepare(const struct kp_report *report, struct kp_profile *profile,
		      struct kp_error *err)
{
	return report->view.inlined ? kp_expand_inlined(profile, err) : 0;
}

bool kp_report_is_full(const struct kp_report *report)
{
	return kp_format_has(report->format, KP_FORMAT_HUMAN) && !report->grouping.count;
}

int kp_report_groups(const struct kp_report *report, const struct kp_view *view,
		     struct kp_groups *groups, struct kp_error *err)
{
	struct kp_grouping grouping = report->grouping;
	if ((!grouping.count && kp_grouping_add(&grouping, "function", err)) ||
	    (view->profile->event_count > 1 && kp_grouping_add(&grouping, "event", err)))
		return -1;
	struct kp_selection selection = { .test = kp_is_zoomed,
					  .inclusive = view->profile->has_stacks };
	return kp_groups_init(groups, view, &grouping, selection, err);
}

static struct json_object *summarise(const void *groups)
{
	return kp_summary(((const struct kp_groups *)groups)->view);
}

int kp_report_write_table(const struct kp_report *report, const struct kp_view *view,
			  struct kp_writer *writer, struct kp_error *err)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups groups = { 0 };
	if (kp_report_groups(report, view, &groups, err))
		return -1;
	kp_groups_limit(&groups, 0);
	struct kp_rows rows = kp_groups_rows(&groups);
	rows.summarise = summarise;
	return kp_write_rows(report->format, &rows, writer, err);
}

int kp_report_write(const struct kp_report *report, const struct kp_view *view,
		    struct kp_writer *writer, struct kp_error *err)
{
	if (kp_report_is_full(report)) {
		kp_write_full_report(view, writer);
		return kp_writer_check(writer, err);
	}
	struct kp_format_input input = { view, .grouping = &report->grouping };
	if (kp_format_has(report->format, KP_FORMAT_VIEW))
		return report->format->draw(&input, writer, err);
	return view->options->annotate ? kp_write_instructions(report->format, view, writer, err)
				       : kp_report_write_table(report, view, writer, err);
}
