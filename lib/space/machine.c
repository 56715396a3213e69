#include "space/machine.h"

#include "base/macros.h"
#include "space/kernel/drivers.h"
#include "space/process/cgroups.h"
#include "space/stack/callchain.h"

struct kp_machine {
	const struct kp_target *target;
	struct kp_catalog *catalog;
	struct kp_mapped_files *files;
	struct kp_tasks *tasks;
	struct kp_cgroups *cgroups;
	struct kp_jit_files *runtimes;
	struct kp_kernel *kernel;
	struct kp_drivers *drivers; /* NULL if there is no kernel, or it has not been met yet */
	struct kp_context_symbols landmarks;
	struct kp_address_resolver locator;
	struct kp_callchain_builder tracer; /* zeroed unless stacks are wanted */

	/* Entries of the catalog; KP_NONE until they are needed. */
	uint32_t interrupts_process, interrupts_thread;
};

KP_DEFINE_CLEANUP(struct kp_machine, kp_machine_destroy)

/* The parts that are the same for a run and a recording. */
static struct kp_machine *create(const struct kp_target *target,
				 const struct kp_recorded_files *archive,
				 struct kp_catalog *catalog)
{
	KP_AUTO(kp_machine_destroy_p) struct kp_machine *space = malloc(sizeof *space);
	if (!space)
		return NULL;
	*space = (struct kp_machine){ .target = target,
				      .catalog = catalog,
				      .files = kp_mapped_files_create(catalog),
				      .runtimes = kp_jit_files_create(catalog),
				      .interrupts_process = KP_NONE,
				      .interrupts_thread = KP_NONE };
	if (!space->files || !space->runtimes)
		return NULL;
	kp_mapped_files_use_recording(space->files, archive);
	kp_jit_files_use_recording(space->runtimes, archive);
	space->tasks = kp_tasks_create(target, space->files, catalog);
	space->locator = (struct kp_address_resolver){ .catalog = catalog,
						       .tasks = space->tasks,
						       .runtimes = space->runtimes };
	return space->tasks ? KP_TAKE(space) : NULL;
}

static bool study_kernel(struct kp_machine *space, bool pid_zero_is_idle)
{
	struct kp_kernel *kernel = space->locator.kernel = space->kernel;
	space->drivers = kernel ? kp_drivers_create(kernel, space->catalog) : NULL;
	return (!kernel || space->drivers) &&
	       kp_context_symbols_init(&space->landmarks, kernel ? kp_kernel_symbols(kernel) : NULL,
				       pid_zero_is_idle);
}

struct kp_machine *kp_machine_create(const struct kp_target *target, bool kernel_mode,
				     const struct kp_debug_paths *places,
				     struct kp_catalog *catalog, struct kp_error *err)
{
	KP_AUTO(kp_machine_destroy_p) struct kp_machine *space = create(target, NULL, catalog);
	if (!space)
		return kp_no_memory_null(err);
	space->cgroups = kp_cgroups_create(target->cgroup, catalog, err);
	if (!space->cgroups)
		return NULL;
	space->kernel = kernel_mode ? kp_kernel_create(places, catalog) : NULL;
	if ((kernel_mode && !space->kernel) || !study_kernel(space, kp_proc_sees_all_pids()))
		return kp_no_memory_null(err);
	return KP_TAKE(space);
}

struct kp_machine *kp_machine_create_recorded(const struct kp_target *target,
					      const struct kp_recorded_files *archive,
					      struct kp_catalog *catalog)
{
	KP_AUTO(kp_machine_destroy_p) struct kp_machine *space = create(target, archive, catalog);
	if (!space)
		return NULL;
	space->cgroups = kp_cgroups_create_recorded(catalog);
	space->kernel = kp_kernel_create_recorded(archive, catalog);
	return space->cgroups && space->kernel ? KP_TAKE(space) : NULL;
}

void kp_machine_destroy(struct kp_machine *space)
{
	if (!space)
		return;
	kp_callchain_builder_deinit(&space->tracer);
	kp_tasks_destroy(space->tasks);
	kp_mapped_files_destroy(space->files);
	kp_cgroups_destroy(space->cgroups);
	kp_jit_files_destroy(space->runtimes);
	kp_drivers_destroy(space->drivers);
	kp_kernel_destroy(space->kernel);
	kp_context_symbols_deinit(&space->landmarks);
	free(space);
}

int kp_machine_enable_callchains(struct kp_machine *space, bool live, struct kp_error *err)
{
	return kp_callchain_builder_init(&space->tracer, &space->locator, &space->landmarks,
					 space->files, live)
		       ? 0
		       : kp_no_memory(err);
}

static bool renew_kernel(struct kp_machine *space, const struct kp_debug_paths *places)
{
	kp_drivers_destroy(KP_TAKE(space->drivers));
	kp_kernel_destroy(space->kernel);
	kp_context_symbols_deinit(&space->landmarks);
	space->kernel = kp_kernel_create(places, space->catalog);
	return space->kernel && study_kernel(space, kp_proc_sees_all_pids());
}

int kp_machine_renew(struct kp_machine *space, const struct kp_debug_paths *places,
		     struct kp_error *err)
{
	bool traces = space->tracer.rows;
	kp_callchain_builder_deinit(&space->tracer);
	kp_tasks_forget_entries(space->tasks);
	kp_jit_files_destroy(space->runtimes);
	space->runtimes = space->locator.runtimes = kp_jit_files_create(space->catalog);
	memset(space->locator.pseudo, 0, sizeof space->locator.pseudo);
	space->interrupts_process = space->interrupts_thread = KP_NONE;
	if (!space->runtimes || !kp_mapped_files_forget_modules(space->files) ||
	    !kp_cgroups_forget(space->cgroups) || (space->kernel && !renew_kernel(space, places)))
		return kp_no_memory(err);
	return traces ? kp_machine_enable_callchains(space, true, err) : 0;
}

bool kp_machine_wants(struct kp_machine *space, pid_t pid)
{
	const struct kp_target *target = space->target;
	char name[KP_NAME_SIZE];
	if (kp_target_has_pid(target, pid))
		return true;
	if (kp_target_is_selective(target) &&
	    !(target->names.count && kp_proc_read_name(pid, pid, name) &&
	      kp_target_has_name(target, name)))
		return false;
	return !target->cgroup ||
	       kp_cgroups_in_target(space->cgroups, kp_cgroups_of_thread(space->cgroups, pid));
}

int kp_machine_scan(struct kp_machine *space, pid_t pid, struct kp_error *err)
{
	return kp_tasks_scan(space->tasks, pid) ? 0 : kp_no_memory(err);
}

int kp_machine_refresh(struct kp_machine *space, struct kp_error *err)
{
	return !space->kernel || kp_kernel_refresh(space->kernel) ? 0 : kp_no_memory(err);
}

int kp_machine_apply(struct kp_machine *space, const struct kp_record *record, struct kp_error *err)
{
	if (record->kind == KP_RECORD_CGROUP &&
	    !kp_cgroups_learn(space->cgroups, record->cgroup.id, record->cgroup.path))
		return kp_no_memory(err);
	if (space->kernel && !kp_kernel_apply(space->kernel, record))
		return kp_no_memory(err);
	return kp_tasks_apply(space->tasks, record) ? 0 : kp_no_memory(err);
}

static uint32_t need_task(uint32_t *entry, kp_task_list *list, uint32_t id, const char *name)
{
	if (*entry == KP_NONE)
		*entry = kp_catalog_add_task(list, id, name);
	return *entry;
}

static uint32_t cgroup_of(struct kp_machine *space, const struct kp_record *sample,
			  const struct kp_live_thread *thread)
{
	if (sample->sample.cgroup && kp_cgroups_ids_are_usable(space->cgroups))
		return kp_cgroups_of_id(space->cgroups, sample->sample.cgroup, (pid_t)thread->tid);
	struct kp_live_process *process = thread->process;
	if (process->cgroup_known)
		return process->cgroup;
	/* A brief thread or process may have ended before its first hit is read. */
	const uint32_t kin[] = { thread->tid, process->pid, process->parent };
	uint32_t found = KP_NONE;
	for (size_t i = 0; i < KP_COUNT(kin) && found == KP_NONE && kin[i]; i++)
		found = kp_cgroups_of_thread(space->cgroups, (pid_t)kin[i]);
	process->cgroup = found == KP_NONE ? process->cgroup : found;
	process->cgroup_known = true;
	return process->cgroup;
}

static void place_task(struct kp_machine *space, struct kp_live_thread *thread,
		       struct kp_resolved_sample *place)
{
	struct kp_catalog *catalog = space->catalog;
	struct kp_live_process *process = thread->process;
	bool in_interrupt =
		place->context == KP_CONTEXT_SOFTIRQ || place->context == KP_CONTEXT_IRQ;
	if (thread->tid == 0 && in_interrupt) {
		/* Work for a device, on a CPU that had nothing else to do. */
		static const char name[] = "[interrupts]";
		place->process =
			need_task(&space->interrupts_process, &catalog->processes, 0, name);
		place->thread = need_task(&space->interrupts_thread, &catalog->threads, 0, name);
		return;
	}
	place->process =
		need_task(&process->entry, &catalog->processes, process->pid, process->name);
	place->thread = need_task(&thread->entry, &catalog->threads, thread->tid, thread->name);
}

/* A recording has said all that it will of its kernel by the first sample there. */
static bool meet_recorded_kernel(struct kp_machine *space, const struct kp_sample *sample)
{
	return sample->mode != KP_MODE_KERNEL ||
	       (kp_kernel_recognise(space->kernel) && study_kernel(space, true));
}

int kp_machine_resolve(struct kp_machine *space, const struct kp_record *sample,
		       struct kp_resolved_sample *place, struct kp_error *err)
{
	if (space->kernel && !space->drivers && !meet_recorded_kernel(space, &sample->sample))
		return kp_no_memory(err);
	place->time = sample->time;
	place->cpu = sample->cpu;
	place->event = sample->event;
	place->value = (struct kp_sample_value){ 1, sample->sample.period, sample->sample.bytes };
	size_t depth;
	place->context = kp_context_of(&space->landmarks, sample, &depth);
	place->in_target = place->maybe_in_target = false;
	if (place->context == KP_CONTEXT_IDLE)
		return 0;

	struct kp_live_thread *thread = kp_tasks_thread(space->tasks, sample);
	if (!thread)
		return kp_no_memory(err);
	if (!kp_tasks_in_target(space->tasks, thread->process)) {
		place->maybe_in_target = thread->process->birth_lost &&
					 (space->target->command || space->target->pids.count);
		return 0;
	}
	place->cgroup = cgroup_of(space, sample, thread);
	if (!kp_cgroups_in_target(space->cgroups, place->cgroup))
		return 0;

	place->in_target = true;
	place->callers = (kp_sites){ 0 };
	place_task(space, thread, place);
	place->driver = KP_NONE;
	if (sample->sample.mode == KP_MODE_KERNEL && space->drivers &&
	    !kp_drivers_charge(space->drivers, sample, depth, &place->driver))
		return kp_no_memory(err);
	struct kp_thread_sample occasion = { sample, thread };
	bool ok = kp_resolve_address(&space->locator, occasion, sample->sample.mode,
				     sample->sample.address, &place->site) &&
		  (!space->tracer.rows ||
		   kp_build_callchain(&space->tracer, occasion, place->context, &place->callers));
	return ok ? 0 : kp_no_memory(err);
}

void kp_machine_follow_all(struct kp_machine *space)
{
	kp_tasks_follow_all(space->tasks);
}

int kp_machine_identify(struct kp_machine *space, const struct kp_record *sample,
			struct kp_resolved_sample *place, struct kp_error *err)
{
	struct kp_live_thread *thread = kp_tasks_thread(space->tasks, sample);
	if (!thread)
		return kp_no_memory(err);
	*place = (struct kp_resolved_sample){ .context = KP_CONTEXT_KERNEL };
	place->in_target = kp_tasks_in_target(space->tasks, thread->process) &&
			   (!space->target->cgroup ||
			    kp_cgroups_in_target(space->cgroups, cgroup_of(space, sample, thread)));
	place_task(space, thread, place);
	return 0;
}

int kp_machine_callchain(struct kp_machine *space, const struct kp_record *sample,
			 enum kp_context context, kp_sites *stack, struct kp_error *err)
{
	struct kp_thread_sample occasion = { sample, kp_tasks_thread(space->tasks, sample) };
	if (!occasion.thread || !kp_build_callchain(&space->tracer, occasion, context, stack))
		return kp_no_memory(err);
	*stack = (kp_sites){ space->tracer.sites.items, space->tracer.sites.count, 0 };
	return 0;
}

int kp_machine_truncation_site(struct kp_machine *space, enum kp_truncation cause,
			       struct kp_site *site, struct kp_error *err)
{
	return kp_resolve_pseudo(&space->locator, KP_PSEUDO_TRUNCATED, cause, site)
		       ? 0
		       : kp_no_memory(err);
}

bool kp_machine_knows_idle(const struct kp_machine *space)
{
	return kp_context_symbols_know_idle(&space->landmarks);
}

bool kp_machine_found_name(const struct kp_machine *space)
{
	return kp_tasks_found_name(space->tasks);
}

struct kp_mapped_files *kp_machine_files(const struct kp_machine *space)
{
	return space->files;
}

struct kp_jit_files *kp_machine_jit_files(const struct kp_machine *space)
{
	return space->runtimes;
}

struct kp_kernel *kp_machine_kernel(const struct kp_machine *space)
{
	return space->kernel;
}
