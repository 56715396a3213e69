#include "profile/data/system_stats.h"

#include "base/macros.h"

void kp_system_stats_deinit(struct kp_system_stats *stats)
{
	kp_vec_deinit(&stats->cpus);
	kp_vec_deinit(&stats->sources);
}

struct kp_cpu_stats *kp_stats_find_cpu(const struct kp_system_stats *stats, uint64_t number)
{
	struct kp_cpu_stats *cpu = kp_vec_floor(&stats->cpus, cpu, number);
	return cpu && cpu->cpu == number ? cpu : NULL;
}

uint64_t kp_cpu_stats_elapsed(const struct kp_cpu_stats *cpu)
{
	uint64_t sum = 0;
	for (int state = 0; state < KP_CPU_STATE_COUNT; state++)
		sum += cpu->time[state];
	return sum;
}

/* Scales the states other than idle to fill `busy`, and gives the rest of `elapsed` to idle. */
static void scale_busy_time(struct kp_cpu_stats *cpu, uint64_t busy, uint64_t elapsed)
{
	cpu->time[KP_CPU_IDLE] = 0;
	uint64_t counted = kp_cpu_stats_elapsed(cpu);
	double scale = counted ? (double)KP_MIN(busy, elapsed) / (double)counted : 0;
	for (int state = 0; state < KP_CPU_IDLE; state++)
		cpu->time[state] = (uint64_t)((double)cpu->time[state] * scale);
	cpu->time[KP_CPU_IDLE] = kp_sub_sat(elapsed, kp_cpu_stats_elapsed(cpu));
}

static int by_device(const void *a, const void *b)
{
	return strcmp(((const struct kp_interrupt_source *)a)->device,
		      ((const struct kp_interrupt_source *)b)->device);
}

static int by_count(const void *first, const void *second)
{
	const struct kp_interrupt_source *a = first;
	const struct kp_interrupt_source *b = second;
	return KP_COMPARE(b->count, a->count) ?: by_device(a, b);
}

static uint64_t count_on_line(const struct kp_system_stats *stats, const char *line)
{
	KP_EACH(source, &stats->sources) {
		if (strcmp(source->line, line) == 0)
			return source->count;
	}
	return 0;
}

static void subtract_sources(struct kp_system_stats *stats, const struct kp_system_stats *before)
{
	struct kp_interrupt_source *kept = stats->sources.items;
	size_t count = 0;
	kp_vec_sort(&stats->sources, by_device);
	KP_EACH(source, &stats->sources) {
		source->count = kp_sub_sat(source->count, count_on_line(before, source->line));
		if (count && by_device(&kept[count - 1], source) == 0)
			kept[count - 1].count += source->count;
		else if (source->count)
			kept[count++] = *source;
	}
	stats->sources.count = count;
	kp_vec_sort(&stats->sources, by_count);
}

void kp_system_stats_subtract(struct kp_system_stats *stats, const struct kp_system_stats *before,
			      uint64_t elapsed)
{
	size_t kept = 0;
	KP_EACH(cpu, &stats->cpus) {
		const struct kp_cpu_stats *earlier = kp_stats_find_cpu(before, cpu->cpu);
		if (!earlier)
			continue;
		for (int state = 0; state < KP_CPU_STATE_COUNT; state++)
			cpu->time[state] = kp_sub_sat(cpu->time[state], earlier->time[state]);
		cpu->interrupts = kp_sub_sat(cpu->interrupts, earlier->interrupts);
		/* The kernel measures idle and stolen time exactly, but samples the rest at its
		 * tick. A CPU that keeps interrupts off gets few ticks, or none. */
		uint64_t steal = KP_MIN(cpu->time[KP_CPU_STEAL], elapsed);
		cpu->time[KP_CPU_STEAL] = 0;
		uint64_t busy = kp_sub_sat(elapsed - steal, cpu->time[KP_CPU_IDLE]);
		if (!kp_cpu_stats_busy(cpu))
			cpu->time[KP_CPU_KERNEL] = busy;
		scale_busy_time(cpu, busy, elapsed - steal);
		cpu->time[KP_CPU_STEAL] = steal;
		stats->cpus.items[kept++] = *cpu;
	}
	stats->cpus.count = kept;
	subtract_sources(stats, before);
	for (int counter = 0; counter < KP_STAT_COUNT; counter++)
		stats->counters[counter] -= before->counters[counter];
}

static void add_cpu(struct kp_cpu_stats *sum, const struct kp_cpu_stats *cpu)
{
	for (int state = 0; state < KP_CPU_STATE_COUNT; state++)
		sum->time[state] += cpu->time[state];
	sum->interrupts += cpu->interrupts;
}

static int by_number(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_cpu_stats *)a)->cpu,
			  ((const struct kp_cpu_stats *)b)->cpu);
}

bool kp_system_stats_add(struct kp_system_stats *sum, const struct kp_system_stats *part)
{
	bool ok = true;
	KP_EACH(cpu, &part->cpus)
		ok = ok && kp_vec_push(&sum->cpus, *cpu);
	KP_EACH(source, &part->sources)
		ok = ok && kp_vec_push(&sum->sources, *source);
	subtract_sources(sum, &(struct kp_system_stats){ 0 });
	for (int counter = 0; counter < KP_STAT_COUNT; counter++)
		sum->counters[counter] = (int64_t)((uint64_t)sum->counters[counter] +
						   (uint64_t)part->counters[counter]);

	size_t kept = 0;
	kp_vec_sort(&sum->cpus, by_number);
	KP_EACH(cpu, &sum->cpus) {
		struct kp_cpu_stats *last = kept ? &sum->cpus.items[kept - 1] : NULL;
		if (last && last->cpu == cpu->cpu)
			add_cpu(last, cpu);
		else
			sum->cpus.items[kept++] = *cpu;
	}
	sum->cpus.count = kept;
	return ok;
}

uint64_t kp_cpu_stats_busy(const struct kp_cpu_stats *cpu)
{
	return kp_cpu_stats_elapsed(cpu) - cpu->time[KP_CPU_IDLE] - cpu->time[KP_CPU_STEAL];
}

void kp_cpu_stats_refine(struct kp_cpu_stats *cpu, const uint64_t sampled[KP_CPU_STATE_COUNT],
			 uint64_t margin)
{
	uint64_t steal = cpu->time[KP_CPU_STEAL];
	uint64_t available = kp_cpu_stats_elapsed(cpu) - steal;
	uint64_t busy = kp_cpu_stats_busy(cpu);
	uint64_t irq = KP_MAX(cpu->time[KP_CPU_IRQ], sampled[KP_CPU_IRQ]);
	memcpy(cpu->time, sampled, sizeof cpu->time);
	cpu->time[KP_CPU_IRQ] = irq;
	cpu->time[KP_CPU_IDLE] = 0;

	uint64_t seen = kp_cpu_stats_elapsed(cpu);
	if (busy > seen + margin)
		cpu->time[KP_CPU_UNSAMPLED] = busy - seen;
	else if (seen > busy + steal + margin)
		busy = seen; /* without NO_HZ, the kernel samples idle time too */
	else if (busy > 2 * seen)
		cpu->time[KP_CPU_IRQ] += busy - seen; /* an idle CPU serves the timer */
	scale_busy_time(cpu, busy, available);
	cpu->time[KP_CPU_STEAL] = steal;
}

struct kp_cpu_stats kp_system_stats_total(const struct kp_system_stats *stats)
{
	struct kp_cpu_stats total = { 0 };
	KP_EACH(cpu, &stats->cpus)
		add_cpu(&total, cpu);
	return total;
}
