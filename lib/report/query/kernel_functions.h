/* kernel_functions.h - kernel functions whose hits mean something other than their names say. */
#ifndef KP_REPORT_QUERY_KERNEL_FUNCTIONS_H
#define KP_REPORT_QUERY_KERNEL_FUNCTIONS_H

#include "profile/data/profile.h"

/* A timer cannot fire while interrupts are off, so its hits gather where they are turned on. That
 * is the reason for every meaning after KP_MEANS_LOCK. */
enum kp_meaning {
	KP_MEANS_ITSELF,
	KP_MEANS_LOCK,   /* taking a lock, or waiting for a lock */
	KP_MEANS_UNLOCK, /* the end of a critical section that had interrupts off */
	KP_MEANS_SYSCALL_ENTRY,
	KP_MEANS_SYSCALL_EXIT,
	KP_MEANS_FAULT_ENTRY,
	KP_MEANS_TASK_SWITCH,
	KP_MEANS_IRQ_HANDLERS,
	KP_MEANING_COUNT,
};

/* True if the event measures busy time, and cannot sample while interrupts are off. */
bool kp_is_maskable_timer(const struct kp_profile *profile, size_t event);

enum kp_meaning kp_bin_meaning(const struct kp_profile *profile, const struct kp_bin *bin);

/* What the time was spent on, as in "the time was spent ...". NULL for KP_MEANS_ITSELF. */
const char *kp_meaning_text(enum kp_meaning meaning);

/* True if a timer's hits stand for time in which a lock or the code itself kept interrupts off. */
bool kp_bin_had_irqs_off(const struct kp_profile *profile, const struct kp_bin *bin);

/* Moves a copy of a bin out of the locking functions, to the function that used the lock. False if
 * the stack does not reach it. */
bool kp_bin_to_lock_user(const struct kp_profile *profile, struct kp_bin *bin);

#endif
