#include "report/query/keys.h"

#include "base/containers/hash.h"
#include "base/text.h"
#include "capture/sys/record.h"
#include "report/query/clue_text.h"
#include "report/query/syscalls.h"

static struct kp_cell module_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(kp_view_module_name(view, bin));
}

static struct kp_cell path_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_module *module = kp_bin_module(view->profile, bin);
	return kp_text_cell(module && module->kind == KP_MODULE_FILE ? module->path : NULL);
}

static struct kp_cell function_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_name_cell(kp_view_function_name(view, bin), kp_view_aliases(view, bin));
}

/* An inlined function has no single range. */
static const struct kp_function *bounded_function(const struct kp_view *view,
						  const struct kp_bin *bin)
{
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	return function && function->named_by != KP_NAME_INLINED ? function : NULL;
}

static struct kp_cell start_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_function *function = bounded_function(view, bin);
	return function ? kp_number_cell(KP_CELL_ADDRESS, function->start) : kp_empty_cell();
}

static struct kp_cell end_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_function *function = bounded_function(view, bin);
	return function ? kp_number_cell(KP_CELL_ADDRESS, function->end) : kp_empty_cell();
}

static struct kp_cell origin_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	if (kp_bin_is_marker(view->profile, bin) ||
	    kp_bin_site(view->profile, bin)->address == KP_ANY_ADDRESS)
		return kp_empty_cell();
	return kp_text_cell(function ? kp_function_origin(function)->word : "gap");
}

static struct kp_cell aliases_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_aliases *aliases = kp_view_aliases(view, bin);
	uint32_t count = aliases ? aliases->count : 0;
	return kp_text_cell(kp_alias_text(view->profile, aliases, count, KP_MAX_NAME_LENGTH));
}

static struct kp_cell clue_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(kp_bin_clue_text(view->profile, bin));
}

static uint64_t bucket_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	uint64_t bucket;
	return kp_view_bucket(view, bin, &bucket) ? bucket : KP_NO_ADDRESS;
}

static struct kp_cell bucket_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	uint64_t bucket = bucket_identity(view, bin);
	return bucket == KP_NO_ADDRESS ? kp_empty_cell() : kp_number_cell(KP_CELL_ADDRESS, bucket);
}

struct kp_cell kp_file_cell(const struct kp_line *line)
{
	return kp_text_cell(line ? line->file : NULL);
}

struct kp_cell kp_line_cell(const struct kp_line *line)
{
	return line && line->number ? kp_number_cell(KP_CELL_ID, line->number) : kp_empty_cell();
}

static const struct kp_line *line_of(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_lines_at(&view->profile->lines, kp_bin_site(view->profile, bin)->line);
}

static struct kp_cell file_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_file_cell(line_of(view, bin));
}

static uint64_t file_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_line *line = line_of(view, bin);
	return line && *line->file ? (uintptr_t)line->file : 0;
}

static struct kp_cell line_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_line_cell(line_of(view, bin));
}

static uint64_t line_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	return line_cell(view, bin).number;
}

struct kp_cell kp_task_id_cell(const kp_task_list *list, uint32_t index)
{
	if (index == KP_NONE || list->items[index].id == KP_DYING_TASK)
		return kp_empty_cell();
	return kp_number_cell(KP_CELL_ID, list->items[index].id);
}

static uint64_t pid_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_task_id_cell(&view->profile->catalog.processes, bin->key.process).number;
}

static struct kp_cell pid_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_task_id_cell(&view->profile->catalog.processes, bin->key.process);
}

static uint64_t process_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	(void)view;
	return bin->key.process;
}

static struct kp_cell process_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(kp_view_comm(view, bin));
}

static uint64_t comm_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	uint64_t hash = 0;
	for (const char *at = kp_view_comm_family(view, bin); *at; at++)
		hash = kp_hash_mix(hash, (unsigned char)*at);
	return hash;
}

/* One for each process, under whatever name. */
static uint64_t command_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	const kp_task_list *processes = &view->profile->catalog.processes;
	if (bin->key.process == KP_NONE || !processes->items[bin->key.process].main_name)
		return bin->key.process;
	return kp_hash_mix(comm_identity(view, bin), pid_identity(view, bin)) | UINT64_C(1) << 63;
}

static struct kp_cell comm_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(kp_view_comm_family(view, bin));
}

/* As ps does, this puts the comm in brackets if there is no command line. */
static struct kp_cell command_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_catalog *catalog = &view->profile->catalog;
	const char *comm = kp_view_main_comm(view, bin);
	if (bin->key.process != KP_NONE && catalog->processes.items[bin->key.process].command)
		return kp_text_cell(catalog->processes.items[bin->key.process].command);
	return kp_text_cell(*comm == '[' ? comm : kp_internf(catalog->strings, "[%s]", comm));
}

static struct kp_cell tid_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_task_id_cell(&view->profile->catalog.threads, bin->key.thread);
}

static uint64_t thread_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	(void)view;
	return bin->key.thread;
}

static struct kp_cell thread_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(kp_view_task_name(&view->profile->catalog.threads, bin->key.thread));
}

static uint64_t cpu_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	(void)view;
	return bin->key.cpu;
}

static struct kp_cell cpu_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	(void)view;
	return bin->key.cpu == KP_ANY_CPU ? kp_empty_cell()
					  : kp_number_cell(KP_CELL_ID, bin->key.cpu);
}

static struct kp_cell event_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(view->profile->events[bin->key.event].name);
}

static uint64_t cgroup_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_cgroup *cgroup = kp_bin_cgroup(view->profile, bin);
	return cgroup ? (uintptr_t)cgroup->path : bin->key.context == KP_CONTEXT_IDLE;
}

static struct kp_cell cgroup_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	if (bin->key.cgroup != KP_NONE)
		return kp_text_cell(view->profile->catalog.cgroups.items[bin->key.cgroup].path);
	if (bin->key.process == KP_NONE || bin->key.context == KP_CONTEXT_IDLE)
		return process_cell(view, bin);
	return kp_text_cell(KP_UNKNOWN);
}

static uint64_t container_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_cgroup *cgroup = kp_bin_cgroup(view->profile, bin);
	return cgroup ? (uintptr_t)cgroup->container : bin->key.context == KP_CONTEXT_IDLE;
}

static struct kp_cell container_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return bin->key.context == KP_CONTEXT_IDLE
		       ? process_cell(view, bin)
		       : kp_text_cell(kp_view_container(view, kp_bin_cgroup(view->profile, bin)));
}

static struct kp_cell container_host_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(kp_view_container_host(view, kp_bin_cgroup(view->profile, bin)));
}

static uint64_t syscall_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	return (uintptr_t)kp_bin_syscall(view->profile, bin);
}

static struct kp_cell syscall_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(kp_bin_syscall(view->profile, bin));
}

static uint64_t host_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	return (uintptr_t)kp_bin_run(view->profile, bin)->host;
}

static struct kp_cell host_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(kp_bin_run(view->profile, bin)->host);
}

static uint64_t context_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	(void)view;
	return bin->key.context;
}

static struct kp_cell context_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	(void)view;
	return kp_text_cell(kp_context_name(bin->key.context));
}

static uint64_t driver_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	(void)view;
	if (kp_context_is_kernel_mode(bin->key.context))
		return (uint64_t)bin->key.driver + 2;
	return bin->key.context == KP_CONTEXT_IDLE;
}

static struct kp_cell driver_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_driver *driver = kp_bin_driver(view->profile, bin);
	if (driver)
		return kp_text_cell(driver->name);
	/* Idle hits, and coarsened hits that lost their driver, show their module. */
	return bin->key.context == KP_CONTEXT_IDLE || kp_context_is_kernel_mode(bin->key.context)
		       ? module_cell(view, bin)
		       : kp_empty_cell();
}

static uint64_t code_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_bin_driver(view->profile, bin) ? UINT64_C(1) << 63 | bin->key.driver
						 : kp_view_module_identity(view, bin);
}

static struct kp_cell code_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(kp_view_code_name(view, bin));
}

static struct kp_cell guessed_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_driver *driver = kp_bin_driver(view->profile, bin);
	return driver ? kp_text_cell(driver->guessed ? "yes" : "no") : kp_empty_cell();
}

static uint64_t caller_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	struct kp_bin caller = *bin;
	return kp_view_to_caller(view, &caller) ? kp_view_function_identity(view, &caller)
						: UINT64_MAX;
}

static struct kp_cell caller_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	struct kp_bin caller = *bin;
	return kp_view_to_caller(view, &caller) ? function_cell(view, &caller) : kp_empty_cell();
}

static struct kp_cell caller_module_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	struct kp_bin caller = *bin;
	return kp_view_to_caller(view, &caller) ? module_cell(view, &caller) : kp_empty_cell();
}

enum {
	MAJOR,
	MINOR
};

/* Defines kp_NAME_field, whose cells come from NAME_cell(). The text format leaves out a MINOR
 * column if the line would be too long. */
#define FIELD(name, type, minor, identity, match)                    \
	const struct kp_field kp_##name##_field = {                  \
		{ #name, type, minor }, name##_cell, identity, match \
	}

FIELD(module, KP_CELL_TEXT, MAJOR, kp_view_module_identity, KP_MATCH_VALUE);
FIELD(path, KP_CELL_TEXT, MINOR, NULL, KP_MATCH_IGNORE);
FIELD(function, KP_CELL_TEXT, MAJOR, kp_view_function_identity, KP_MATCH_FUNCTION);
static FIELD(start, KP_CELL_ADDRESS, MINOR, NULL, KP_MATCH_BOUNDS);
static FIELD(end, KP_CELL_ADDRESS, MINOR, NULL, KP_MATCH_BOUNDS);
FIELD(origin, KP_CELL_TEXT, MAJOR, NULL, KP_MATCH_BOUNDS);
FIELD(aliases, KP_CELL_TEXT, MAJOR, NULL, KP_MATCH_IGNORE);
FIELD(clue, KP_CELL_TEXT, MAJOR, NULL, KP_MATCH_BOUNDS);
static FIELD(bucket, KP_CELL_ADDRESS, MAJOR, bucket_identity, KP_MATCH_ADDRESS);
static FIELD(file, KP_CELL_TEXT, MAJOR, file_identity, KP_MATCH_BASE_NAME);
FIELD(line, KP_CELL_ID, MAJOR, line_identity, KP_MATCH_VALUE);
static FIELD(pid, KP_CELL_ID, MAJOR, pid_identity, KP_MATCH_IGNORE);
static FIELD(process, KP_CELL_TEXT, MAJOR, process_identity, KP_MATCH_VALUE);
static FIELD(tid, KP_CELL_ID, MAJOR, NULL, KP_MATCH_IGNORE);
static FIELD(thread, KP_CELL_TEXT, MAJOR, thread_identity, KP_MATCH_VALUE);
static FIELD(cpu, KP_CELL_ID, MAJOR, cpu_identity, KP_MATCH_VALUE);
FIELD(event, KP_CELL_TEXT, MAJOR, NULL, KP_MATCH_VALUE); /* no group mixes events */
static FIELD(cgroup, KP_CELL_TEXT, MAJOR, cgroup_identity, KP_MATCH_VALUE);
static FIELD(host, KP_CELL_TEXT, MAJOR, host_identity, KP_MATCH_VALUE);
static FIELD(context, KP_CELL_TEXT, MAJOR, context_identity, KP_MATCH_VALUE);
static FIELD(driver, KP_CELL_TEXT, MAJOR, driver_identity, KP_MATCH_VALUE);
static FIELD(guessed, KP_CELL_TEXT, MAJOR, NULL, KP_MATCH_IGNORE);
FIELD(caller, KP_CELL_TEXT, MAJOR, caller_identity, KP_MATCH_CALLER);
static FIELD(caller_module, KP_CELL_TEXT, MAJOR, NULL, KP_MATCH_VALUE);
FIELD(syscall, KP_CELL_TEXT, MAJOR, syscall_identity, KP_MATCH_VALUE);
static FIELD(container, KP_CELL_TEXT, MAJOR, container_identity, KP_MATCH_VALUE);
static FIELD(container_host, KP_CELL_TEXT, MAJOR, NULL, KP_MATCH_IGNORE);
FIELD(command, KP_CELL_TEXT, MAJOR, command_identity, KP_MATCH_VALUE);
FIELD(comm, KP_CELL_TEXT, MAJOR, comm_identity, KP_MATCH_VALUE);
FIELD(code, KP_CELL_TEXT, MAJOR, code_identity, KP_MATCH_VALUE);

#define FUNCTION_FIELDS                                                                         \
	&kp_module_field, &kp_function_field, &kp_start_field, &kp_end_field, &kp_origin_field, \
		&kp_path_field

const struct kp_key kp_keys[] = {
	{ "module", { &kp_module_field, &kp_path_field } },
	{ "function", { FUNCTION_FIELDS } },
	{ "bucket", { FUNCTION_FIELDS, &kp_bucket_field } },
	{ "line", { &kp_module_field, &kp_function_field, &kp_file_field, &kp_line_field } },
	{ "process", { &kp_pid_field, &kp_process_field } },
	{ "thread", { &kp_pid_field, &kp_tid_field, &kp_thread_field } },
	{ "cpu", { &kp_cpu_field } },
	{ "event", { &kp_event_field } },
	{ "cgroup", { &kp_cgroup_field } },
	{ "host", { &kp_host_field } },
	{ "context", { &kp_context_field } },
	{ "driver", { &kp_driver_field, &kp_guessed_field } },
	{ "caller", { &kp_caller_field, &kp_caller_module_field } },
	{ "syscall", { &kp_syscall_field } },
	{ "container", { &kp_container_field, &kp_container_host_field } },
	{ "command", { &kp_pid_field, &kp_command_field } },
	{ "clues", { FUNCTION_FIELDS, &kp_aliases_field, &kp_clue_field } },
	{ 0 },
};

bool kp_grouping_has(const struct kp_grouping *grouping, const struct kp_field *field)
{
	for (size_t i = 0; i < grouping->count; i++) {
		if (grouping->fields[i] == field)
			return true;
	}
	return false;
}

int kp_grouping_add(struct kp_grouping *grouping, const char *list, struct kp_error *err)
{
	KP_AUTO_FREE char *copy = strdup(list);
	if (!copy)
		return kp_no_memory(err);
	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		const char *name = kp_trim(item);
		const struct kp_key *key = kp_keys;
		while (key->name && strcasecmp(key->name, name) != 0)
			key++;
		if (!key->name)
			return kp_fail(err, 0, "'%s' is not a key", name);
		for (const struct kp_field *const *field = key->fields; *field; field++) {
			if (!kp_grouping_has(grouping, *field))
				grouping->fields[grouping->count++] = *field;
		}
	}
	return 0;
}
