#include "profile/pprof/schema.h"

/* These numbers are part of the format. */
_Static_assert(KP_CONTEXT_IDLE == 5 && KP_MODULE_MARKER == 6 && KP_EVENT_ALLOC == 4 &&
		       KP_TARGET_THREADS == 6 && KP_CLUE_COLD_PART_OF == 9 && KP_DETAIL_NONE == 6 &&
		       KP_TRUNCATED_SKID == 9,
	       "a new value goes last");

/* Each table first defines TYPES as its protobuf message and the struct that the message holds. */
#define DESCRIBE(message, object, kind, field, member, bound)             \
	{                                                                 \
		kind, offsetof(message, field), offsetof(object, member), \
			sizeof(((object *)0)->member), bound              \
	}
#define EXPAND(...) DESCRIBE(__VA_ARGS__)
#define MEMBER(kind, field, member, bound) EXPAND(TYPES, kind, field, member, bound)
#define BELOW(field, member, bound) MEMBER(KP_MEMBER_NUMBER, field, member, bound)
#define NUMBER(field, member) BELOW(field, member, 0)
#define FLAG(field, member) BELOW(field, member, 2)
#define TEXT(field, member) MEMBER(KP_MEMBER_TEXT, field, member, 0)
#define OPTIONAL_TEXT(field, member) MEMBER(KP_MEMBER_OPTIONAL_TEXT, field, member, 0)
#define REFERENCE(kind, field, member, count) \
	MEMBER(KP_MEMBER_##kind, field, member, offsetof(struct kp_profile, count))

#define TYPES Kprof__Run, struct kp_run
static const struct kp_member run_members[] = {
	TEXT(host, host),
	TEXT(kernel, kernel),
	TEXT(machine, machine),
	TEXT(command_line, command_line),
	TEXT(target, target),
	NUMBER(cpu_count, cpu_count),
	NUMBER(started, started),
	NUMBER(duration, duration),
	FLAG(imported, imported),
	BELOW(target_type, target_type, KP_TARGET_TYPE_COUNT),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Event, struct kp_profile_event
const struct kp_member kp_event_members[] = {
	TEXT(name, name),
	NUMBER(frequency, rate.frequency),
	NUMBER(period, rate.period),
	NUMBER(lost, lost),
	NUMBER(throttles, throttles),
	NUMBER(throttled, throttled),
	FLAG(no_user_mode, scope.no_user_mode),
	FLAG(no_kernel_mode, scope.no_kernel_mode),
	NUMBER(first_cpu, scope.first_cpu),
	NUMBER(cpu_count, scope.cpu_count),
	NUMBER(runs, scope.runs),
	MEMBER(KP_MEMBER_SHARE, waiting, multiplexed, 0),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Coverage, struct kp_profile
static const struct kp_member coverage_members[] = {
	FLAG(has_stacks, has_stacks),
	FLAG(has_driver_frames, has_driver_frames),
	FLAG(kernel_mode_denied, coverage.kernel_mode_denied),
	FLAG(per_task, coverage.per_task),
	FLAG(others_denied, coverage.others_denied),
	OPTIONAL_TEXT(remedy, coverage.remedy),
	NUMBER(unsampled, coverage.unsampled),
	NUMBER(sampled, coverage.sampled),
	NUMBER(recovered, coverage.recovered),
	NUMBER(denied_pid, coverage.denied_pid),
	NUMBER(children, coverage.children),
	NUMBER(stack_size, coverage.stack_size),
	FLAG(out_of_descriptors, coverage.out_of_descriptors),
	FLAG(filtered, coverage.filtered),
	FLAG(one_mode, coverage.one_mode),
	FLAG(narrowed, coverage.narrowed),
	FLAG(left_by_rename, coverage.left_by_rename),
	FLAG(name_not_found, coverage.name_not_found),
	FLAG(has_cycles, coverage.has_cycles),
	FLAG(traced, coverage.traced),
	OPTIONAL_TEXT(sampler, coverage.sampler),
	NUMBER(lost_of_others, coverage.lost_of_others),
	FLAG(kept_up, coverage.kept_up),
	NUMBER(resumed_cpus, coverage.resumed_cpus),
	BELOW(least_detail, coverage.least_detail, KP_DETAIL_NONE + 1),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Probing, struct kp_probe_stats
static const struct kp_member probing_members[] = {
	NUMBER(late_processes, late_processes),
	NUMBER(late_threads, late_threads),
	NUMBER(calls, calls),
	NUMBER(toll, overhead),
	NUMBER(held, stopped),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__CpuLoad, struct kp_cpu_stats
static const struct kp_member cpu_members[] = {
	NUMBER(cpu, cpu),
	NUMBER(user, time[KP_CPU_USER]),
	NUMBER(kernel, time[KP_CPU_KERNEL]),
	NUMBER(softirq, time[KP_CPU_SOFTIRQ]),
	NUMBER(irq, time[KP_CPU_IRQ]),
	NUMBER(steal, time[KP_CPU_STEAL]),
	NUMBER(unsampled, time[KP_CPU_UNSAMPLED]),
	NUMBER(idle, time[KP_CPU_IDLE]),
	NUMBER(interrupts, interrupts),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__InterruptSource, struct kp_interrupt_source
static const struct kp_member source_members[] = {
	MEMBER(KP_MEMBER_CHARACTERS, line, line, 0),
	MEMBER(KP_MEMBER_CHARACTERS, device, device, 0),
	NUMBER(count, count),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Counters, struct kp_system_stats
static const struct kp_member counter_members[] = {
	NUMBER(context_switches, counters[KP_STAT_CONTEXT_SWITCHES]),
	NUMBER(forks, counters[KP_STAT_FORKS]),
	NUMBER(page_faults, counters[KP_STAT_PAGE_FAULTS]),
	NUMBER(major_faults, counters[KP_STAT_MAJOR_FAULTS]),
	NUMBER(disk_reads, counters[KP_STAT_DISK_READS]),
	NUMBER(disk_writes, counters[KP_STAT_DISK_WRITES]),
	NUMBER(bytes_read, counters[KP_STAT_BYTES_READ]),
	NUMBER(bytes_written, counters[KP_STAT_BYTES_WRITTEN]),
	NUMBER(bytes_swapped, counters[KP_STAT_BYTES_SWAPPED]),
	NUMBER(memory_change, counters[KP_STAT_MEMORY_USED]),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Driver, struct kp_driver
static const struct kp_member driver_members[] = {
	TEXT(name, name),
	FLAG(guessed, guessed),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Task, struct kp_task
static const struct kp_member task_members[] = {
	NUMBER(id, id),
	MEMBER(KP_MEMBER_OWNED_TEXT, name, name, 0),
	MEMBER(KP_MEMBER_OPTIONAL_OWNED_TEXT, command, command, 0),
	MEMBER(KP_MEMBER_OPTIONAL_OWNED_TEXT, main_name, main_name, 0),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Cgroup, struct kp_cgroup
static const struct kp_member cgroup_members[] = {
	TEXT(path, path),
	OPTIONAL_TEXT(container, container),
	OPTIONAL_TEXT(container_host, container_host),
	OPTIONAL_TEXT(limited_cgroup, throttling.cgroup),
	NUMBER(quota, throttling.quota),
	NUMBER(period, throttling.period),
	NUMBER(periods, throttling.periods),
	NUMBER(throttled_periods, throttling.throttled_periods),
	NUMBER(throttled, throttling.time),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__SourceLine, struct kp_line
static const struct kp_member line_members[] = {
	TEXT(file, file),
	NUMBER(number, number),
	OPTIONAL_TEXT(inlined, inlined),
	REFERENCE(ID, caller, caller, lines.count),
	OPTIONAL_TEXT(no_inlining, no_inlining.cause),
	OPTIONAL_TEXT(no_inlining_remedy, no_inlining.remedy),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Mapping, struct kp_module
const struct kp_member kp_module_members[] = {
	BELOW(kind, kind, KP_MODULE_MARKER + 1),
	TEXT(name, name),
	TEXT(path, path),
	OPTIONAL_TEXT(problem, problem),
	OPTIONAL_TEXT(remedy, remedy),
	OPTIONAL_TEXT(package, package),
	FLAG(stripped, stripped),
	FLAG(file_offsets, file_offsets),
	NUMBER(mapped_offset, mapped_offset),
	NUMBER(mapped_size, mapped_size),
	NUMBER(text_start, text_start),
	BELOW(debug_info, debug_info, KP_DEBUG_INFO_PRESENT + 1),
	OPTIONAL_TEXT(no_lines, no_lines.cause),
	OPTIONAL_TEXT(no_lines_remedy, no_lines.remedy),
	NUMBER(layout_sum, fingerprint.layout),
	NUMBER(code_sum, fingerprint.code),
	NUMBER(exports_sum, fingerprint.exports),
	NUMBER(starts_sum, fingerprint.starts),
	NUMBER(names_sum, fingerprint.names),
	NUMBER(link_sum, fingerprint.link),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Function, struct kp_function
const struct kp_member kp_function_members[] = {
	TEXT(name, name),
	NUMBER(start, start),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Location, struct kp_site
const struct kp_member kp_site_members[] = {
	NUMBER(address, address),
	REFERENCE(OPTIONAL_INDEX, mapping_id, module, catalog.modules.count),
	REFERENCE(OPTIONAL_INDEX, function, function, functions.count),
	REFERENCE(ID, source_line, line, lines.count),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Clue, struct kp_clue
static const struct kp_member clue_members[] = {
	REFERENCE(INDEX, function, function, functions.count),
	BELOW(kind, kind, KP_CLUE_KIND_COUNT),
	TEXT(text, text),
	NUMBER(number, number),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Excerpt, struct kp_excerpt
const struct kp_member kp_excerpt_members[] = {
	REFERENCE(INDEX, function, function, functions.count),
	NUMBER(machine, machine),
	NUMBER(start, start),
	{ 0 },
};
#undef TYPES

#define TYPES Kprof__Sample, struct kp_bin_key
const struct kp_member kp_key_members[] = {
	REFERENCE(INDEX, event, event, event_count),
	BELOW(context, context, KP_CONTEXT_COUNT),
	NUMBER(cpu, cpu),
	REFERENCE(OPTIONAL_INDEX, process, process, catalog.processes.count),
	REFERENCE(OPTIONAL_INDEX, thread, thread, catalog.threads.count),
	REFERENCE(OPTIONAL_INDEX, cgroup, cgroup, catalog.cgroups.count),
	REFERENCE(OPTIONAL_INDEX, driver, driver, catalog.drivers.count),
	NUMBER(part, run),
	NUMBER(driver_innermost, driver_frames.innermost),
	NUMBER(driver_outermost, driver_frames.outermost),
	FLAG(irqs_off, irqs_off),
	{ 0 },
};
#undef TYPES

static const struct kp_member text_members[] = {
	{ KP_MEMBER_TEXT, offsetof(Kprof__Text, text), 0, sizeof(const char *), 0 },
	{ 0 },
};

#define ONE(member) .offset = offsetof(struct kp_profile, member)
#define LIST(list) ONE(list), .item_size = sizeof(*((struct kp_profile *)0)->list.items)

const struct kp_part kp_plain_parts[] = {
	{ "run", run_members, ONE(run) },
	{ "part", run_members, LIST(parts) },
	{ "coverage", coverage_members, .offset = 0 },
	{ "probing", probing_members, ONE(probe_stats) },
	{ "cpu", cpu_members, LIST(system.cpus) },
	{ "interrupt_source", source_members, LIST(system.sources) },
	{ "counters", counter_members, ONE(system) },
	{ "driver", driver_members, LIST(catalog.drivers) },
	{ "process", task_members, LIST(catalog.processes) },
	{ "thread", task_members, LIST(catalog.threads) },
	{ "cgroup", cgroup_members, LIST(catalog.cgroups) },
	{ "warning", text_members, LIST(warnings) },
	{ "source_line", line_members, LIST(lines) },
	{ "clue", clue_members, LIST(clues), .after_sites = true },
	{ 0 },
};

const ProtobufCFieldDescriptor *kp_top_field(const char *name)
{
	return protobuf_c_message_descriptor_get_field_by_name(&kprof__profile__descriptor, name);
}
