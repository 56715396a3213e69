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
	const struct kp_group *a = first;
	const struct kp_group *b = second;
	return KP_COMPARE(b->value.bytes, a->value.bytes) ?: KP_COMPARE(b->value.hits, a->value.hits) ?: KP_COMPARE(a->bin, b->bin);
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

static void write_functions(const struct kp_section *section, struct kp_groups *table,
			    bool allocations, size_t usual, const char *title)
{
	const struct kp_text_table_column columns[] = {
		{ "Calls", KP_COLUMN_NUMBER, false },
		{ "Total", KP_COLUMN_NUMBER, false },
		{ allocations ? "Bytes" : "", KP_COLUMN_NUMBER, false },
		{ allocations ? "Total" : "", KP_COLUMN_NUMBER, true },
		{ allocations ? "Mean" : "", KP_COLUMN_NUMBER, true },
		{ "Module", KP_COLUMN_NAME, false },
		{ "Function", KP_COLUMN_NAME, false },
	};
	uint64_t all_bytes = section->view->totals[section->event].bytes;
	if (!table->rows.count)
		return;
	kp_groups_limit(table, usual);
	kp_writer_section(section->page, "%s", title);

	struct kp_text_table grid;
	kp_text_table_init(&grid, section->page, columns, KP_COUNT(columns));
	KP_EACH_GROUP(row, table) {
		double bytes = (double)row->value.bytes;
		const struct kp_number_text sizes[] = {
			kp_format_bytes(bytes),
			kp_format_percent(kp_percent(row->value.bytes, all_bytes)),
			kp_format_bytes(bytes / (double)(row->value.hits ?: 1)),
		};
		kp_text_table_number(&grid, kp_format_count((double)row->value.hits));
		kp_text_table_number(&grid, kp_format_percent(row->percent));
		for (size_t i = 0; i < KP_COUNT(sizes); i++)
			kp_text_table_number(&grid,
					     allocations ? sizes[i] : (struct kp_number_text){ 0 });
		kp_text_table_printf(&grid, "%s", kp_section_module_label(section, row->bin).text);
		kp_section_add_function(section, &grid, table, row);
	}
	kp_text_table_finish(&grid);
}

static bool hides_bytes(const struct kp_section *section, const struct kp_groups *table)
{
	return kp_percent(table->rest.value.bytes, section->view->totals[section->event].bytes) >=
	       hidden_percent;
}

void kp_write_calls(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	bool allocations = view->profile->events[section->event].kind == KP_EVENT_ALLOC;
	struct kp_sample_value total = view->totals[section->event];
	if (allocations)
		kp_writer_section(section->page, "Allocated: %s in %s call%s",
				  kp_format_bytes((double)total.bytes).text,
				  kp_format_count((double)total.hits).text, kp_plural(total.hits));

	KP_AUTO_VEC kp_bin_list bins = { 0 };
	section->page->failed |= !list_callers(section, allocations, &bins);
	KP_AUTO(kp_groups_deinit) struct kp_groups probed;
	KP_AUTO(kp_groups_deinit) struct kp_groups by_calls;
	kp_section_groups(section, "function", (struct kp_selection){ 0 }, &probed);
	kp_section_groups(section, "function", (struct kp_selection){ .bins = &bins }, &by_calls);
	write_functions(section, &probed, allocations, USUAL_CALLERS,
			allocations ? "Allocators" : "Functions called");
	write_functions(section, &by_calls, allocations, USUAL_CALLERS, "Callers");
	if (!hides_bytes(section, &by_calls))
		return;

	KP_AUTO(kp_groups_deinit) struct kp_groups largest;
	kp_section_groups(section, "function", (struct kp_selection){ .bins = &bins }, &largest);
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
		if (profile->events[bin->key.event].kind != KP_EVENT_ALLOC)
			continue;
		all += bin->value.hits;
		if (kp_view_to_caller(view, &caller) &&
		    kp_module_is_wrapper(kp_bin_module(profile, &caller),
					 kp_bin_module(profile, bin), true))
			inner += bin->value.hits;
	}
	if (inner && kp_percent(inner, all) >= hidden_percent)
		kp_notes_add(
			notes,
			(struct kp_note){ .advice = "With -g, they are charged to the code that "
						    "called the library." },
			"%s of allocations come from too deep in a library to see who called it.",
			kp_format_percent(kp_percent(inner, all)).text);
}

void kp_notes_on_probes(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_probe_stats *probing = &view->profile->probe_stats;
	if (probing->calls && !view->profile->has_stacks)
		note_inner_callers(notes, view);
	if (probing->late_threads)
		kp_notes_add(
			notes,
			(struct kp_note){ .advice = "kprof-probes(7) says what cannot be held "
						    "until it is probed.",
					  .urgent = true },
			"%s thread%s of %s process%s %s picked up late, so calls may be missing.",
			kp_format_count((double)probing->late_threads).text,
			kp_plural(probing->late_threads),
			kp_format_count((double)probing->late_processes).text,
			probing->late_processes == 1 ? "" : "es",
			probing->late_threads == 1 ? "was" : "were");
	if (!probing->calls && probing->stopped)
		kp_notes_add(notes, (struct kp_note){ 0 },
			     "Overhead: the target waited %s for kprof to place probes.",
			     kp_format_time(probing->stopped).text);
	else if (probing->calls)
		kp_notes_add(notes, (struct kp_note){ 0 },
			     "Overhead: probes cost the target about %s: %.1f us at each of %s "
			     "call%s, and %s of waiting for kprof.",
			     kp_format_time(probing->overhead + probing->stopped).text,
			     (double)probing->overhead / (double)(probing->calls * KP_MICROSECOND),
			     kp_format_count((double)probing->calls).text,
			     kp_plural(probing->calls), kp_format_time(probing->stopped).text);
}
