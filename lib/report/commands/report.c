#include "report/commands/report.h"

#include <inttypes.h>
#include <math.h>

#include "profile/transform/expand_inlined.h"
#include "report/commands/annotate_rows.h"
#include "report/notes/event_notes.h"
#include "report/text/merged_runs.h"
#include "report/text/section.h"
#include "report/text/system_stats.h"

enum {
	CODE_FOR_ANNOTATING = 8 << 20
};

static const struct kp_paragraph hanging = { KP_STYLE_PLAIN, 0, 2 };

bool kp_report_needs_stacks(const struct kp_report *report, bool only_probes)
{
	return report->format->needs_stacks ||
	       (!only_probes && kp_grouping_has(&report->grouping, "caller"));
}

int kp_report_check(const struct kp_report *report, struct kp_error *err)
{
	if (!report->view.annotate || report->format->annotates)
		return 0;
	if (!report->format->write)
		return kp_fail(err, 0, "--annotate cannot go with --format %s",
			       report->format->name);
	return report->grouping.count
		       ? kp_fail(err, 0,
				 "--annotate cannot go with --by; its rows are instructions")
		       : 0;
}

static bool is_zoomed_module(const struct kp_module *module, const void *context)
{
	const struct kp_view_options *options = context;
	KP_EACH(zoom, &options->zooms) {
		if (kp_zoom_has_module(zoom, module))
			return true;
	}
	return options->zooms.count == 0;
}

static double percent_for_clues(const struct kp_report *report)
{
	if (report->format->annotates)
		return 0;
	if (!kp_report_is_full(report))
		return INFINITY;
	/* The report adds the same shares up in another order. */
	return report->view.zooms.count ? 0 : KP_CLUE_PERCENT - 0.01;
}

struct kp_symbolize_extras kp_report_extras(const struct kp_report *report)
{
	const struct kp_view_options *options = &report->view;
	bool code = options->annotate || report->format->annotates;
	/* Whatever is zoomed, these show other modules too. */
	bool everywhere = options->inlined || report->format->draw;
	return (struct kp_symbolize_extras){ .lines = code || options->inlined || options->by_line,
					     .code = code ? CODE_FOR_ANNOTATING : 0,
					     .percent_for_clues = percent_for_clues(report),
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
	return report->format->for_people && !report->grouping.count;
}

void kp_write_title(const struct kp_run *run, struct kp_writer *page)
{
	struct kp_paragraph strong = { KP_STYLE_STRONG, 0, 2 };
	if (run->imported && !*run->kernel)
		kp_writer_paragraph(page, strong,
				    "kprof: a machine that the recording does not describe");
	else
		kp_writer_paragraph(page, strong, "kprof: %s, Linux %s %s, %" PRIu32 " CPU%s",
				    run->host, run->kernel, run->machine, run->cpu_count,
				    kp_plural(run->cpu_count));
	if (*run->command_line)
		kp_writer_paragraph(page, hanging, "Command line: %s", run->command_line);
}

static void write_merged_title(const struct kp_profile *profile, struct kp_writer *page)
{
	const char *host = profile->run.host;
	kp_writer_paragraph(page, (struct kp_paragraph){ KP_STYLE_STRONG, 0, 2 },
			    "kprof: %zu runs%s%s, merged", profile->parts.count,
			    *host ? " on " : "", host);
	if (*profile->run.command_line)
		kp_writer_paragraph(page, hanging, "Command line: %s", profile->run.command_line);
}

void kp_write_sampled(const struct kp_view *view, struct kp_writer *page)
{
	const struct kp_run *run = &view->profile->run;
	KP_AUTO_FREE char *events = kp_describe_events(view->profile);
	page->failed |= !events;
	kp_writer_paragraph(
		page, hanging, "Sampled: %s, %s, %s%s, %s busy hit%s", run->target, events ?: "",
		kp_format_time(run->duration).text, view->profile->parts.count ? " in all" : "",
		kp_format_count((double)view->busy_hits).text, kp_plural(view->busy_hits));
}

void kp_write_heading(const struct kp_view *view, struct kp_writer *page)
{
	if (view->profile->parts.count)
		write_merged_title(view->profile, page);
	else
		kp_write_title(&view->profile->run, page);
	kp_write_sampled(view, page);
}

void kp_write_notes(const struct kp_notes *notes, bool urgent, struct kp_writer *page)
{
	bool first = true;
	KP_EACH(note, &notes->list) {
		if (note->urgent != urgent)
			continue;
		if (first && !urgent)
			kp_writer_section(page, "Notes");
		first = false;
		kp_writer_paragraph(
			page,
			(struct kp_paragraph){ urgent ? KP_STYLE_WARNING : KP_STYLE_PLAIN, 0, 2 },
			"%s%s", urgent ? "" : "- ", note->text);
		if (note->advice)
			kp_writer_advise(page, 2, note->advice);
	}
}

static void write_hits(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	uint64_t hits = view->totals[section->event].hits;
	if (!hits)
		return;
	if (view->profile->event_count > 1)
		kp_writer_section(section->page, "Event %s: %s hit%s",
				  view->profile->events[section->event].name,
				  kp_format_count((double)hits).text, kp_plural(hits));
	kp_write_processes(section);
	if (kp_is_probe(&view->profile->events[section->event])) {
		kp_write_calls(section);
	} else {
		kp_write_drivers(section);
		kp_write_modules(section);
		kp_write_hottest_functions(section);
	}
	kp_write_callers(section);
	KP_EACH(zoom, &view->options->zooms)
		kp_write_zoom(section, zoom);
	if (view->options->annotate && !view->options->zooms.count)
		kp_write_hottest_annotations(section);
}

static int write_full(const struct kp_view *view, struct kp_writer *page, struct kp_error *err)
{
	KP_AUTO(kp_notes_deinit) struct kp_notes notes;
	if (kp_notes_init(&notes, view, err))
		return -1;
	kp_write_heading(view, page);
	kp_write_notes(&notes, true, page);
	kp_write_runs(view, page);
	kp_write_system_stats(view->profile, page);
	kp_write_multi_event(view, page);
	for (size_t event = 0; event < view->profile->event_count; event++)
		write_hits(&(struct kp_section){ view, page, (uint8_t)event });
	kp_write_notes(&notes, false, page);
	kp_write_next(&(struct kp_section){ view, page, 0 });
	return page->failed ? kp_no_memory(err) : 0;
}

int kp_report_groups(const struct kp_report *report, const struct kp_view *view,
		     struct kp_groups *table, struct kp_error *err)
{
	struct kp_grouping grouping = report->grouping;
	if ((!grouping.count && kp_grouping_add(&grouping, "function", err)) ||
	    (view->profile->event_count > 1 && kp_grouping_add(&grouping, "event", err)))
		return -1;
	struct kp_selection selection = { .test = kp_is_zoomed,
					  .inclusive = view->profile->has_stacks };
	return kp_groups_init(table, view, &grouping, selection, err);
}

int kp_report_write(const struct kp_report *report, const struct kp_view *view,
		    struct kp_writer *page, struct kp_error *err)
{
	if (kp_report_is_full(report))
		return write_full(view, page, err);
	if (report->format->draw)
		return report->format->draw(
			&(struct kp_format_input){ .view = view, .grouping = &report->grouping },
			page, err);

	if (view->options->annotate)
		return kp_write_instructions(report->format, view, page, err);

	KP_AUTO(kp_groups_deinit) struct kp_groups table = { 0 };
	if (kp_report_groups(report, view, &table, err))
		return -1;
	kp_groups_limit(&table, 0);
	struct kp_rows sheet = kp_groups_rows(&table);
	return report->format->write(&sheet, page, err);
}
