/* options.c - the table of options, and the functions that parse their values. */
#include "common/options.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/parse.h"

enum {
	MAX_PID = 1 << 22,
	MIN_BIN_MEMORY = 32 << 10,
	MIN_STACK_SIZE = 1 << 10,
};

static int set_time(struct kp_options *options, const char *value, struct kp_error *err)
{
	if (kp_parse_duration(value, &options->request.duration, err))
		return -1;
	return options->request.duration ? 0 : kp_fail(err, 0, "the duration must be above zero");
}

static int set_delay(struct kp_options *options, const char *value, struct kp_error *err)
{
	return kp_parse_duration(value, &options->request.delay, err);
}

static int set_interval(struct kp_options *options, const char *value, struct kp_error *err)
{
	if (kp_parse_duration(value, &options->interval, err))
		return -1;
	return options->interval ? 0 : kp_fail(err, 0, "the interval must be above zero");
}

static int set_clock(struct kp_options *options, const char *value, struct kp_error *err)
{
	for (options->clock = kp_clocks; options->clock->name; options->clock++) {
		if (strcasecmp(options->clock->name, value) == 0)
			return 0;
	}
	kp_error_set(err, 0, "'%s' is not a clock", value);
	kp_hint(err, "The clocks are:");
	for (const struct kp_clock *clock = kp_clocks; clock->name; clock++)
		kp_hint_append(err, clock->name);
	return -1;
}

/* Blanks separate ids too, so that the output of pidof and pgrep can be passed as it is. */
static int add_ids(kp_pids *ids, const char *kind, const char *value, struct kp_error *err)
{
	KP_AUTO_FREE char *copy = strdup(value);
	if (!copy)
		return kp_no_memory(err);
	size_t given = 0;
	for (char *rest = copy, *word; (word = strtok_r(rest, ", \t\r\n", &rest)); given++) {
		uint64_t id;
		if (kp_parse_number(word, 1, MAX_PID, &id, err)) {
			kp_error_set(err, 0, "'%s' is not a %s", word, kind);
			kp_hint(err, "To choose processes by name, use -n.");
			return -1;
		}
		if (!kp_pids_have(ids, (pid_t)id) && !kp_vec_push(ids, (pid_t)id))
			return kp_no_memory(err);
	}
	return given ? 0 : kp_fail(err, 0, "'%s' holds no %s", value, kind);
}

static int add_pids(struct kp_options *options, const char *value, struct kp_error *err)
{
	return add_ids(&options->request.target.pids, "pid", value, err);
}

static int add_tids(struct kp_options *options, const char *value, struct kp_error *err)
{
	return add_ids(&options->waits.tids, "tid", value, err);
}

static int set_min_wait(struct kp_options *options, const char *value, struct kp_error *err)
{
	return kp_parse_duration(value, &options->waits.min_length, err);
}

/* A path stands for its base name. Other slashes stay, since kernel threads' comms have them. */
static int add_name(struct kp_options *options, const char *value, struct kp_error *err)
{
	const char *name = value[0] == '/' || value[0] == '.' ? kp_base_name(value) : value;
	return kp_vec_push(&options->request.target.names, name) ? 0 : kp_no_memory(err);
}

static int set_cgroup(struct kp_options *options, const char *value, struct kp_error *err)
{
	if (kp_target_has_cgroup(&options->request.target))
		return kp_fail(err, 0, "only one cgroup or container can be given");
	options->request.target.cgroup = value;
	return 0;
}

static int set_container(struct kp_options *options, const char *value, struct kp_error *err)
{
	if (kp_target_has_cgroup(&options->request.target))
		return kp_fail(err, 0, "only one cgroup or container can be given");
	return kp_container_id_parse(value, &options->request.target.container, err);
}

static int add_cpus(struct kp_options *options, const char *value, struct kp_error *err)
{
	return kp_cpuset_parse(&options->request.sampling.cpus, value, err);
}

/* Events are parsed later, because the events of a file need not exist on this machine. */
static int add_event(struct kp_options *options, const char *value, struct kp_error *err)
{
	return kp_vec_push(&options->events, value) ? 0 : kp_no_memory(err);
}

static int set_frequency(struct kp_options *options, const char *value, struct kp_error *err)
{
	return kp_parse_number(value, 1, KP_SECOND, &options->request.sampling.rate.frequency, err);
}

static int set_period(struct kp_options *options, const char *value, struct kp_error *err)
{
	return kp_parse_number(value, 1, INT64_MAX, &options->request.sampling.rate.period, err);
}

static int set_sampler(struct kp_options *options, const char *value, struct kp_error *err)
{
	for (const struct kp_sampler_type *type = kp_samplers; type->name; type++) {
		options->request.sampler = type;
		if (strcmp(value, type->name) == 0)
			return 0;
	}
	kp_error_set(err, 0, "'%s' is not a sampler", value);
	kp_hint(err, "The samplers are:");
	for (const struct kp_sampler_type *type = kp_samplers; type->name; type++)
		kp_hint_append(err, type->name);
	return -1;
}

static int set_bin_memory(struct kp_options *options, const char *value, struct kp_error *err)
{
	uint64_t bytes;
	if (kp_parse_size(value, &bytes, err))
		return -1;
	options->request.bin_memory = bytes;
	return bytes < MIN_BIN_MEMORY ? kp_fail(err, 0, "'%s' is less than 32K", value) : 0;
}

static int set_stack_size(struct kp_options *options, const char *value, struct kp_error *err)
{
	uint64_t bytes;
	if (kp_parse_size(value, &bytes, err))
		return -1;
	if (bytes < MIN_STACK_SIZE || bytes > KP_MAX_STACK_SIZE)
		return kp_fail(err, 0, "'%s' is not between 1K and 63K", value);
	options->request.sampling.stacks = true;
	options->request.sampling.stack_size = (uint32_t)(bytes - bytes % sizeof bytes);
	return 0;
}

static int add_keys(struct kp_options *options, const char *value, struct kp_error *err)
{
	if (kp_grouping_add(&options->report.grouping, value, err) == 0) {
		const struct kp_grouping *grouping = &options->report.grouping;
		struct kp_view_options *view = &options->report.view;
		view->by_line = kp_grouping_has(grouping, &kp_line_field);
		view->by_syscall = kp_grouping_has(grouping, &kp_syscall_field);
		view->by_command = kp_grouping_has(grouping, &kp_command_field);
		options->request.reads_commands = view->by_command;
		return 0;
	}
	kp_hint(err, "The keys are:");
	for (const struct kp_key *key = kp_keys; key->name; key++)
		kp_hint_append(err, key->name);
	return -1;
}

static int add_zoom(struct kp_options *options, const char *value, struct kp_error *err)
{
	if (!kp_vec_push(&options->report.view.zooms, (struct kp_zoom){ 0 }))
		return kp_no_memory(err);
	return kp_zoom_init(kp_vec_last(&options->report.view.zooms), value, err);
}

static int set_bucket_size(struct kp_options *options, const char *value, struct kp_error *err)
{
	uint64_t *size = &options->report.view.bucket_size;
	if (kp_parse_size(value, size, err))
		return -1;
	return __builtin_popcountll(*size) == 1
		       ? 0
		       : kp_fail(err, 0, "'%s' is not a power of two", value);
}

static int set_top(struct kp_options *options, const char *value, struct kp_error *err)
{
	return kp_parse_number(value, 1, UINT32_MAX, &options->report.view.top, err);
}

static int set_min_hits(struct kp_options *options, const char *value, struct kp_error *err)
{
	return kp_parse_number(value, 0, UINT32_MAX, &options->report.view.min_hits, err);
}

static int add_debug_file(struct kp_options *options, const char *value, struct kp_error *err)
{
	return kp_vec_push(&options->request.debug_paths.files, value) ? 0 : kp_no_memory(err);
}

static int add_debug_directory(struct kp_options *options, const char *value, struct kp_error *err)
{
	return kp_vec_push(&options->request.debug_paths.directories, value) ? 0
									     : kp_no_memory(err);
}

static int set_format(struct kp_options *options, const char *value, struct kp_error *err)
{
	options->report.format = kp_format_find(value);
	if (options->report.format)
		return 0;
	kp_error_set(err, 0, "'%s' is not a format", value);
	kp_hint_formats(err, "The formats are:", KP_FORMAT_ROWS | KP_FORMAT_VIEW);
	return -1;
}

static int set_fail_above(struct kp_options *options, const char *value, struct kp_error *err)
{
	options->has_fail_above = true;
	return kp_parse_percent(value, &options->fail_above, err);
}

#define STORE(member) .offset = offsetof(struct kp_options, member)

/* clang-format off */
const struct kp_option kp_option_table[] = {
	{ "system", 'a', KP_GROUP_SCOPE, STORE(whole_system),
	  .help = "the whole system, even if there is a COMMAND" },
	{ "pid", 'p', KP_GROUP_TARGET | KP_GROUP_FILTER, "PID,...", .set = add_pids,
	  .help = "these processes, and those that they start",
	  .help_for_files = "these processes" },
	{ "children", 0, KP_GROUP_TARGET, STORE(request.target.children),
	  .help = "with -p, also descendants that are already running" },
	{ "name", 'n', KP_GROUP_TARGET | KP_GROUP_FILTER, "NAME", .set = add_name,
	  .help = "processes of this name, now or later; a glob",
	  .help_for_files = "processes of this name; a glob" },
	{ "cgroup", 0, KP_GROUP_TARGET | KP_GROUP_FILTER, "PATH", .set = set_cgroup,
	  .help = "this cgroup, and those below it" },
	{ "container", 0, KP_GROUP_TARGET | KP_GROUP_FILTER, "ID", .set = set_container,
	  .help = "this container; the start of its id is enough" },
	{ "cpu", 'C', KP_GROUP_SCOPE | KP_GROUP_FILTER, "CPUS", .set = add_cpus,
	  .help = "only these CPUs, such as 0-3,8" },
	{ "kernel", 'k', KP_GROUP_SCOPE | KP_GROUP_FILTER, STORE(kernel_only),
	  .help = "kernel mode only" },
	{ "user", 'u', KP_GROUP_SCOPE | KP_GROUP_FILTER, STORE(user_only),
	  .help = "user mode only" },

	{ "time", 't', KP_GROUP_TIME, "D", .set = set_time,
	  .help = "stop after D: 30, 2.5, 500ms, 2m" },
	{ "delay", 0, KP_GROUP_TIME, "D", .set = set_delay,
	  .help = "wait for D before starting" },
	{ "interval", 'I', KP_GROUP_INTERVAL, "D", .set = set_interval,
	  .help = "give results every D, as they come" },
	{ "event", 'e', KP_GROUP_MEASURE | KP_GROUP_FILTER, "EVENT", .set = add_event,
	  .help = "what to measure; repeatable; default " KP_DEFAULT_EVENT,
	  .help_for_files = "only this event; repeatable; a glob" },
	{ "frequency", 'F', KP_GROUP_SAMPLING, "HZ", .set = set_frequency,
	  .help = "hits a second on each busy CPU; default 997" },
	{ "period", 'c', KP_GROUP_SAMPLING, "N", .set = set_period,
	  .help = "one hit every N events; for a clock, nanoseconds" },
	{ "stacks", 'g', KP_GROUP_SAMPLING, STORE(request.sampling.stacks),
	  .help = "take call stacks; frame pointers are not needed" },
	{ "stack-size", 0, KP_GROUP_SAMPLING | KP_GROUP_WAITS, "SIZE", .set = set_stack_size,
	  .help = "how much of each stack to copy; default 32K" },
	{ "sampler", 0, KP_GROUP_SAMPLING, "SAMPLER", .set = set_sampler,
	  .help = "perf or ptrace; default: the best that works" },
	{ "bin-memory", 0, KP_GROUP_BINS | KP_GROUP_WAITS, "SIZE", .set = set_bin_memory,
	  .help = "the cap on memory for counting hits; default 64M" },

	{ "clock", 0, KP_GROUP_INTERVAL, "CLOCK", .set = set_clock,
	  .help = "absolute times: realtime, monotonic or boottime" },
	{ "per-cpu", 0, KP_GROUP_SERIES, STORE(per_cpu),
	  .help = "a row for each CPU" },

	{ "tid", 0, KP_GROUP_WAITS, "TID,...", .set = add_tids,
	  .help = "only these threads" },
	{ "min-wait", 0, KP_GROUP_WAITS, "D", .set = set_min_wait,
	  .help = "only the waits that last D or more" },

	{ "by", 0, KP_GROUP_REPORT, "KEY,...", .set = add_keys,
	  .help = "one table, grouped by these keys" },
	{ "zoom", 'z', KP_GROUP_REPORT, "MODULE[:FUNC]", .set = add_zoom,
	  .help = "a module or driver in detail; repeatable; globs" },
	{ "annotate", 0, KP_GROUP_CODE, STORE(report.view.annotate),
	  .help = "the instructions of the zoomed functions" },
	{ "inline", 0, KP_GROUP_REPORT, STORE(report.view.inlined),
	  .help = "show inlined functions, in tables and stacks" },
	{ "bucket-size", 'b', KP_GROUP_REPORT, "BYTES", .set = set_bucket_size,
	  .help = "a power of two; default 16" },
	{ "top", 0, KP_GROUP_REPORT | KP_GROUP_WAITS, "N", .set = set_top,
	  .help = "keep N rows of each table" },
	{ "min-hits", 0, KP_GROUP_REPORT, "N", .set = set_min_hits,
	  .help = "keep the rows that have N hits or more" },
	{ "idle", 0, KP_GROUP_REPORT, STORE(report.view.idle),
	  .help = "count idle time as a row, and in percentages" },
	{ "fail-above", 0, KP_GROUP_DIFF, "POINTS", .set = set_fail_above,
	  .help = "exit 3 if a row grew, beyond noise, by more" },

	{ "debug-file", 0, KP_GROUP_SYMBOLS, "FILE", .set = add_debug_file,
	  .help = "a debug file, or an unstripped copy; repeatable" },
	{ "debug-dir", 0, KP_GROUP_SYMBOLS, "DIR", .set = add_debug_directory,
	  .help = "a directory of those; repeatable" },
	{ "sysroot", 0, KP_GROUP_SYMBOLS, "DIR", STORE(request.debug_paths.sysroot),
	  .help = "the root of another system to find them in" },

	{ "all", 0, KP_GROUP_EVENTS, STORE(all_events),
	  .help = "also those that cannot be sampled here" },

	{ "format", 'f', KP_GROUP_OUTPUT, "FORMAT", .set = set_format,
	  .help = "default text" },
	{ "output", 'o', KP_GROUP_OUTPUT, "FILE", STORE(output),
	  .help = "write there instead of to stdout" },
	{ "save", 'w', KP_GROUP_SAVE, "FILE", STORE(save),
	  .help = "also save the profile, for kprof report" },
	{ "quiet", 'q', KP_GROUP_OUTPUT, STORE(quiet),
	  .help = "no progress, and no notes on stderr" },
	{ "help", 'h', KP_GROUP_OUTPUT | KP_GROUP_ABOUT, STORE(help),
	  .help = "print this help" },
	{ "version", 'V', KP_GROUP_OUTPUT | KP_GROUP_ABOUT, STORE(version),
	  .help = "print the version" },
	{ 0 },
};
/* clang-format on */
