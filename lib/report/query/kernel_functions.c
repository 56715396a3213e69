#include "report/query/kernel_functions.h"

#include "base/macros.h"
#include "base/text.h"
#include "report/query/event_ratios.h"

static const struct {
	enum kp_meaning meaning;
	const char *prefix;
} functions[] = {
	{ KP_MEANS_LOCK, "native_queued_spin_lock_slowpath" },
	{ KP_MEANS_LOCK, "__pv_queued_spin_lock_slowpath" },
	{ KP_MEANS_LOCK, "queued_spin_lock_slowpath" },
	{ KP_MEANS_LOCK, "queued_read_lock_slowpath" },
	{ KP_MEANS_LOCK, "queued_write_lock_slowpath" },
	{ KP_MEANS_LOCK, "pv_wait_" },
	{ KP_MEANS_LOCK, "kvm_wait" },
	{ KP_MEANS_LOCK, "_raw_spin_lock" },
	{ KP_MEANS_LOCK, "_raw_read_lock" },
	{ KP_MEANS_LOCK, "_raw_write_lock" },
	{ KP_MEANS_LOCK, "do_raw_spin_lock" },
	{ KP_MEANS_LOCK, "raw_spin_rq_lock" },
	{ KP_MEANS_LOCK, "osq_lock" },
	{ KP_MEANS_LOCK, "mutex_lock" },
	{ KP_MEANS_LOCK, "__mutex_lock" },
	{ KP_MEANS_LOCK, "mutex_spin_on_owner" },
	{ KP_MEANS_LOCK, "mutex_optimistic_spin" },
	{ KP_MEANS_LOCK, "rt_mutex_slowlock" },
	{ KP_MEANS_LOCK, "rt_spin_lock" },
	{ KP_MEANS_LOCK, "rtlock_slowlock" },
	{ KP_MEANS_LOCK, "rwsem_spin_on_owner" },
	{ KP_MEANS_LOCK, "rwsem_optimistic_spin" },
	{ KP_MEANS_LOCK, "rwsem_down_" },
	{ KP_MEANS_LOCK, "down_read" },
	{ KP_MEANS_LOCK, "down_write" },
	{ KP_MEANS_UNLOCK, "_raw_spin_unlock_irq" },
	{ KP_MEANS_UNLOCK, "_raw_read_unlock_irq" },
	{ KP_MEANS_UNLOCK, "_raw_write_unlock_irq" },
	{ KP_MEANS_UNLOCK, "raw_spin_rq_unlock_irq" },
	{ KP_MEANS_UNLOCK, "arch_local_irq_enable" },
	{ KP_MEANS_UNLOCK, "arch_local_irq_restore" },
	{ KP_MEANS_SYSCALL_ENTRY, "do_syscall_64" },
	{ KP_MEANS_SYSCALL_ENTRY, "entry_SYSCALL_64" },
	{ KP_MEANS_SYSCALL_ENTRY, "syscall_enter_from_user_mode" },
	{ KP_MEANS_SYSCALL_ENTRY, "el0_svc" },
	{ KP_MEANS_SYSCALL_EXIT, "syscall_exit_to_user_mode" },
	{ KP_MEANS_SYSCALL_EXIT, "syscall_return_via_sysret" },
	{ KP_MEANS_FAULT_ENTRY, "do_user_addr_fault" },
	{ KP_MEANS_FAULT_ENTRY, "asm_exc_page_fault" },
	{ KP_MEANS_FAULT_ENTRY, "el0_da" },
	{ KP_MEANS_TASK_SWITCH, "finish_task_switch" },
	{ KP_MEANS_IRQ_HANDLERS, "handle_softirqs" },
	{ KP_MEANS_IRQ_HANDLERS, "__do_softirq" },
};

/* arm64 masks the counter's interrupt too, unless the kernel was set up to use pseudo-NMIs. In that
 * case few hits land where interrupts are turned on, so little is explained wrongly. */
bool kp_is_maskable_timer(const struct kp_profile *profile, size_t event)
{
	return profile->events[event].kind == KP_EVENT_CPU_TIME ||
	       (strcmp(profile->run.machine ?: "", "aarch64") == 0 &&
		kp_counts_cycles(&profile->events[event]));
}

enum kp_meaning kp_bin_meaning(const struct kp_profile *profile, const struct kp_bin *bin)
{
	const struct kp_function *function = kp_bin_host_function(profile, bin);
	if (!function || kp_bin_module(profile, bin)->kind != KP_MODULE_KERNEL)
		return KP_MEANS_ITSELF;
	bool is_timer = kp_is_maskable_timer(profile, bin->key.event);
	for (size_t i = 0; i < KP_COUNT(functions); i++) {
		if ((is_timer || functions[i].meaning == KP_MEANS_LOCK) &&
		    kp_starts_with(function->name, functions[i].prefix))
			return functions[i].meaning;
	}
	return KP_MEANS_ITSELF;
}

const char *kp_meaning_text(enum kp_meaning meaning)
{
	static const char *const texts[KP_MEANING_COUNT] = {
		[KP_MEANS_LOCK] = "waiting for a lock",
		[KP_MEANS_UNLOCK] = "holding a lock with interrupts off",
		[KP_MEANS_SYSCALL_ENTRY] = "entering the kernel for system calls",
		[KP_MEANS_SYSCALL_EXIT] = "returning from system calls",
		[KP_MEANS_FAULT_ENTRY] = "entering the kernel for page faults",
		[KP_MEANS_TASK_SWITCH] = "switching between tasks",
		[KP_MEANS_IRQ_HANDLERS] = "taking interrupts",
	};
	return texts[meaning];
}

bool kp_bin_had_irqs_off(const struct kp_profile *profile, const struct kp_bin *bin)
{
	if (!kp_context_is_kernel_mode(bin->key.context) ||
	    !kp_is_maskable_timer(profile, bin->key.event))
		return false;
	enum kp_meaning meaning = kp_bin_meaning(profile, bin);
	if (meaning != KP_MEANS_ITSELF)
		return meaning == KP_MEANS_UNLOCK;
	/* If the kernel's code could be read, the clues list the sites that enable interrupts. */
	const struct kp_site *site = kp_bin_site(profile, bin);
	KP_EACH(clue, &profile->clues) {
		if (clue->number == kp_bin_address(profile, bin) &&
		    clue->kind == KP_CLUE_IRQ_ENABLE &&
		    clue->function == kp_site_host(profile, site))
			return true;
	}
	return bin->key.irqs_off;
}

bool kp_bin_to_lock_user(const struct kp_profile *profile, struct kp_bin *bin)
{
	while (kp_bin_to_caller(profile, bin)) {
		enum kp_meaning meaning = kp_bin_meaning(profile, bin);
		if (meaning != KP_MEANS_LOCK && meaning != KP_MEANS_UNLOCK)
			return kp_bin_function(profile, bin);
	}
	return false;
}
