#include "report/text/system_stats.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/macros.h"
#include "report/output/text_table.h"

enum {
	MOST_CPUS_LISTED = 16,
	BUSIEST_CPUS_LISTED = 8, /* on a machine with more than that */
};

static const struct {
	const char *title, *member;
} states[KP_CPU_STATE_COUNT] = {
	[KP_CPU_USER] = { "User", "user" },          [KP_CPU_KERNEL] = { "Kernel", "kernel" },
	[KP_CPU_SOFTIRQ] = { "Softirq", "softirq" }, [KP_CPU_IRQ] = { "Irq", "irq" },
	[KP_CPU_STEAL] = { "Steal", "steal" },       [KP_CPU_IDLE] = { "Idle", "idle" },
};

/* In the order of the text: two to a row. */
static const struct counter {
	enum kp_counter index;
	bool bytes;
	const char *title, *member;
} counters[KP_COUNTER_COUNT] = {
	{ KP_COUNTER_CONTEXT_SWITCHES, false, "Context switches", "context_switches" },
	{ KP_COUNTER_DISK_READS, false, "Disk reads", "disk_reads" },
	{ KP_COUNTER_FORKS, false, "New tasks", "forks" },
	{ KP_COUNTER_DISK_WRITES, false, "Disk writes", "disk_writes" },
	{ KP_COUNTER_PAGE_FAULTS, false, "Page faults", "page_faults" },
	{ KP_COUNTER_BYTES_READ, true, "Bytes read", "bytes_read" },
	{ KP_COUNTER_MAJOR_FAULTS, false, "Major faults", "major_faults" },
	{ KP_COUNTER_BYTES_WRITTEN, true, "Bytes written", "bytes_written" },
	{ KP_COUNTER_MEMORY_USED, true, "Memory change", "memory_change_bytes" },
	{ KP_COUNTER_BYTES_SWAPPED, true, "Bytes swapped", "bytes_swapped" },
};

static double per_second(const struct kp_profile *profile, double amount)
{
	return profile->run.duration ? amount / kp_seconds(profile->run.duration) : 0;
}

static double state_percent(const struct kp_cpu_load *cpu, int state)
{
	return kp_percent(cpu->time[state], kp_cpu_load_elapsed(cpu));
}

static void add_cpu_figures(struct kp_grid *grid, const struct kp_profile *profile,
			    const struct kp_cpu_load *cpu)
{
	for (int state = 0; state < KP_CPU_STATE_COUNT; state++)
		kp_grid_figure(grid, kp_figure_percent(state_percent(cpu, state)));
	kp_grid_figure(grid, kp_figure_count(per_second(profile, (double)cpu->interrupts)));
}

static int by_idleness(const void *first, const void *second)
{
	const struct kp_cpu_load *a = first;
	const struct kp_cpu_load *b = second;
	return KP_COMPARE(a->time[KP_CPU_IDLE], b->time[KP_CPU_IDLE]) ?: KP_COMPARE(a->cpu, b->cpu);
}

static void add_cpu_rows(struct kp_grid *grid, const struct kp_profile *profile)
{
	KP_AUTO(kp_load_deinit) struct kp_load load = { 0 };
	KP_EACH(cpu, &profile->load.cpus)
		grid->page->failed |= !kp_vec_push(&load.cpus, *cpu);
	size_t listed = load.cpus.count;
	if (listed > MOST_CPUS_LISTED) {
		kp_vec_sort(&load.cpus, by_idleness);
		listed = BUSIEST_CPUS_LISTED;
	}
	for (size_t i = 0; i < listed; i++) {
		kp_grid_text(grid, "%" PRIu64, load.cpus.items[i].cpu);
		add_cpu_figures(grid, profile, &load.cpus.items[i]);
	}
	if (listed == load.cpus.count)
		return;
	struct kp_load rest = { .cpus = { load.cpus.items + listed, load.cpus.count - listed, 0 } };
	struct kp_cpu_load sum = kp_load_total(&rest);
	kp_grid_text(grid, "%zu others", rest.cpus.count);
	add_cpu_figures(grid, profile, &sum);
}

static void write_cpus(const struct kp_profile *profile, struct kp_page *page)
{
	struct kp_grid_column columns[KP_CPU_STATE_COUNT + 2] = { { "CPU", KP_GRID_LABEL, false } };
	for (int state = 0; state < KP_CPU_STATE_COUNT; state++)
		columns[1 + state].title = states[state].title;
	columns[1 + KP_CPU_STATE_COUNT].title = "Interrupts/s";

	struct kp_grid grid;
	kp_grid_init(&grid, page, columns, KP_COUNT(columns));
	/* One CPU's number on several hosts makes no row. */
	if (!profile->parts.count || *profile->run.host)
		add_cpu_rows(&grid, profile);
	struct kp_cpu_load total = kp_load_total(&profile->load);
	kp_grid_text(&grid, "Total");
	add_cpu_figures(&grid, profile, &total);
	kp_grid_finish(&grid);
}

static void write_counters(const struct kp_profile *profile, struct kp_page *page)
{
	static const struct kp_grid_column columns[] = {
		{ "Machine", KP_GRID_LABEL, false }, { "Total", KP_GRID_FIGURE, false },
		{ "Rate/s", KP_GRID_FIGURE, false }, { "", KP_GRID_LABEL, false },
		{ "Total", KP_GRID_FIGURE, false },  { "Rate/s", KP_GRID_FIGURE, false },
	};
	struct kp_grid grid;
	kp_grid_init(&grid, page, columns, page->width < KP_DEFAULT_WIDTH ? 3 : KP_COUNT(columns));
	for (const struct counter *counter = counters; counter < counters + KP_COUNTER_COUNT;
	     counter++) {
		struct kp_figure (*figure)(double) =
			counter->bytes ? kp_figure_bytes : kp_figure_count;
		double total = (double)profile->load.counters[counter->index];
		kp_grid_text(&grid, "%s", counter->title);
		kp_grid_figure(&grid, figure(total));
		kp_grid_figure(&grid, figure(per_second(profile, total)));
	}
	kp_grid_finish(&grid);
}

void kp_write_machine(const struct kp_profile *profile, struct kp_page *page)
{
	if (profile->run.imported)
		return;
	fputc('\n', page->out);
	write_cpus(profile, page);
	fputc('\n', page->out);
	write_counters(profile, page);
}

void kp_write_load_line(const struct kp_profile *profile, struct kp_page *page)
{
	struct kp_cpu_load total = kp_load_total(&profile->load);
	char text[KP_CPU_STATE_COUNT * sizeof(struct kp_figure)];
	char *end = text;
	for (int state = 0; state < KP_CPU_STATE_COUNT; state++)
		end += snprintf(end, sizeof(struct kp_figure), "%s %.1f %s", state ? "," : "",
				state_percent(&total, state), states[state].member);
	kp_page_write(page, (struct kp_layout){ KP_TONE_PLAIN, 0, 2 }, "CPU %%:%s", text);
}

static struct json_object *summarise_cpu(const struct kp_cpu_load *cpu, bool numbered)
{
	struct kp_json json = kp_json_object();
	if (numbered)
		kp_json_add(&json, "cpu", json_object_new_uint64(cpu->cpu));
	for (int state = 0; state < KP_CPU_STATE_COUNT; state++)
		kp_json_add(&json, states[state].member,
			    kp_json_decimal(state_percent(cpu, state)));
	kp_json_add(&json, "interrupts", json_object_new_uint64(cpu->interrupts));
	return json.value;
}

static struct json_object *summarise_sources(const struct kp_load *load)
{
	struct kp_json sources = kp_json_array();
	KP_EACH(source, &load->sources) {
		struct kp_json json = kp_json_object();
		kp_json_add(&json, "device", kp_json_text(source->device));
		kp_json_add(&json, "interrupts", json_object_new_uint64(source->count));
		kp_json_add(&sources, NULL, json.value);
	}
	return sources.value;
}

void kp_summarise_machine(const struct kp_profile *profile, struct kp_json *summary)
{
	if (profile->run.imported)
		return;
	struct kp_json cpus = kp_json_array();
	KP_EACH(cpu, &profile->load.cpus)
		kp_json_add(&cpus, NULL, summarise_cpu(cpu, true));
	kp_json_add(summary, "cpus", cpus.value);
	struct kp_cpu_load total = kp_load_total(&profile->load);
	kp_json_add(summary, "cpu_total", summarise_cpu(&total, false));
	kp_json_add(summary, "interrupt_sources", summarise_sources(&profile->load));

	for (const struct counter *counter = counters; counter < counters + KP_COUNTER_COUNT;
	     counter++)
		kp_json_add(summary, counter->member,
			    json_object_new_int64(profile->load.counters[counter->index]));
}
