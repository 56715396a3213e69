/* overview.c - the sections on processes, modules and the hottest functions. */
#include "base/clock.h"
#include "report/text/section.h"
#include "report/text/system_stats.h"

enum {
	DEFAULT_PROCESSES = 10,
	DEFAULT_MODULES = 10,
	MAX_CLUE_ROWS = 5,
	MIN_SAME_COMM = 5,
	SAME_COMM_PERCENT = 10,
	MIN_EXPLAINED_PERCENT = 1, /* for the row [interrupts] */
};

static void add_process(const struct kp_section *section, struct kp_text_table *table,
			const struct kp_groups *groups, const struct kp_group *group)
{
	const kp_task_list *processes = &section->view->profile->catalog.processes;
	uint32_t index = group->bin ? group->bin->key.process : KP_NONE;
	if (group->bin)
		kp_text_table_text(table, kp_view_task_name(processes, index));
	else
		kp_text_table_printf(table, "(%zu more)", groups->rest_count);
	kp_text_table_number(table, kp_format_cell(kp_task_id_cell(processes, index)));
}

static bool has_comm(const struct kp_view *view, const struct kp_bin *bin, const void *comm)
{
	return strcmp(kp_view_comm_family(view, bin), comm) == 0;
}

size_t kp_section_count_processes(const struct kp_section *section, const char *comm)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups processes;
	kp_section_groups(section, "command", (struct kp_selection){ has_comm, .context = comm },
			  &processes);
	return processes.rows.count;
}

/* Many short processes make many small rows, so this sums them by comm. */
static void write_comm_totals(const struct kp_section *section)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups comms;
	kp_section_groups_by(section, &kp_comm_field, (struct kp_selection){ 0 }, &comms);
	KP_EACH(group, &comms.rows) {
		const char *comm = kp_view_comm_family(section->view, group->bin);
		if (strcmp(comm, KP_INTERRUPTS) == 0 && group->percent >= MIN_EXPLAINED_PERCENT)
			kp_writer_line(
				section->writer, KP_STYLE_PLAIN,
				"%s is softirq and interrupt work on an otherwise idle CPU. If a "
				"process was running, such work is counted under that process.",
				comm);
		size_t count = group->percent >= SAME_COMM_PERCENT
				       ? kp_section_count_processes(section, comm)
				       : 0;
		if (count >= MIN_SAME_COMM)
			kp_writer_line(section->writer, KP_STYLE_PLAIN,
				       "Together, all %s %s %s took %s.",
				       kp_format_count((double)count).text, comm,
				       strcmp(comm, kp_view_main_comm(section->view, group->bin))
					       ? "threads"
					       : "processes",
				       kp_format_percent(group->percent).text);
	}
}

/* The table of CPUs, just above, has percentages of the elapsed time. */
static bool needs_base_of_percentages(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	struct kp_cpu_stats total = kp_system_stats_total(&view->profile->system);
	return view->profile->run.target_type == KP_TARGET_SYSTEM && !view->options->idle &&
	       kp_section_is_clock(section) &&
	       kp_cpu_state_percent(&total, KP_CPU_IDLE) >= KP_NOTABLE_PERCENT;
}

void kp_write_processes(const struct kp_section *section)
{
	static const struct kp_text_column columns[] = {
		{ "Process", KP_COLUMN_NAME },  { "PID", KP_COLUMN_NUMBER },
		{ "Hits", KP_COLUMN_NUMBER },   { "% Total", KP_COLUMN_NUMBER },
		{ "% User", KP_COLUMN_NUMBER }, { "% Kernel", KP_COLUMN_NUMBER },
	};
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "process", (struct kp_selection){ 0 }, &groups);
	kp_groups_limit(&groups, DEFAULT_PROCESSES);

	uint64_t whole = section->view->totals[section->event].weight;
	struct kp_text_table table = KP_TEXT_TABLE(section->writer, columns);
	KP_EACH_GROUP(group, &groups) {
		add_process(section, &table, &groups, group);
		kp_text_table_count(&table, group->value.hits);
		kp_text_table_percent(&table, group->percent);
		if (!group->bin || group->bin->key.context != KP_CONTEXT_IDLE) {
			uint64_t user_weight = group->value.weight - group->kernel_weight;
			kp_text_table_percent(&table, kp_percent(user_weight, whole));
			kp_text_table_percent(&table, kp_percent(group->kernel_weight, whole));
		}
		kp_text_table_end_row(&table);
	}
	fputc('\n', section->writer->out);
	if (needs_base_of_percentages(section))
		kp_writer_line(
			section->writer, KP_STYLE_PLAIN,
			"The percentages below are of the busy time; idle time is left out.");
	kp_text_table_finish(&table);
	write_comm_totals(section);
}

static bool is_in_mode(const struct kp_view *view, const struct kp_bin *bin,
		       const void *kernel_mode)
{
	return kp_is_busy(view, bin, NULL) &&
	       kp_context_is_kernel_mode(bin->key.context) == *(const bool *)kernel_mode;
}

/* The share of the hits that were charged to a loadable driver, but are not in its own code. */
static double percent_called_by_modules(const struct kp_section *section)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "driver,module", (struct kp_selection){ 0 }, &groups);
	double percent = 0;
	KP_EACH(group, &groups.rows) {
		const char *own = kp_view_driver_module(section->view, group->bin);
		if (own && own != kp_view_module_name(section->view, group->bin))
			percent += group->percent;
	}
	return percent;
}

static void write_mode(const struct kp_section *section, bool kernel_mode)
{
	bool is_clock = kp_section_is_clock(section);
	const struct kp_text_column columns[] = {
		{ "Module", KP_COLUMN_NAME },
		{ "Hits", KP_COLUMN_NUMBER },
		{ kp_section_weight_title(section), KP_COLUMN_NUMBER },
		{ "% Total", KP_COLUMN_NUMBER },
		{ is_clock ? "Hits/s" : "Events/s", KP_COLUMN_NUMBER },
		{ "", KP_COLUMN_BAR },
	};
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "module",
			  (struct kp_selection){ .test = is_in_mode, .context = &kernel_mode },
			  &groups);
	if (!groups.rows.count)
		return;
	kp_groups_limit(&groups, DEFAULT_MODULES);

	struct kp_group total = kp_groups_total(&groups);
	kp_writer_section(section->writer, "%s mode: %s, %s", kernel_mode ? "Kernel" : "User",
			  kp_counted(total.value.hits, "hit").text,
			  kp_format_percent(total.percent).text);

	double seconds = kp_seconds(section->view->profile->run.duration);
	struct kp_text_table table = KP_TEXT_TABLE(section->writer, columns);
	KP_EACH_GROUP(group, &groups) {
		if (group->bin)
			kp_text_table_text(&table,
					   kp_section_module_label(section, group->bin).text);
		else
			kp_text_table_printf(&table, "(%zu more)", groups.rest_count);
		uint64_t events = is_clock ? group->value.hits : group->value.weight;
		kp_text_table_count(&table, group->value.hits);
		kp_text_table_number(&table, kp_section_weight(section, group));
		kp_text_table_percent(&table, group->percent);
		if (seconds > 0)
			kp_text_table_count(&table, (double)events / seconds);
		else
			kp_text_table_text(&table, "");
		kp_text_table_bar(&table, group->percent);
	}
	kp_text_table_finish(&table);
	if (kernel_mode && percent_called_by_modules(section) >= KP_NOTABLE_PERCENT)
		kp_writer_line(section->writer, KP_STYLE_PLAIN,
			       "This table counts only each module's own code. \"Kernel time by "
			       "driver or subsystem\" also counts the code that a driver calls.");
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
		{ "% Total", KP_COLUMN_NUMBER },
		{ inclusive ? "% Inclusive" : "", KP_COLUMN_NUMBER },
		{ "Module", KP_COLUMN_NAME },
		{ "Function", KP_COLUMN_NAME },
	};
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "function",
			  (struct kp_selection){ .test = kp_is_busy, .inclusive = inclusive },
			  &groups);
	if (!groups.rows.count)
		return;
	kp_groups_limit(&groups, KP_HOTTEST_FUNCTIONS);

	kp_writer_section(section->writer, "Hottest functions");
	size_t clue_rows = 0;
	bool has_unnamed = false;
	struct kp_text_table table = KP_TEXT_TABLE(section->writer, columns);
	KP_EACH_GROUP(group, &groups) {
		kp_text_table_count(&table, group->value.hits);
		kp_text_table_percent(&table, group->percent);
		kp_section_add_inclusive(&table, &groups, group);
		kp_text_table_text(&table, kp_section_module_label(section, group->bin).text);
		kp_section_add_function(section, &table, &groups, group);
		if (clue_rows < MAX_CLUE_ROWS && group->percent >= KP_CLUE_PERCENT &&
		    kp_section_add_clues(section, &table, group)) {
			clue_rows++;
			const struct kp_function *function =
				kp_bin_host_function(section->view->profile, group->bin);
			has_unnamed |= function && !kp_function_is_named(function);
		}
	}
	kp_text_table_finish(&table);
	if (has_unnamed)
		kp_writer_line(section->writer, KP_STYLE_PLAIN,
			       "An unnamed function often does similar work to those at "
			       "neighbouring addresses.");
}
