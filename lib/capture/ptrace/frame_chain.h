/* frame_chain.h - follow a stopped thread's frame pointers, as the kernel does for a perf sample.
 */
#ifndef KP_CAPTURE_PTRACE_FRAME_CHAIN_H
#define KP_CAPTURE_PTRACE_FRAME_CHAIN_H

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "capture/ptrace/reported_maps.h"
#include "capture/tracee/regs.h"

/* In the form of kp_sample.callchain. */
struct kp_frame_chain {
	uint64_t words[PERF_MAX_STACK_DEPTH + 1];
	size_t count;
};

/* `copy` has the bytes above the stack pointer; other memory is read from the thread. The chain
 * ends before the first return address that is not in `maps`. */
void kp_follow_frame_pointers(const struct kp_regs *regs, struct kp_cursor copy,
			      const struct kp_reported_maps *maps, struct kp_frame_chain *chain);

#endif
