/* What probes add to a report: calls and bytes by caller, and notes on what they missed and cost.
 */
#include "base/clock.h"
#include "base/macros.h"
#include "report/notes/notes.h"
#include "report/text/section.h"

enum {
	USUAL_CALLERS = 20
};

/* A share that is too large to leave out of sight: of the bytes, in rows that were cut; or of the
 * calls, behind a library. */
static const double hidden_percent = 10;

static int by_bytes(const void *first, const void *second)
{
	const struct kp_row *a = first;
	const struct kp_row *b = second;
	return KP_COMPARE(b->amount.bytes, a->amount.bytes) ?: KP_COMPARE(b->amount.hits, a->amount.hits) ?: KP_COMPARE(a->bin, b->bin);
}

/* Whoever allocates is wanted wherever they are; a function's own caller is the next frame. */
static bool list_callers(const struct kp_section *section, bool allocations, kp_bin_list *callers)
{
	const struct kp_view *view = section->view;
	KP_EACH(bin, &view->profile->bins) {
		struct kp_bin caller = *bin;
		if (bin->key.event == section->event &&
		    (allocations ? kp_view_to_caller(view, &caller)
				 : kp_bin_to_caller(view->profile, &caller)) &&
		    !kp_vec_push(callers, caller))
			return false;
	}
	return true;
}

static void write_functions(const struct kp_section *section, struct kp_table *table,
			    bool allocations, size_t usual, const char *title)
{
	const struct kp_grid_column columns[] = {
		{ "Calls", KP_GRID_FIGURE, false },
		{ "Total", KP_GRID_FIGURE, false },
		{ allocations ? "Bytes" : "", KP_GRID_FIGURE, false },
		{ allocations ? "Total" : "", KP_GRID_FIGURE, true },
		{ allocations ? "Mean" : "", KP_GRID_FIGURE, true },
		{ "Module", KP_GRID_NAME, false },
		{ "Function", KP_GRID_NAME, false },
	};
	uint64_t all_bytes = section->view->totals[section->event].bytes;
	if (!table->rows.count)
		return;
	kp_table_cut(table, usual);
	kp_page_section(section->page, "%s", title);

	struct kp_grid grid;
	kp_grid_init(&grid, section->page, columns, KP_COUNT(columns));
	KP_EACH_ROW(row, table) {
		double bytes = (double)row->amount.bytes;
		const struct kp_figure sizes[] = {
			kp_figure_bytes(bytes),
			kp_figure_percent(kp_percent(row->amount.bytes, all_bytes)),
			kp_figure_bytes(bytes / (double)(row->amount.hits ?: 1)),
		};
		kp_grid_figure(&grid, kp_figure_count((double)row->amount.hits));
		kp_grid_figure(&grid, kp_figure_percent(row->percent));
		for (size_t i = 0; i < KP_COUNT(sizes); i++)
			kp_grid_figure(&grid, allocations ? sizes[i] : (struct kp_figure){ 0 });
		kp_grid_text(&grid, "%s", kp_section_module_label(section, row->bin).text);
		kp_section_add_function(section, &grid, table, row);
	}
	kp_grid_finish(&grid);
}

static bool hides_bytes(const struct kp_section *section, const struct kp_table *table)
{
	return kp_percent(table->rest.amount.bytes, section->view->totals[section->event].bytes) >=
	       hidden_percent;
}

void kp_write_calls(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	bool allocations = kp_event_probe_kind(view->profile, section->event) == KP_PROBE_ALLOC;
	struct kp_amount total = view->totals[section->event];
	if (allocations)
		kp_page_section(section->page, "Allocated: %s in %s call%s",
				kp_figure_bytes((double)total.bytes).text,
				kp_figure_count((double)total.hits).text, kp_plural(total.hits));

	KP_AUTO_VEC kp_bin_list bins = { 0 };
	section->page->failed |= !list_callers(section, allocations, &bins);
	KP_AUTO(kp_table_deinit) struct kp_table probed;
	KP_AUTO(kp_table_deinit) struct kp_table by_calls;
	kp_section_table(section, "function", (struct kp_selection){ 0 }, &probed);
	kp_section_table(section, "function", (struct kp_selection){ .bins = &bins }, &by_calls);
	write_functions(section, &probed, allocations, USUAL_CALLERS,
			allocations ? "Allocators" : "Functions called");
	write_functions(section, &by_calls, allocations, USUAL_CALLERS, "Callers");
	if (!hides_bytes(section, &by_calls))
		return;

	KP_AUTO(kp_table_deinit) struct kp_table largest;
	kp_section_table(section, "function", (struct kp_selection){ .bins = &bins }, &largest);
	kp_vec_sort(&largest.rows, by_bytes);
	write_functions(section, &largest, allocations, USUAL_CALLERS / 2, "Callers, by bytes");
}

/* Without stacks, only enough is copied to get out of a shallow call such as strdup(). */
static void note_inner_callers(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_profile *profile = view->profile;
	uint64_t all = 0;
	uint64_t inner = 0;
	KP_EACH(bin, &profile->bins) {
		struct kp_bin caller = *bin;
		if (kp_event_probe_kind(profile, bin->key.event) != KP_PROBE_ALLOC)
			continue;
		all += bin->amount.hits;
		if (kp_view_to_caller(view, &caller) &&
		    kp_module_is_go_between(kp_bin_module(profile, &caller),
					    kp_bin_module(profile, bin), true))
			inner += bin->amount.hits;
	}
	if (inner && kp_percent(inner, all) >= hidden_percent)
		kp_notes_add(
			notes,
			(struct kp_note){ .advice = "With -g, they are charged to the code that "
						    "called the library." },
			"%s of allocations come from too deep in a library to see who called it.",
			kp_figure_percent(kp_percent(inner, all)).text);
}

void kp_notes_on_probes(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_probing *probing = &view->profile->probing;
	if (probing->calls && !view->profile->has_stacks)
		note_inner_callers(notes, view);
	if (probing->late_threads)
		kp_notes_add(
			notes,
			(struct kp_note){ .advice = "kprof-probes(7) says what cannot be held "
						    "until it is probed.",
					  .urgent = true },
			"%s thread%s of %s process%s %s picked up late, so calls may be missing.",
			kp_figure_count((double)probing->late_threads).text,
			kp_plural(probing->late_threads),
			kp_figure_count((double)probing->late_processes).text,
			probing->late_processes == 1 ? "" : "es",
			probing->late_threads == 1 ? "was" : "were");
	if (!probing->calls && probing->held)
		kp_notes_add(notes, (struct kp_note){ 0 },
			     "Overhead: the target waited %s for kprof to place probes.",
			     kp_figure_time(probing->held).text);
	else if (probing->calls)
		kp_notes_add(notes, (struct kp_note){ 0 },
			     "Overhead: probes cost the target about %s: %.1f us at each of %s "
			     "call%s, and %s of waiting for kprof.",
			     kp_figure_time(probing->toll + probing->held).text,
			     (double)probing->toll / (double)(probing->calls * KP_MICROSECOND),
			     kp_figure_count((double)probing->calls).text,
			     kp_plural(probing->calls), kp_figure_time(probing->held).text);
}
