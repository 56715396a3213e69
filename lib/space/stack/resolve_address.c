#include "space/stack/resolve_address.h"

static const struct kp_module pseudo_modules[KP_PSEUDO_COUNT] = {
	[KP_PSEUDO_UNKNOWN] = { .kind = KP_MODULE_UNKNOWN, .name = KP_UNKNOWN },
	[KP_PSEUDO_GUEST] = { .kind = KP_MODULE_UNKNOWN, .name = "[guest]" },
	[KP_PSEUDO_SKID] = { .kind = KP_MODULE_KERNEL,
			     .name = "[kernel]",
			     .problem = "they are of user mode, but their interrupt came only "
					"after the kernel was entered" },
	[KP_PSEUDO_TRUNCATED] = { .kind = KP_MODULE_MARKER, .name = KP_TRUNCATED_NAME },
};

static struct kp_site make_site(uint32_t module, uint64_t address)
{
	return (struct kp_site){
		.address = address, .epoch = KP_ANY_EPOCH, .module = module, .function = KP_NONE
	};
}

bool kp_resolve_pseudo(struct kp_address_resolver *resolver, enum kp_pseudo_module which,
		       uint64_t address, struct kp_site *site)
{
	if (!resolver->pseudo[which]) {
		const struct kp_module *model = &pseudo_modules[which];
		uint32_t module =
			kp_catalog_add_module(resolver->catalog, model->kind, model->name, "");
		if (module == KP_NONE)
			return false;
		resolver->catalog->modules.items[module].problem = model->problem;
		resolver->pseudo[which] = module + 1;
	}
	*site = make_site(resolver->pseudo[which] - 1, address);
	return true;
}

/* Leaves the module as KP_NONE if the address is in no mapping. */
static bool resolve_user_address(struct kp_address_resolver *resolver,
				 struct kp_thread_sample sampled, struct kp_site *site)
{
	const struct kp_live_thread *thread = sampled.thread;
	struct kp_live_process *process = thread->process;
	const struct kp_mapping *mapping;
	if (!kp_tasks_find_mapping(resolver->tasks, thread, site->address, &mapping))
		return false;
	if (!mapping)
		return true;

	if (!mapping->file) {
		if (process->jit_module == KP_NONE)
			process->jit_module = kp_catalog_add_module(resolver->catalog,
								    KP_MODULE_JIT, "[jit]", "");
		site->module = process->jit_module;
		return site->module != KP_NONE &&
		       kp_jit_files_epoch(resolver->jit_files, site->module, process->maps,
					  sampled.sample, &site->epoch);
	}
	site->module = kp_mapped_files_module(mapping, (pid_t)process->pid, (pid_t)thread->tid);
	site->address += mapping->offset - mapping->start;
	return site->module != KP_NONE;
}

bool kp_resolve_address(struct kp_address_resolver *resolver, struct kp_thread_sample sampled,
			enum kp_mode mode, uint64_t address, struct kp_site *site)
{
	*site = make_site(KP_NONE, address);
	if (mode == KP_MODE_USER && !resolve_user_address(resolver, sampled, site))
		return false;
	if (mode == KP_MODE_KERNEL && resolver->kernel &&
	    !kp_kernel_resolve(resolver->kernel, sampled.sample->time, &site->address,
			       &site->module))
		return false;
	if (site->module != KP_NONE)
		return true;
	bool skidded = mode == KP_MODE_KERNEL && !resolver->kernel;
	return kp_resolve_pseudo(resolver,
				 mode == KP_MODE_GUEST ? KP_PSEUDO_GUEST
				 : skidded             ? KP_PSEUDO_SKID
						       : KP_PSEUDO_UNKNOWN,
				 0, site);
}
