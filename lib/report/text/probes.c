/* What probes add to a report: calls and bytes by caller, and notes on what they missed and cost.
 */
#include "base/macros.h"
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
	const struct kp_text_column columns[] = {
		{ "Calls", KP_COLUMN_NUMBER },
		{ "Total", KP_COLUMN_NUMBER },
		{ allocations ? "Bytes" : "", KP_COLUMN_NUMBER },
		{ allocations ? "Total" : "", KP_COLUMN_NUMBER | KP_COLUMN_MINOR },
		{ allocations ? "Mean" : "", KP_COLUMN_NUMBER | KP_COLUMN_MINOR },
		{ "Module", KP_COLUMN_NAME },
		{ "Function", KP_COLUMN_NAME },
	};
	uint64_t all_bytes = section->view->totals[section->event].bytes;
	if (!table->rows.count)
		return;
	kp_groups_limit(table, usual);
	kp_writer_section(section->page, "%s", title);

	struct kp_text_table grid = KP_TEXT_TABLE(section->page, columns);
	KP_EACH_GROUP(row, table) {
		double bytes = (double)row->value.bytes;
		const struct kp_number_text sizes[] = {
			kp_format_bytes(bytes),
			kp_format_percent(kp_percent(row->value.bytes, all_bytes)),
			kp_format_bytes(bytes / (double)(row->value.hits ?: 1)),
		};
		kp_text_table_count(&grid, row->value.hits);
		kp_text_table_percent(&grid, row->percent);
		for (size_t i = 0; i < KP_COUNT(sizes); i++)
			kp_text_table_number(&grid,
					     allocations ? sizes[i] : (struct kp_number_text){ 0 });
		kp_text_table_text(&grid, kp_section_module_label(section, row->bin).text);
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
		kp_writer_section(section->page, "Allocated: %s in %s",
				  kp_format_bytes((double)total.bytes).text,
				  kp_counted(total.hits, "call").text);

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
