#include "session/sample/read_stats.h"

#include <ctype.h>
#include <limits.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "capture/sys/procfs.h"

enum {
	KIB = 1024
};

static int64_t labelled_number(const char *text, const char *label)
{
	const char *value = kp_labelled_value(text, label);
	return value ? strtoll(value, NULL, 10) : 0;
}

static bool read_cpu_times(struct kp_system_stats *stats, const struct kp_cpuset *cpus)
{
	/* user nice system idle iowait irq softirq steal */
	static const enum kp_cpu_state columns[] = { KP_CPU_USER,    KP_CPU_USER, KP_CPU_KERNEL,
						     KP_CPU_IDLE,    KP_CPU_IDLE, KP_CPU_IRQ,
						     KP_CPU_SOFTIRQ, KP_CPU_STEAL };
	KP_AUTO_FREE char *text = kp_read_text("/proc/stat");
	stats->counters[KP_STAT_CONTEXT_SWITCHES] = labelled_number(text, "ctxt ");
	stats->counters[KP_STAT_FORKS] = labelled_number(text, "processes ");

	bool all = kp_cpuset_count(cpus) == 0;
	for (char *rest = text, *line; (line = kp_next_line(&rest));) {
		if (!kp_starts_with(line, "cpu") || kp_starts_with(line, "cpu "))
			continue;
		struct kp_cpu_stats cpu = { .cpu = strtoul(line + strlen("cpu"), &line, 10) };
		for (size_t i = 0; i < KP_COUNT(columns); i++)
			cpu.time[columns[i]] += strtoull(line, &line, 10) * kp_proc_tick();
		if ((all || kp_cpuset_has(cpus, (uint32_t)cpu.cpu)) &&
		    !kp_vec_push(&stats->cpus, cpu))
			return false;
	}
	return true;
}

/* "eth0-TxRx-3", "virtio1-req.0" and "nvme0q2" end with the number of a queue. */
static void strip_queue_number(char *device)
{
	size_t end = strlen(device);
	while (end && isdigit((unsigned char)device[end - 1]))
		end--;
	if (end > 2 && device[end] &&
	    (strchr("-.", device[end - 1]) ||
	     (device[end - 1] == 'q' && isdigit((unsigned char)device[end - 2]))))
		device[end - 1] = '\0';
}

/* The handlers' names come last, after the controller, the trigger and two blanks. */
static void set_device_name(struct kp_interrupt_source *source, char *description)
{
	description = kp_trim(description);
	for (char *gap; (gap = strstr(description, "  "));)
		description = kp_trim(gap);
	snprintf(source->device, sizeof source->device, "%s",
		 *description ? description : source->line);
	strip_queue_number(source->device);
}

bool kp_system_stats_parse_interrupts(struct kp_system_stats *stats, char *text)
{
	char *header = kp_next_line(&text);
	KP_AUTO_VEC KP_VEC(struct kp_cpu_stats *) columns = { 0 };
	for (const char *word; header && kp_starts_with(word = kp_next_word(&header), "CPU");) {
		if (!kp_vec_push(&columns,
				 kp_stats_find_cpu(stats, strtoul(word + strlen("CPU"), NULL, 10))))
			return false;
	}
	for (char *line; (line = kp_next_line(&text));) {
		struct kp_interrupt_source source = { 0 };
		const char *tag = kp_next_word(&line);
		snprintf(source.line, sizeof source.line, "%.*s", (int)strcspn(tag, ":"), tag);
		KP_EACH(column, &columns) {
			uint64_t count = strtoull(line, &line, 10);
			if (*column) {
				(*column)->interrupts += count;
				source.count += count;
			}
		}
		set_device_name(&source, line);
		if (source.count && !kp_vec_push(&stats->sources, source))
			return false;
	}
	return true;
}

/* Partitions and stacked devices repeat a real disk's requests; they have no device link. */
static void read_disks(struct kp_system_stats *stats)
{
	enum {
		READS,
		WRITES = 4
	};
	KP_AUTO_FREE char *text = kp_read_text("/proc/diskstats");
	for (char *rest = text, *line; (line = kp_next_line(&rest));) {
		kp_next_word(&line);
		kp_next_word(&line);
		char link[PATH_MAX];
		snprintf(link, sizeof link, "/sys/block/%s/device", kp_next_word(&line));
		int64_t fields[WRITES + 1];
		for (size_t i = 0; i < KP_COUNT(fields); i++)
			fields[i] = strtoll(line, &line, 10);
		if ((fields[READS] || fields[WRITES]) && access(link, F_OK) == 0) {
			stats->counters[KP_STAT_DISK_READS] += fields[READS];
			stats->counters[KP_STAT_DISK_WRITES] += fields[WRITES];
		}
	}
}

static void read_memory(struct kp_system_stats *stats)
{
	int64_t *counters = stats->counters;
	KP_AUTO_FREE char *events = kp_read_text("/proc/vmstat");
	counters[KP_STAT_PAGE_FAULTS] = labelled_number(events, "pgfault ");
	counters[KP_STAT_MAJOR_FAULTS] = labelled_number(events, "pgmajfault ");
	counters[KP_STAT_BYTES_READ] = labelled_number(events, "pgpgin ") * KIB;
	counters[KP_STAT_BYTES_WRITTEN] = labelled_number(events, "pgpgout ") * KIB;
	counters[KP_STAT_BYTES_SWAPPED] =
		(labelled_number(events, "pswpin ") + labelled_number(events, "pswpout ")) *
		sysconf(_SC_PAGESIZE);

	KP_AUTO_FREE char *levels = kp_read_text("/proc/meminfo");
	counters[KP_STAT_MEMORY_USED] =
		(labelled_number(levels, "MemTotal:") - labelled_number(levels, "MemAvailable:")) *
		KIB;
}

bool kp_read_stats(struct kp_system_stats *stats, const struct kp_cpuset *cpus)
{
	KP_AUTO_FREE char *interrupts = kp_read_text("/proc/interrupts");
	if (!read_cpu_times(stats, cpus) || !kp_system_stats_parse_interrupts(stats, interrupts))
		return false;
	read_disks(stats);
	read_memory(stats);
	return true;
}
