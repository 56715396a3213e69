#include "report/query/keys.h"

#include "base/text.h"
#include "capture/sys/record.h"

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
	return kp_text_cell(kp_view_function_name(view, bin));
}

/* An inlined function is in many places. */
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

static struct kp_cell task_id_cell(const kp_task_list *list, uint32_t index)
{
	if (index == KP_NONE || list->items[index].id == KP_DYING_TASK)
		return kp_empty_cell();
	return kp_number_cell(KP_CELL_ID, list->items[index].id);
}

static uint64_t pid_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	return task_id_cell(&view->profile->catalog.processes, bin->key.process).number;
}

static struct kp_cell pid_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return task_id_cell(&view->profile->catalog.processes, bin->key.process);
}

static uint64_t process_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	(void)view;
	return bin->key.process;
}

static struct kp_cell process_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(kp_view_task_name(&view->profile->catalog.processes, bin->key.process));
}

static struct kp_cell tid_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return task_id_cell(&view->profile->catalog.threads, bin->key.thread);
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
	(void)view;
	return (uint64_t)bin->key.cgroup << 1 | (bin->key.context == KP_CONTEXT_IDLE);
}

static struct kp_cell cgroup_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	if (bin->key.cgroup != KP_NONE)
		return kp_text_cell(view->profile->catalog.cgroups.items[bin->key.cgroup]);
	if (bin->key.process == KP_NONE || bin->key.context == KP_CONTEXT_IDLE)
		return process_cell(view, bin);
	return kp_text_cell(KP_UNKNOWN);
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
	/* Idle time, and hits that gave up their driver, have the name of their module. */
	return bin->key.context == KP_CONTEXT_IDLE || kp_context_is_kernel_mode(bin->key.context)
		       ? module_cell(view, bin)
		       : kp_empty_cell();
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

#define FIELD(name, type, rank, identity) \
	static const struct kp_field name##_field = { { #name, type, rank }, name##_cell, identity }

FIELD(module, KP_CELL_TEXT, MAJOR, kp_view_module_identity);
FIELD(path, KP_CELL_TEXT, MINOR, NULL);
FIELD(function, KP_CELL_TEXT, MAJOR, kp_view_function_identity);
FIELD(start, KP_CELL_ADDRESS, MINOR, NULL);
FIELD(end, KP_CELL_ADDRESS, MINOR, NULL);
FIELD(origin, KP_CELL_TEXT, MAJOR, NULL);
FIELD(bucket, KP_CELL_ADDRESS, MAJOR, bucket_identity);
FIELD(file, KP_CELL_TEXT, MAJOR, file_identity);
FIELD(line, KP_CELL_ID, MAJOR, line_identity);
FIELD(pid, KP_CELL_ID, MAJOR, pid_identity);
FIELD(process, KP_CELL_TEXT, MAJOR, process_identity);
FIELD(tid, KP_CELL_ID, MAJOR, NULL);
FIELD(thread, KP_CELL_TEXT, MAJOR, thread_identity);
FIELD(cpu, KP_CELL_ID, MAJOR, cpu_identity);
FIELD(event, KP_CELL_TEXT, MAJOR, NULL); /* no row ever mixes events */
FIELD(cgroup, KP_CELL_TEXT, MAJOR, cgroup_identity);
FIELD(host, KP_CELL_TEXT, MAJOR, host_identity);
FIELD(context, KP_CELL_TEXT, MAJOR, context_identity);
FIELD(driver, KP_CELL_TEXT, MAJOR, driver_identity);
FIELD(guessed, KP_CELL_TEXT, MAJOR, NULL);
FIELD(caller, KP_CELL_TEXT, MAJOR, caller_identity);
FIELD(caller_module, KP_CELL_TEXT, MAJOR, NULL);

#define FUNCTION_FIELDS \
	&module_field, &function_field, &start_field, &end_field, &origin_field, &path_field

const struct kp_key kp_keys[] = {
	{ "module", { &module_field, &path_field } },
	{ "function", { FUNCTION_FIELDS } },
	{ "bucket", { FUNCTION_FIELDS, &bucket_field } },
	{ "line", { &module_field, &function_field, &file_field, &line_field } },
	{ "process", { &pid_field, &process_field } },
	{ "thread", { &pid_field, &tid_field, &thread_field } },
	{ "cpu", { &cpu_field } },
	{ "event", { &event_field } },
	{ "cgroup", { &cgroup_field } },
	{ "host", { &host_field } },
	{ "context", { &context_field } },
	{ "driver", { &driver_field, &guessed_field } },
	{ "caller", { &caller_field, &caller_module_field } },
	{ 0 },
};

static void add_field(struct kp_grouping *grouping, const struct kp_field *field)
{
	for (size_t i = 0; i < grouping->count; i++) {
		if (grouping->fields[i] == field)
			return;
	}
	grouping->fields[grouping->count++] = field;
}

bool kp_grouping_has(const struct kp_grouping *grouping, const char *column)
{
	for (size_t i = 0; i < grouping->count; i++) {
		if (strcmp(grouping->fields[i]->column.name, column) == 0)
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
		for (const struct kp_field *const *field = key->fields; *field; field++)
			add_field(grouping, *field);
	}
	return 0;
}
