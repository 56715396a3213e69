/* probes.c - the section for a probe: calls and allocated bytes, by function and by caller. */
#include "base/macros.h"
#include "report/text/section.h"

enum {
	DEFAULT_CALLERS = 20
};

/* If the omitted callers have this share of the bytes, callers are also listed by bytes. */
static const double hidden_percent = 10;

static int by_bytes(const void *first, const void *second)
{
	const struct kp_group *a = first;
	const struct kp_group *b = second;
	return KP_COMPARE(b->value.bytes, a->value.bytes) ?: KP_COMPARE(b->value.hits, a->value.hits) ?: KP_COMPARE(a->bin, b->bin);
}

/* The caller is the next frame; for an allocation, the first frame outside the wrappers. */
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

static void write_functions(const struct kp_section *section, struct kp_groups *groups,
			    bool allocations, size_t default_top, const char *title)
{
	const struct kp_text_column columns[] = {
		{ "Calls", KP_COLUMN_NUMBER },
		{ "% Total", KP_COLUMN_NUMBER },
		{ allocations ? "Bytes" : "", KP_COLUMN_NUMBER },
		{ allocations ? "% Bytes" : "", KP_COLUMN_NUMBER | KP_COLUMN_MINOR },
		{ allocations ? "Mean" : "", KP_COLUMN_NUMBER | KP_COLUMN_MINOR },
		{ "Module", KP_COLUMN_NAME },
		{ "Function", KP_COLUMN_NAME },
	};
	uint64_t all_bytes = section->view->totals[section->event].bytes;
	if (!groups->rows.count)
		return;
	kp_groups_limit(groups, default_top);
	kp_writer_section(section->writer, "%s", title);

	struct kp_text_table table = KP_TEXT_TABLE(section->writer, columns);
	KP_EACH_GROUP(group, groups) {
		double bytes = (double)group->value.bytes;
		const struct kp_number_text sizes[] = {
			kp_format_bytes(bytes),
			kp_format_percent(kp_percent(group->value.bytes, all_bytes)),
			kp_format_bytes(bytes / (double)(group->value.hits ?: 1)),
		};
		kp_text_table_count(&table, group->value.hits);
		kp_text_table_percent(&table, group->percent);
		for (size_t i = 0; i < KP_COUNT(sizes); i++)
			kp_text_table_number(&table,
					     allocations ? sizes[i] : (struct kp_number_text){ 0 });
		kp_text_table_text(&table, kp_section_module_label(section, group->bin).text);
		kp_section_add_function(section, &table, groups, group);
	}
	kp_text_table_finish(&table);
}

static bool hides_bytes(const struct kp_section *section, const struct kp_groups *groups)
{
	return kp_percent(groups->rest.value.bytes, section->view->totals[section->event].bytes) >=
	       hidden_percent;
}

void kp_write_calls(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	bool allocations = view->profile->events[section->event].kind == KP_EVENT_ALLOC;
	struct kp_sample_value total = view->totals[section->event];
	if (allocations)
		kp_writer_section(section->writer, "Allocated: %s in %s",
				  kp_format_bytes((double)total.bytes).text,
				  kp_counted(total.hits, "call").text);

	KP_AUTO_VEC kp_bin_list bins = { 0 };
	section->writer->failed |= !list_callers(section, allocations, &bins);
	KP_AUTO(kp_groups_deinit) struct kp_groups probed;
	KP_AUTO(kp_groups_deinit) struct kp_groups by_calls;
	kp_section_groups(section, "function", (struct kp_selection){ 0 }, &probed);
	kp_section_groups(section, "function", (struct kp_selection){ .bins = &bins }, &by_calls);
	write_functions(section, &probed, allocations, DEFAULT_CALLERS,
			allocations ? "Allocators" : "Functions called");
	write_functions(section, &by_calls, allocations, DEFAULT_CALLERS, "Callers");
	if (!hides_bytes(section, &by_calls))
		return;

	KP_AUTO(kp_groups_deinit) struct kp_groups largest;
	kp_section_groups(section, "function", (struct kp_selection){ .bins = &bins }, &largest);
	kp_vec_sort(&largest.rows, by_bytes);
	write_functions(section, &largest, allocations, DEFAULT_CALLERS / 2, "Callers, by bytes");
}
