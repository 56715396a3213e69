/* drivers.h - charge a kernel hit to the driver that requested the work.
 *
 * That is the innermost driver in the callchain: a kernel module, a BPF program, or a subsystem
 * with KP_ROLE_DRIVER. Failing that it is the innermost KP_ROLE_SERVICE, and failing that [kernel].
 * A module that is a library counts as a service: see module_deps.h.
 */
#ifndef KP_SPACE_KERNEL_DRIVERS_H
#define KP_SPACE_KERNEL_DRIVERS_H

#include "space/kernel/kernel.h"
#include "space/model/resolved_sample.h"

struct kp_drivers;

/* The kernel and the catalog must outlive the result. NULL if memory ran out. */
struct kp_drivers *kp_drivers_create(struct kp_kernel *kernel, struct kp_catalog *catalog);
void kp_drivers_destroy(struct kp_drivers *drivers); /* accepts NULL */

/* Sets the sample's `driver` and `driver_frames`. Examines only `depth` callchain entries, so that
 * an interrupt's work is never charged to the code that it interrupted. False if memory ran out. */
bool kp_drivers_charge(struct kp_drivers *drivers, const struct kp_record *sample, size_t depth,
		       struct kp_resolved_sample *resolved);

#endif
