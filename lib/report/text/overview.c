/* The sections that every text report has: processes, modules and the hottest functions. */
#include "base/clock.h"
#include "report/text/section.h"

enum {
	USUAL_PROCESSES = 10,
	USUAL_MODULES = 10,
	USUAL_FUNCTIONS = 20,
	MOST_HINTS = 4,
	SMALLEST_CROWD = 5,
	CROWD_PERCENT = 10,
};

static void add_process(const struct kp_section *section, struct kp_text_table *grid,
			const struct kp_groups *table, const struct kp_group *row)
{
	const kp_task_list *processes = &section->view->profile->catalog.processes;
	uint32_t index = row->bin ? row->bin->key.process : KP_NONE;
	if (row->bin)
		kp_text_table_text(grid, kp_view_task_name(processes, index));
	else
		kp_text_table_printf(grid, "(%zu more)", table->rest_count);
	kp_text_table_number(grid, kp_format_cell(kp_task_id_cell(processes, index)));
}

static int by_name(const void *first, const void *second, void *processes)
{
	return strcmp(
		kp_view_task_name(processes, ((const struct kp_group *)first)->bin->key.process),
		kp_view_task_name(processes, ((const struct kp_group *)second)->bin->key.process));
}

/* A storm of short processes is many small rows, so their sum is stated. Reorders the rows. */
static void write_crowds(const struct kp_section *section, struct kp_groups *table)
{
	kp_task_list processes = section->view->profile->catalog.processes;
	const struct kp_group *rows = table->rows.items;
	kp_vec_sort_with(&table->rows, by_name, &processes);
	for (size_t first = 0, end = 0; first < table->rows.count; first = end) {
		double percent = 0;
		for (; end < table->rows.count && !by_name(&rows[first], &rows[end], &processes);
		     end++)
			percent += rows[end].percent;
		if (end - first >= SMALLEST_CROWD && percent >= CROWD_PERCENT)
			kp_writer_line(section->page, KP_STYLE_PLAIN,
				       "The %s processes named %s have %s together.",
				       kp_format_count((double)(end - first)).text,
				       kp_view_task_name(&processes, rows[first].bin->key.process),
				       kp_format_percent(percent).text);
	}
}

void kp_write_processes(const struct kp_section *section)
{
	static const struct kp_text_column columns[] = {
		{ "Process", KP_COLUMN_NAME }, { "PID", KP_COLUMN_NUMBER },
		{ "Hits", KP_COLUMN_NUMBER },  { "Total", KP_COLUMN_NUMBER },
		{ "User", KP_COLUMN_NUMBER },  { "Kernel", KP_COLUMN_NUMBER },
	};
	KP_AUTO(kp_groups_deinit) struct kp_groups table;
	kp_section_groups(section, "process", (struct kp_selection){ 0 }, &table);
	KP_AUTO(kp_groups_deinit) struct kp_groups uncut = { 0 };
	KP_EACH(row, &table.rows)
		section->page->failed |= !kp_vec_push(&uncut.rows, *row);
	kp_groups_limit(&table, USUAL_PROCESSES);

	uint64_t whole = section->view->totals[section->event].weight;
	struct kp_text_table grid = KP_TEXT_TABLE(section->page, columns);
	KP_EACH_GROUP(row, &table) {
		add_process(section, &grid, &table, row);
		kp_text_table_count(&grid, row->value.hits);
		kp_text_table_percent(&grid, row->percent);
		if (!row->bin || row->bin->key.context != KP_CONTEXT_IDLE) {
			uint64_t user_weight = row->value.weight - row->kernel_weight;
			kp_text_table_percent(&grid, kp_percent(user_weight, whole));
			kp_text_table_percent(&grid, kp_percent(row->kernel_weight, whole));
		}
		kp_text_table_end_row(&grid);
	}
	fputc('\n', section->page->out);
	kp_text_table_finish(&grid);
	write_crowds(section, &uncut);
}

static bool is_in_mode(const struct kp_view *view, const struct kp_bin *bin,
		       const void *kernel_mode)
{
	return kp_is_busy(view, bin, NULL) &&
	       kp_context_is_kernel_mode(bin->key.context) == *(const bool *)kernel_mode;
}

static void write_mode(const struct kp_section *section, bool kernel_mode)
{
	bool is_clock = kp_section_is_clock(section);
	const struct kp_text_column columns[] = {
		{ "Module", KP_COLUMN_NAME },
		{ "Hits", KP_COLUMN_NUMBER },
		{ kp_section_weight_title(section), KP_COLUMN_NUMBER },
		{ "Total", KP_COLUMN_NUMBER },
		{ is_clock ? "Hits/s" : "Events/s", KP_COLUMN_NUMBER },
		{ "", KP_COLUMN_BAR },
	};
	KP_AUTO(kp_groups_deinit) struct kp_groups table;
	kp_section_groups(section, "module",
			  (struct kp_selection){ .test = is_in_mode, .context = &kernel_mode },
			  &table);
	if (!table.rows.count)
		return;
	kp_groups_limit(&table, USUAL_MODULES);

	struct kp_group total = kp_groups_total(&table);
	kp_writer_section(section->page, "%s mode: %s, %s", kernel_mode ? "Kernel" : "User",
			  kp_counted(total.value.hits, "hit").text,
			  kp_format_percent(total.percent).text);

	double seconds = kp_seconds(section->view->profile->run.duration);
	struct kp_text_table grid = KP_TEXT_TABLE(section->page, columns);
	KP_EACH_GROUP(row, &table) {
		if (row->bin)
			kp_text_table_text(&grid, kp_section_module_label(section, row->bin).text);
		else
			kp_text_table_printf(&grid, "(%zu more)", table.rest_count);
		uint64_t events = is_clock ? row->value.hits : row->value.weight;
		kp_text_table_count(&grid, row->value.hits);
		kp_text_table_number(&grid, kp_section_weight(section, row));
		kp_text_table_percent(&grid, row->percent);
		if (seconds > 0)
			kp_text_table_count(&grid, (double)events / seconds);
		else
			kp_text_table_text(&grid, "");
		kp_text_table_bar(&grid, row->percent);
	}
	kp_text_table_finish(&grid);
}

void kp_write_modules(const struct kp_section *section)
{
	write_mode(section, true);
	write_mode(section, false);
}

void kp_write_hottest_functions(const struct kp_section *section)
{
	bool inclusive = section->view->profile->has_stacks;
	const struct kp_text_column columns[] = {
		{ "Hits", KP_COLUMN_NUMBER },
		{ "Total", KP_COLUMN_NUMBER },
		{ inclusive ? "Inclusive" : "", KP_COLUMN_NUMBER },
		{ "Module", KP_COLUMN_NAME },
		{ "Function", KP_COLUMN_NAME },
	};
	KP_AUTO(kp_groups_deinit) struct kp_groups table;
	kp_section_groups(section, "function",
			  (struct kp_selection){ .test = kp_is_busy, .inclusive = inclusive },
			  &table);
	if (!table.rows.count)
		return;
	kp_groups_limit(&table, USUAL_FUNCTIONS);

	kp_writer_section(section->page, "Hottest functions");
	size_t hints = 0;
	struct kp_text_table grid = KP_TEXT_TABLE(section->page, columns);
	KP_EACH_GROUP(row, &table) {
		kp_text_table_count(&grid, row->value.hits);
		kp_text_table_percent(&grid, row->percent);
		kp_section_add_inclusive(&grid, &table, row);
		kp_text_table_text(&grid, kp_section_module_label(section, row->bin).text);
		kp_section_add_function(section, &grid, &table, row);
		if (hints < MOST_HINTS && row->percent >= KP_CLUE_PERCENT)
			hints += kp_section_add_clues(section, &grid, row);
	}
	kp_text_table_finish(&grid);
}
