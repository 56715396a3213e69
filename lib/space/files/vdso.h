/* vdso.h - copy the vDSO, the library that the kernel maps into each process and that has no file.
 *
 * A kernel has one vDSO for each word size, and all processes of that size share it.
 */
#ifndef KP_SPACE_FILES_VDSO_H
#define KP_SPACE_FILES_VDSO_H

#include "space/files/open_mapped.h"

#define KP_VDSO "[vdso]"

/* Only a 32-bit process has its vDSO at an address that fits in 32 bits. */
static inline bool kp_vdso_is_32_bit(uint64_t start)
{
	return start <= UINT32_MAX;
}

/* Opens a copy of kprof's own vDSO. */
int kp_open_vdso(struct kp_open_file *file, struct kp_error *err);

/* Opens a copy of the vDSO of a thread of a 32-bit process, read from its memory. */
int kp_open_vdso32(pid_t tid, struct kp_open_file *file, struct kp_error *err);

#endif
