/* short_io.h - the system calls that move fewer bytes than they would have, if a stop comes.
 *
 * Only those are taken up that could not have been short of their own accord, short of an error:
 * to ask for more of any other might block for ever.
 */
#ifndef KP_CAPTURE_PTRACE_SHORT_IO_H
#define KP_CAPTURE_PTRACE_SHORT_IO_H

#include "capture/ptrace/regs.h"

/* A quick test: false for the numbers of calls that are never taken up. */
bool kp_short_io_is_known(long number);

/* Makes the call that moves the next part, when `done` bytes have been. False if there is none. */
bool kp_short_io_rest(const struct kp_regs *stopped, const struct kp_syscall *call, uint64_t done,
		      struct kp_syscall *rest);

#endif
