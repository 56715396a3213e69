/* drivers.h - charge a hit in the kernel to whoever asked for the work.
 *
 * That is the nearest driver on the stack: a loadable module, a BPF program, or built-in code with
 * that role. With none, it is the nearest service, and with none of those, [kernel].
 */
#ifndef KP_SPACE_KERNEL_DRIVERS_H
#define KP_SPACE_KERNEL_DRIVERS_H

#include "space/kernel/kernel.h"

struct kp_drivers;

/* The kernel and the catalog must outlive the result.
 * NULL if memory ran out. */
struct kp_drivers *kp_drivers_create(struct kp_kernel *kernel, struct kp_catalog *catalog);
void kp_drivers_destroy(struct kp_drivers *drivers); /* accepts NULL */

/* Looks at only `depth` entries of the chain, so that an interrupt's work is never charged to what
 * it interrupted. *driver is an index in the catalog. False if memory ran out. */
bool kp_drivers_charge(struct kp_drivers *drivers, const struct kp_record *sample, size_t depth,
		       uint32_t *driver);

#endif
