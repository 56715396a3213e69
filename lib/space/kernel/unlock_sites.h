/* unlock_sites.h - move a timer's hit from an unlock function to the code that held the lock.
 *
 * A tick that falls due inside spin_lock_irqsave() ... spin_unlock_irqrestore() arrives in the
 * unlock function, which did none of the work. The return address alone does not show who held the
 * lock, because the unlock is often a tail call. So the call before the return address is read from
 * /proc/kcore, and a hit that cannot be checked in this way stays where it is.
 */
#ifndef KP_SPACE_KERNEL_UNLOCK_SITES_H
#define KP_SPACE_KERNEL_UNLOCK_SITES_H

#include "base/containers/idmap.h"
#include "space/kernel/kernel.h"

/* A zeroed table moves no hit. */
struct kp_unlock_sites {
	struct kp_kernel *kernel;
	struct kp_kernel_names *names; /* NULL if the code cannot be read */
	struct kp_idmap *targets;      /* what is called before each return address; 0 if unknown */
	KP_VEC(uint64_t) callchain;    /* of the last sample that was moved */
};

/* The functions that return bool give false if memory ran out. */

/* The kernel must be the running kernel, and must outlive the table. */
bool kp_unlock_sites_init(struct kp_unlock_sites *sites, struct kp_kernel *kernel);
void kp_unlock_sites_deinit(struct kp_unlock_sites *sites);

/* If the sample can be moved, rewrites its address and callchain, and sets *moved. The callchain is
 * valid until the next call. */
bool kp_unlock_sites_move(struct kp_unlock_sites *sites, struct kp_record *sample, bool *moved);

#endif
