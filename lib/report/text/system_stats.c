#include "report/text/system_stats.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/macros.h"
#include "report/output/text_table.h"

enum {
	MAX_CPUS_LISTED = 16,
	BUSIEST_CPUS_LISTED = 8, /* on a machine with more than MAX_CPUS_LISTED */
};

const struct kp_cpu_state_name kp_cpu_state_names[KP_CPU_STATE_COUNT] = {
	[KP_CPU_USER] = { "User", "user" },
	[KP_CPU_KERNEL] = { "Kernel", "kernel" },
	[KP_CPU_SOFTIRQ] = { "Softirq", "softirq" },
	[KP_CPU_IRQ] = { "Irq", "irq" },
	[KP_CPU_STEAL] = { "Steal", "steal" },
	[KP_CPU_IDLE] = { "Idle", "idle" },
	[KP_CPU_UNSAMPLED] = { "Unsampled", "unsampled" },
};

/* In the order of the text report, which has two in each row. */
const struct kp_counter_name kp_counter_names[KP_STAT_COUNT] = {
	{ KP_STAT_CONTEXT_SWITCHES, false, "Context switches", "context_switches" },
	{ KP_STAT_DISK_READS, false, "Physical reads", "disk_reads" },
	{ KP_STAT_FORKS, false, "New tasks", "forks" },
	{ KP_STAT_DISK_WRITES, false, "Physical writes", "disk_writes" },
	{ KP_STAT_PAGE_FAULTS, false, "Page faults", "page_faults" },
	{ KP_STAT_BYTES_READ, true, "Block I/O read", "bytes_read" },
	{ KP_STAT_MAJOR_FAULTS, false, "Major faults", "major_faults" },
	{ KP_STAT_BYTES_WRITTEN, true, "Block I/O written", "bytes_written" },
	{ KP_STAT_MEMORY_USED, true, "Memory change", "memory_change_bytes" },
	{ KP_STAT_BYTES_SWAPPED, true, "Bytes swapped", "bytes_swapped" },
};

static double per_second(const struct kp_profile *profile, double value)
{
	return profile->run.duration ? value / kp_seconds(profile->run.duration) : 0;
}

static bool is_shown(const struct kp_cpu_stats *total, int state)
{
	return state != KP_CPU_UNSAMPLED || total->time[state];
}

static void add_cpu_cells(struct kp_text_table *table, const struct kp_profile *profile,
			  const struct kp_cpu_stats *cpu)
{
	for (int state = 0; state < KP_CPU_STATE_COUNT; state++) {
		if (table->columns[1 + state].title[0])
			kp_text_table_percent(table, kp_cpu_state_percent(cpu, state));
		else
			kp_text_table_text(table, "");
	}
	kp_text_table_count(table, per_second(profile, (double)cpu->interrupts));
}

static int by_idleness(const void *first, const void *second)
{
	const struct kp_cpu_stats *a = first;
	const struct kp_cpu_stats *b = second;
	return KP_COMPARE(a->time[KP_CPU_IDLE], b->time[KP_CPU_IDLE]) ?: KP_COMPARE(a->cpu, b->cpu);
}

static void add_cpu_rows(struct kp_text_table *table, const struct kp_profile *profile)
{
	KP_AUTO(kp_system_stats_deinit) struct kp_system_stats stats = { 0 };
	KP_EACH(cpu, &profile->system.cpus)
		table->writer->failed |= !kp_vec_push(&stats.cpus, *cpu);
	size_t listed = stats.cpus.count;
	if (listed > MAX_CPUS_LISTED) {
		kp_vec_sort(&stats.cpus, by_idleness);
		listed = BUSIEST_CPUS_LISTED;
	}
	for (size_t i = 0; i < listed; i++) {
		kp_text_table_printf(table, "%" PRIu64, stats.cpus.items[i].cpu);
		add_cpu_cells(table, profile, &stats.cpus.items[i]);
	}
	if (listed == stats.cpus.count)
		return;
	struct kp_system_stats rest = { .cpus = { stats.cpus.items + listed,
						  stats.cpus.count - listed, 0 } };
	struct kp_cpu_stats sum = kp_system_stats_total(&rest);
	kp_text_table_printf(table, "%zu others", rest.cpus.count);
	add_cpu_cells(table, profile, &sum);
}

static void write_cpus(const struct kp_profile *profile, struct kp_writer *writer)
{
	struct kp_text_column columns[KP_CPU_STATE_COUNT + 2] = { { "CPU", KP_COLUMN_LABEL } };
	struct kp_cpu_stats total = kp_system_stats_total(&profile->system);
	for (int state = 0; state < KP_CPU_STATE_COUNT; state++)
		columns[1 + state] = (struct kp_text_column){
			is_shown(&total, state) ? kp_cpu_state_names[state].title : "",
			KP_COLUMN_NUMBER
		};
	columns[1 + KP_CPU_STATE_COUNT] =
		(struct kp_text_column){ "Interrupts/s", KP_COLUMN_NUMBER };

	struct kp_text_table table = KP_TEXT_TABLE(writer, columns);
	/* A CPU number means nothing in a profile that is merged from several hosts. */
	if (!profile->parts.count || *profile->run.host)
		add_cpu_rows(&table, profile);
	kp_text_table_text(&table, "Total");
	add_cpu_cells(&table, profile, &total);
	kp_text_table_finish(&table);
	if (is_shown(&total, KP_CPU_UNSAMPLED))
		kp_writer_line(writer, KP_STYLE_PLAIN,
			       "Unsampled is time in which the CPU was busy, but gave no samples.");
}

static void write_counters(const struct kp_profile *profile, struct kp_writer *writer)
{
	static const struct kp_text_column columns[] = {
		{ "Machine", KP_COLUMN_LABEL }, { "Total", KP_COLUMN_NUMBER },
		{ "Rate/s", KP_COLUMN_NUMBER }, { "", KP_COLUMN_LABEL },
		{ "Total", KP_COLUMN_NUMBER },  { "Rate/s", KP_COLUMN_NUMBER },
	};
	struct kp_text_table table = KP_TEXT_TABLE(writer, columns);
	if (writer->width < KP_DEFAULT_WIDTH)
		table.column_count /= 2;
	for (size_t i = 0; i < KP_STAT_COUNT; i++) {
		const struct kp_counter_name *counter = &kp_counter_names[i];
		struct kp_number_text (*format)(double) =
			counter->bytes ? kp_format_bytes : kp_format_count;
		double total = (double)profile->system.counters[counter->index];
		kp_text_table_text(&table, counter->title);
		kp_text_table_number(&table, format(total));
		kp_text_table_number(&table, format(per_second(profile, total)));
	}
	kp_text_table_finish(&table);
}

static void write_counters_briefly(const struct kp_profile *profile, struct kp_writer *writer)
{
	const int64_t *counters = profile->system.counters;
	double disk =
		(double)counters[KP_STAT_BYTES_READ] + (double)counters[KP_STAT_BYTES_WRITTEN];
	kp_writer_line(
		writer, KP_STYLE_PLAIN,
		"Each second: %s context switches, %s page faults, %s of disk I/O",
		kp_format_count(per_second(profile, (double)counters[KP_STAT_CONTEXT_SWITCHES]))
			.text,
		kp_format_count(per_second(profile, (double)counters[KP_STAT_PAGE_FAULTS])).text,
		kp_format_bytes(per_second(profile, disk)).text);
}

void kp_write_system_stats(const struct kp_profile *profile, struct kp_writer *writer)
{
	if (profile->run.imported)
		return;
	fputc('\n', writer->out);
	enum kp_target_type type = profile->run.target_type;
	if (type != KP_TARGET_SYSTEM && type != KP_TARGET_UNKNOWN) {
		kp_write_cpu_summary(profile, writer);
		write_counters_briefly(profile, writer);
		return;
	}
	write_cpus(profile, writer);
	fputc('\n', writer->out);
	write_counters(profile, writer);
}

void kp_write_cpu_summary(const struct kp_profile *profile, struct kp_writer *writer)
{
	struct kp_cpu_stats total = kp_system_stats_total(&profile->system);
	char text[KP_CPU_STATE_COUNT * sizeof(struct kp_number_text)];
	char *end = text;
	*end = '\0';
	for (int state = 0; state < KP_CPU_STATE_COUNT; state++) {
		double percent = kp_cpu_state_percent(&total, state);
		bool is_usual =
			state == KP_CPU_USER || state == KP_CPU_KERNEL || state == KP_CPU_IDLE;
		if (is_usual || percent >= 1)
			end += snprintf(end, sizeof(struct kp_number_text), "%s %.1f%% %s",
					state ? "," : "", percent,
					kp_cpu_state_names[state].member);
	}
	kp_writer_line(writer, KP_STYLE_PLAIN, "Machine:%s", text);
}
