/* short_io.h - build the system call that transfers the rest of an interrupted read or write.
 *
 * This is done only for calls that never return a short count except on an error or a signal.
 * Asking any other call for more might block for ever.
 */
#ifndef KP_CAPTURE_PTRACE_SHORT_IO_H
#define KP_CAPTURE_PTRACE_SHORT_IO_H

#include "capture/ptrace/regs.h"

/* A quick test: false for a system call number that is never resumed. */
bool kp_short_io_is_known(long number);

/* Builds the call that continues after `done` bytes. False if `call` must not be resumed. */
bool kp_short_io_remainder(const struct kp_regs *regs, const struct kp_syscall *call, uint64_t done,
			   struct kp_syscall *rest);

#endif
