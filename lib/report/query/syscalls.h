/* syscalls.h - find in a kernel callchain the system call or the fault that entered the kernel.
 *
 * A sample does not hold the number of the call, so its name comes from the call's own function.
 */
#ifndef KP_REPORT_QUERY_SYSCALLS_H
#define KP_REPORT_QUERY_SYSCALLS_H

#include "profile/data/profile.h"

#define KP_FAULT "[fault]"

/* Returns an interned name such as "read"; KP_FAULT for a page fault outside any call; or NULL. */
const char *kp_bin_syscall(const struct kp_profile *profile, const struct kp_bin *bin);

/* True if the bin's own function only passes control from the kernel's entry to a handler. */
bool kp_bin_is_entry_code(const struct kp_profile *profile, const struct kp_bin *bin);

#endif
