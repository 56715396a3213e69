/* full_report.c - the order of the sections in the full text report. */
#include "report/notes/notes.h"
#include "report/text/section.h"
#include "report/text/system_stats.h"

static void write_hits(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	uint64_t hits = view->totals[section->event].hits;
	if (!hits)
		return;
	if (view->profile->event_count > 1)
		kp_writer_section(section->writer, "Event %s: %s",
				  view->profile->events[section->event].name,
				  kp_counted(hits, "hit").text);
	kp_write_processes(section);
	kp_write_containers(section);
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

void kp_write_full_report(const struct kp_view *view, struct kp_writer *writer)
{
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_view(view);
	kp_write_finding(&(struct kp_section){ view, writer, view->main_event });
	kp_write_title(view->profile, writer);
	kp_write_sampled(view, writer);
	kp_write_notes(&notes, true, writer);
	kp_write_runs(view, writer);
	kp_write_system_stats(view->profile, writer);
	kp_write_multi_event(view, writer);
	for (size_t event = 0; event < view->profile->event_count; event++)
		write_hits(&(struct kp_section){ view, writer, (uint8_t)event });
	kp_write_notes(&notes, false, writer);
	kp_write_next(&(struct kp_section){ view, writer, view->main_event });
}
