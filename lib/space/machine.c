#include "space/machine.h"

#include "base/macros.h"
#include "space/kernel/drivers.h"
#include "space/kernel/unlock_sites.h"
#include "space/process/cgroups.h"
#include "space/stack/callchain.h"

struct kp_machine {
	const struct kp_target *target;
	struct kp_catalog *catalog;
	struct kp_mapped_files *files;
	struct kp_tasks *tasks;
	struct kp_cgroups *cgroups;
	struct kp_jit_files *jit;
	struct kp_kernel *kernel;
	struct kp_drivers *drivers;     /* NULL without a kernel, or until it is identified */
	struct kp_unlock_sites unlocks; /* zeroed unless the kernel is live */
	struct kp_context_symbols contexts;
	struct kp_address_resolver resolver;
	struct kp_callchain_builder builder; /* zeroed unless callers are wanted */
	bool reads_commands, wants_aliases;

	/* The catalog entries of "[interrupts]"; KP_NONE until they are needed. */
	uint32_t irq_process, irq_thread;
};

KP_DEFINE_CLEANUP(struct kp_machine, kp_machine_destroy)

/* Creates the parts that a live run and a recording have in common. */
static struct kp_machine *create(const struct kp_target *target,
				 const struct kp_recorded_files *recorded,
				 struct kp_catalog *catalog)
{
	KP_AUTO(kp_machine_destroy_p) struct kp_machine *machine = malloc(sizeof *machine);
	if (!machine)
		return NULL;
	*machine = (struct kp_machine){ .target = target,
					.catalog = catalog,
					.files = kp_mapped_files_create(catalog, recorded),
					.jit = kp_jit_files_create(catalog),
					.irq_process = KP_NONE,
					.irq_thread = KP_NONE };
	if (!machine->files || !machine->jit)
		return NULL;
	kp_jit_files_use_recording(machine->jit, recorded);
	machine->tasks = kp_tasks_create(target, machine->files, catalog);
	machine->resolver = (struct kp_address_resolver){ .catalog = catalog,
							  .tasks = machine->tasks,
							  .jit_files = machine->jit };
	return machine->tasks ? KP_TAKE(machine) : NULL;
}

static bool init_kernel_users(struct kp_machine *machine, bool pid_zero_is_idle)
{
	struct kp_kernel *kernel = machine->resolver.kernel = machine->kernel;
	machine->drivers = kernel ? kp_drivers_create(kernel, machine->catalog) : NULL;
	machine->contexts = (struct kp_context_symbols){ kp_machine_kernel_names(machine),
							 .pid_zero_is_idle = pid_zero_is_idle };
	return !kernel || (machine->drivers && (!kp_kernel_is_live(kernel) ||
						kp_unlock_sites_init(&machine->unlocks, kernel)));
}

struct kp_machine *kp_machine_create(const struct kp_target *target, enum kp_kernel_detail kernel,
				     const struct kp_debug_paths *paths, struct kp_catalog *catalog,
				     struct kp_error *err)
{
	KP_AUTO(kp_machine_destroy_p) struct kp_machine *machine = create(target, NULL, catalog);
	if (!machine)
		return kp_no_memory_null(err);
	machine->cgroups = kp_cgroups_create(target, catalog, err);
	if (!machine->cgroups)
		return NULL;
	machine->wants_aliases = kernel == KP_KERNEL_ALIASES;
	machine->kernel = kernel ? kp_kernel_create(paths, machine->wants_aliases, catalog) : NULL;
	if ((kernel && !machine->kernel) || !init_kernel_users(machine, kp_proc_sees_all_pids()))
		return kp_no_memory_null(err);
	return KP_TAKE(machine);
}

struct kp_machine *kp_machine_create_recorded(const struct kp_target *target,
					      const struct kp_recorded_files *recorded,
					      struct kp_catalog *catalog)
{
	KP_AUTO(kp_machine_destroy_p)
	struct kp_machine *machine = create(target, recorded, catalog);
	if (!machine)
		return NULL;
	machine->cgroups = kp_cgroups_create_recorded(catalog);
	machine->kernel = kp_kernel_create_recorded(recorded, catalog);
	return machine->cgroups && machine->kernel ? KP_TAKE(machine) : NULL;
}

void kp_machine_destroy(struct kp_machine *machine)
{
	if (!machine)
		return;
	kp_callchain_builder_deinit(&machine->builder);
	kp_tasks_destroy(machine->tasks);
	kp_mapped_files_destroy(machine->files);
	kp_cgroups_destroy(machine->cgroups);
	kp_jit_files_destroy(machine->jit);
	kp_drivers_destroy(machine->drivers);
	kp_unlock_sites_deinit(&machine->unlocks);
	kp_kernel_destroy(machine->kernel);
	free(machine);
}

int kp_machine_enable_callchains(struct kp_machine *machine, const struct kp_debug_paths *paths,
				 struct kp_error *err)
{
	return kp_callchain_builder_init(&machine->builder, &machine->resolver, &machine->contexts,
					 machine->files, paths, err);
}

static bool renew_kernel(struct kp_machine *machine, const struct kp_debug_paths *paths)
{
	kp_drivers_destroy(KP_TAKE(machine->drivers));
	kp_unlock_sites_deinit(&machine->unlocks);
	kp_kernel_destroy(machine->kernel);
	machine->kernel = kp_kernel_create(paths, machine->wants_aliases, machine->catalog);
	return machine->kernel && init_kernel_users(machine, kp_proc_sees_all_pids());
}

int kp_machine_renew(struct kp_machine *machine, const struct kp_debug_paths *paths,
		     struct kp_error *err)
{
	bool had_callchains = machine->builder.unwinder.cfi;
	kp_callchain_builder_deinit(&machine->builder);
	kp_tasks_forget_entries(machine->tasks);
	kp_jit_files_forget_modules(machine->jit);
	memset(machine->resolver.pseudo, 0, sizeof machine->resolver.pseudo);
	machine->irq_process = machine->irq_thread = KP_NONE;
	if (!kp_mapped_files_forget_modules(machine->files) ||
	    !kp_cgroups_forget(machine->cgroups) ||
	    (machine->kernel && !renew_kernel(machine, paths)))
		return kp_no_memory(err);
	return had_callchains ? kp_machine_enable_callchains(machine, paths, err) : 0;
}

bool kp_machine_wants(struct kp_machine *machine, pid_t pid)
{
	const struct kp_target *target = machine->target;
	char name[KP_NAME_SIZE];
	if (kp_target_has_pid(target, pid))
		return true;
	if (kp_target_is_selective(target) && !kp_target_has_child(target, pid) &&
	    !(target->names.count && kp_proc_read_comm(pid, pid, name) &&
	      kp_target_has_name(target, name)))
		return false;
	return !kp_target_has_cgroup(target) ||
	       kp_cgroups_in_target(machine->cgroups, kp_cgroups_of_thread(machine->cgroups, pid));
}

int kp_machine_scan(struct kp_machine *machine, pid_t pid, struct kp_error *err)
{
	return kp_tasks_scan(machine->tasks, pid) ? 0 : kp_no_memory(err);
}

int kp_machine_refresh(struct kp_machine *machine, struct kp_error *err)
{
	kp_cgroups_refresh(machine->cgroups);
	bool ok = kp_jit_files_poll(machine->jit) &&
		  (!machine->kernel || kp_kernel_refresh(machine->kernel));
	return ok ? 0 : kp_no_memory(err);
}

bool kp_machine_is_polling(const struct kp_machine *machine)
{
	return kp_jit_files_is_polling(machine->jit);
}

void kp_machine_collect(struct kp_machine *machine)
{
	kp_cgroups_collect(machine->cgroups);
}

void kp_machine_enable_commands(struct kp_machine *machine)
{
	machine->reads_commands = true;
}

/* False if memory ran out. */
static bool expect_generated_code(struct kp_machine *machine, const struct kp_record *record)
{
	pid_t pid = (pid_t)record->pid;
	if (record->kind != KP_RECORD_MMAP || pid <= 0 || record->tid == KP_DYING_TASK ||
	    !kp_may_hold_generated_code(&record->mmap) ||
	    !kp_jit_files_would_watch(machine->jit, pid))
		return true;
	const struct kp_live_thread *thread = kp_tasks_thread(machine->tasks, record);
	return thread && (!kp_tasks_in_target(machine->tasks, thread->process) ||
			  kp_jit_files_expect(machine->jit, pid, (pid_t)record->tid));
}

int kp_machine_apply(struct kp_machine *machine, const struct kp_record *record,
		     struct kp_error *err)
{
	if (record->kind == KP_RECORD_CGROUP &&
	    !kp_cgroups_learn(machine->cgroups, record->cgroup.id, record->cgroup.path))
		return kp_no_memory(err);
	if (machine->kernel && !kp_kernel_apply(machine->kernel, record))
		return kp_no_memory(err);
	bool ok = kp_tasks_apply(machine->tasks, record) && expect_generated_code(machine, record);
	return ok ? 0 : kp_no_memory(err);
}

static uint32_t get_task(uint32_t *entry, kp_task_list *list, uint32_t id, const char *name)
{
	if (*entry == KP_NONE)
		*entry = kp_catalog_add_task(list, id, name);
	return *entry;
}

static uint32_t cgroup_from_proc(struct kp_machine *machine, const struct kp_live_thread *thread)
{
	struct kp_live_process *process = thread->process;
	if (process->cgroup_known)
		return process->cgroup;
	/* A short-lived thread or process may have exited before its first sample is read. */
	const uint32_t relatives[] = { thread->tid, process->pid, process->parent };
	uint32_t found = KP_NONE;
	for (size_t i = 0; i < KP_COUNT(relatives) && found == KP_NONE && relatives[i]; i++)
		found = kp_cgroups_of_thread(machine->cgroups, (pid_t)relatives[i]);
	process->cgroup = found == KP_NONE ? process->cgroup : found;
	process->cgroup_known = true;
	return process->cgroup;
}

static uint32_t cgroup_of(struct kp_machine *machine, const struct kp_record *sample,
			  const struct kp_live_thread *thread)
{
	if (!sample->sample.cgroup || !kp_cgroups_ids_are_usable(machine->cgroups))
		return cgroup_from_proc(machine, thread);
	uint32_t by_id =
		kp_cgroups_of_id(machine->cgroups, sample->sample.cgroup, (pid_t)thread->tid);
	if (by_id == KP_NONE || !kp_cgroups_have_version_1(machine->cgroups))
		return by_id;
	/* /proc adds the version 1 cgroup, but is wrong if the process has moved since. */
	uint32_t read = cgroup_from_proc(machine, thread);
	const struct kp_cgroup *entries = machine->catalog->cgroups.items;
	return read != KP_NONE && entries[read].path == entries[by_id].path ? read : by_id;
}

static void read_command(struct kp_live_process *process, struct kp_task *entry)
{
	pid_t pid = (pid_t)process->pid;
	char name[KP_NAME_SIZE];
	KP_AUTO_FREE char *command = pid ? kp_proc_read_command(pid) : NULL;
	bool is_running = command && kp_proc_read_comm(pid, pid, name);
	/* If the comm has changed since the hit, this may be the command of the next program. */
	process->command_known = !is_running || strcmp(name, process->name.text) == 0;
	if (is_running && process->command_known && !entry->command)
		entry->command = KP_TAKE(command);
}

static void resolve_task(struct kp_machine *machine, struct kp_live_thread *thread,
			 struct kp_resolved_sample *resolved)
{
	struct kp_catalog *catalog = machine->catalog;
	struct kp_live_process *process = thread->process;
	if (thread->tid == 0 && kp_context_is_interrupt(resolved->context)) {
		/* An interrupt on an idle CPU belongs to no task. */
		resolved->process =
			get_task(&machine->irq_process, &catalog->processes, 0, KP_INTERRUPTS);
		resolved->thread =
			get_task(&machine->irq_thread, &catalog->threads, 0, KP_INTERRUPTS);
		return;
	}
	kp_tasks_find_entries(machine->tasks, thread, resolved->time, &resolved->process,
			      &resolved->thread);
	if (machine->reads_commands && !process->command_known && resolved->process != KP_NONE)
		read_command(process, &catalog->processes.items[resolved->process]);
}

int kp_machine_move_from_unlock(struct kp_machine *machine, struct kp_record *sample, bool *moved,
				struct kp_error *err)
{
	return kp_unlock_sites_move(&machine->unlocks, sample, moved) ? 0 : kp_no_memory(err);
}

int kp_machine_resolve(struct kp_machine *machine, const struct kp_record *sample,
		       struct kp_resolved_sample *resolved, struct kp_error *err)
{
	/* A recording has described its kernel fully by the first kernel sample. */
	if (machine->kernel && !machine->drivers && sample->sample.mode == KP_MODE_KERNEL &&
	    !(kp_kernel_identify(machine->kernel) && init_kernel_users(machine, true)))
		return kp_no_memory(err);
	resolved->time = sample->time;
	resolved->cpu = sample->cpu;
	resolved->event = sample->event;
	resolved->value =
		(struct kp_sample_value){ 1, sample->sample.period, sample->sample.bytes };
	size_t depth;
	resolved->context = kp_context_of(&machine->contexts, sample, &depth);
	resolved->in_target = resolved->maybe_in_target = resolved->irqs_off = false;
	resolved->late = (struct kp_lateness){ 0 };
	if (resolved->context == KP_CONTEXT_IDLE)
		return 0;

	struct kp_live_thread *thread = kp_tasks_thread(machine->tasks, sample);
	if (!thread)
		return kp_no_memory(err);
	if (!kp_tasks_in_target(machine->tasks, thread->process)) {
		resolved->maybe_in_target =
			thread->process->fork_lost &&
			(machine->target->command || machine->target->pids.count);
		return 0;
	}
	resolved->cgroup = cgroup_of(machine, sample, thread);
	if (!kp_cgroups_in_target(machine->cgroups, resolved->cgroup))
		return 0;

	resolved->in_target = true;
	resolved->callers = (kp_sites){ 0 };
	kp_cgroups_note_hit(machine->cgroups, resolved->cgroup, (pid_t)thread->tid);
	resolve_task(machine, thread, resolved);
	resolved->driver = KP_NONE;
	resolved->driver_frames = (struct kp_driver_frames){ 0 };
	if (sample->sample.mode == KP_MODE_KERNEL && machine->drivers &&
	    !kp_drivers_charge(machine->drivers, sample, depth, resolved))
		return kp_no_memory(err);
	struct kp_thread_sample current = { sample, thread };
	bool ok =
		kp_resolve_address(&machine->resolver, current, sample->sample.mode,
				   sample->sample.address, &resolved->site) &&
		(!machine->builder.unwinder.cfi ||
		 kp_build_callchain(&machine->builder, current, resolved->context,
				    &resolved->callers)) &&
		kp_jit_files_watch(machine->jit, &resolved->site, 1) &&
		kp_jit_files_watch(machine->jit, resolved->callers.items, resolved->callers.count);
	return ok ? 0 : kp_no_memory(err);
}

void kp_machine_follow_all(struct kp_machine *machine)
{
	kp_tasks_follow_all(machine->tasks);
}

int kp_machine_identify(struct kp_machine *machine, const struct kp_record *sample,
			struct kp_resolved_sample *resolved, struct kp_error *err)
{
	struct kp_live_thread *thread = kp_tasks_thread(machine->tasks, sample);
	if (!thread)
		return kp_no_memory(err);
	*resolved =
		(struct kp_resolved_sample){ .time = sample->time, .context = KP_CONTEXT_KERNEL };
	resolved->in_target =
		kp_tasks_in_target(machine->tasks, thread->process) &&
		(!kp_target_has_cgroup(machine->target) ||
		 kp_cgroups_in_target(machine->cgroups, cgroup_of(machine, sample, thread)));
	resolve_task(machine, thread, resolved);
	return 0;
}

int kp_machine_callchain(struct kp_machine *machine, const struct kp_record *sample,
			 enum kp_context context, kp_sites *stack, struct kp_error *err)
{
	struct kp_thread_sample current = { sample, kp_tasks_thread(machine->tasks, sample) };
	if (!current.thread || !kp_build_callchain(&machine->builder, current, context, stack))
		return kp_no_memory(err);
	*stack = (kp_sites){ machine->builder.sites.items, machine->builder.sites.count, 0 };
	return kp_jit_files_watch(machine->jit, stack->items, stack->count) ? 0 : kp_no_memory(err);
}

int kp_machine_truncation_site(struct kp_machine *machine, enum kp_truncation cause,
			       struct kp_site *site, struct kp_error *err)
{
	bool ok = kp_resolve_pseudo(&machine->resolver, KP_PSEUDO_TRUNCATED, cause, site);
	return ok ? 0 : kp_no_memory(err);
}

bool kp_machine_knows_idle(const struct kp_machine *machine)
{
	return kp_context_symbols_know_idle(&machine->contexts);
}

bool kp_machine_names_are_full(const struct kp_machine *machine)
{
	return kp_tasks_names_are_full(machine->tasks);
}

bool kp_machine_found_name(const struct kp_machine *machine)
{
	return kp_tasks_found_name(machine->tasks);
}

struct kp_mapped_files *kp_machine_files(const struct kp_machine *machine)
{
	return machine->files;
}

struct kp_jit_files *kp_machine_jit_files(const struct kp_machine *machine)
{
	return machine->jit;
}

struct kp_kernel *kp_machine_kernel(const struct kp_machine *machine)
{
	return machine->kernel;
}

struct kp_kernel_names *kp_machine_kernel_names(const struct kp_machine *machine)
{
	return machine->kernel ? kp_kernel_names(machine->kernel) : NULL;
}
