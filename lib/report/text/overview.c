/* The sections that every text report has: processes, modules and the hottest functions. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/sys/record.h"
#include "report/text/section.h"

enum {
	USUAL_PROCESSES = 10,
	USUAL_MODULES = 10,
	USUAL_FUNCTIONS = 20,
	MOST_HINTS = 4,
	SMALLEST_CROWD = 5,
	CROWD_PERCENT = 10,
};

static void add_process(const struct kp_section *section, struct kp_grid *grid,
			const struct kp_table *table, const struct kp_row *row)
{
	const kp_task_list *processes = &section->view->profile->catalog.processes;
	uint32_t index = row->bin ? row->bin->key.process : KP_NONE;
	if (row->bin)
		kp_grid_text(grid, "%s", kp_view_task_name(processes, index));
	else
		kp_grid_text(grid, "(%zu more)", table->rest_count);
	if (index != KP_NONE && processes->items[index].id != KP_DYING_TASK)
		kp_grid_text(grid, "%" PRIu32, processes->items[index].id);
	else
		kp_grid_blank(grid);
}

static int by_name(const void *first, const void *second, void *processes)
{
	return strcmp(
		kp_view_task_name(processes, ((const struct kp_row *)first)->bin->key.process),
		kp_view_task_name(processes, ((const struct kp_row *)second)->bin->key.process));
}

/* A storm of short processes is many small rows, so their sum is stated. Reorders the rows. */
static void write_crowds(const struct kp_section *section, struct kp_table *table)
{
	kp_task_list processes = section->view->profile->catalog.processes;
	const struct kp_row *rows = table->rows.items;
	kp_vec_sort_with(&table->rows, by_name, &processes);
	for (size_t first = 0, end = 0; first < table->rows.count; first = end) {
		double percent = 0;
		for (; end < table->rows.count && !by_name(&rows[first], &rows[end], &processes);
		     end++)
			percent += rows[end].percent;
		if (end - first >= SMALLEST_CROWD && percent >= CROWD_PERCENT)
			kp_page_write(section->page, (struct kp_layout){ KP_TONE_PLAIN, 0, 2 },
				      "The %s processes named %s have %s together.",
				      kp_figure_count((double)(end - first)).text,
				      kp_view_task_name(&processes, rows[first].bin->key.process),
				      kp_figure_percent(percent).text);
	}
}

void kp_write_processes(const struct kp_section *section)
{
	static const struct kp_grid_column columns[] = {
		{ "Process", KP_GRID_NAME, false }, { "PID", KP_GRID_FIGURE, false },
		{ "Hits", KP_GRID_FIGURE, false },  { "Total", KP_GRID_FIGURE, false },
		{ "User", KP_GRID_FIGURE, false },  { "Kernel", KP_GRID_FIGURE, false },
	};
	KP_AUTO(kp_table_deinit) struct kp_table table;
	kp_section_table(section, "process", (struct kp_selection){ 0 }, &table);
	KP_AUTO(kp_table_deinit) struct kp_table uncut = { 0 };
	KP_EACH(row, &table.rows)
		section->page->failed |= !kp_vec_push(&uncut.rows, *row);
	kp_table_cut(&table, USUAL_PROCESSES);

	uint64_t whole = section->view->totals[section->event].weight;
	struct kp_grid grid;
	kp_grid_init(&grid, section->page, columns, KP_COUNT(columns));
	KP_EACH_ROW(row, &table) {
		add_process(section, &grid, &table, row);
		kp_grid_figure(&grid, kp_figure_count((double)row->amount.hits));
		kp_grid_figure(&grid, kp_figure_percent(row->percent));
		if (!row->bin || row->bin->key.context != KP_CONTEXT_IDLE) {
			uint64_t user_weight = row->amount.weight - row->kernel_weight;
			kp_grid_figure(&grid, kp_figure_percent(kp_percent(user_weight, whole)));
			kp_grid_figure(&grid,
				       kp_figure_percent(kp_percent(row->kernel_weight, whole)));
		}
		kp_grid_end_row(&grid);
	}
	fputc('\n', section->page->out);
	kp_grid_finish(&grid);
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
	const struct kp_grid_column columns[] = {
		{ "Module", KP_GRID_NAME, false },
		{ "Hits", KP_GRID_FIGURE, false },
		{ kp_section_weight_title(section), KP_GRID_FIGURE, false },
		{ "Total", KP_GRID_FIGURE, false },
		{ is_clock ? "Hits/s" : "Events/s", KP_GRID_FIGURE, false },
		{ "", KP_GRID_BAR, false },
	};
	KP_AUTO(kp_table_deinit) struct kp_table table;
	kp_section_table(section, "module",
			 (struct kp_selection){ .test = is_in_mode, .context = &kernel_mode },
			 &table);
	if (!table.rows.count)
		return;
	kp_table_cut(&table, USUAL_MODULES);

	struct kp_row total = kp_table_total(&table);
	kp_page_section(section->page, "%s mode: %s hit%s, %s", kernel_mode ? "Kernel" : "User",
			kp_figure_count((double)total.amount.hits).text,
			kp_plural(total.amount.hits), kp_figure_percent(total.percent).text);

	double seconds = kp_seconds(section->view->profile->run.duration);
	struct kp_grid grid;
	kp_grid_init(&grid, section->page, columns, KP_COUNT(columns));
	KP_EACH_ROW(row, &table) {
		if (row->bin)
			kp_grid_text(&grid, "%s", kp_section_module_label(section, row->bin).text);
		else
			kp_grid_text(&grid, "(%zu more)", table.rest_count);
		uint64_t events = is_clock ? row->amount.hits : row->amount.weight;
		kp_grid_figure(&grid, kp_figure_count((double)row->amount.hits));
		kp_grid_figure(&grid, kp_section_weight(section, row));
		kp_grid_figure(&grid, kp_figure_percent(row->percent));
		if (seconds > 0)
			kp_grid_figure(&grid, kp_figure_count((double)events / seconds));
		else
			kp_grid_blank(&grid);
		kp_grid_bar(&grid, row->percent);
	}
	kp_grid_finish(&grid);
}

void kp_write_modules(const struct kp_section *section)
{
	write_mode(section, true);
	write_mode(section, false);
}

void kp_write_hottest_functions(const struct kp_section *section)
{
	bool inclusive = section->view->profile->has_stacks;
	const struct kp_grid_column columns[] = {
		{ "Hits", KP_GRID_FIGURE, false },
		{ "Total", KP_GRID_FIGURE, false },
		{ inclusive ? "Inclusive" : "", KP_GRID_FIGURE, false },
		{ "Module", KP_GRID_NAME, false },
		{ "Function", KP_GRID_NAME, false },
	};
	KP_AUTO(kp_table_deinit) struct kp_table table;
	kp_section_table(section, "function",
			 (struct kp_selection){ .test = kp_is_busy, .inclusive = inclusive },
			 &table);
	if (!table.rows.count)
		return;
	kp_table_cut(&table, USUAL_FUNCTIONS);

	kp_page_section(section->page, "Hottest functions");
	size_t hints = 0;
	struct kp_grid grid;
	kp_grid_init(&grid, section->page, columns, KP_COUNT(columns));
	KP_EACH_ROW(row, &table) {
		kp_grid_figure(&grid, kp_figure_count((double)row->amount.hits));
		kp_grid_figure(&grid, kp_figure_percent(row->percent));
		kp_section_add_inclusive(&grid, &table, row);
		kp_grid_text(&grid, "%s", kp_section_module_label(section, row->bin).text);
		kp_section_add_function(section, &grid, &table, row);
		if (hints < MOST_HINTS && row->percent >= KP_HINT_PERCENT)
			hints += kp_section_add_hint(section, &grid, row);
	}
	kp_grid_finish(&grid);
}
