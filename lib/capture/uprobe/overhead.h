/* overhead.h - measure what a probe costs each call, by placing some in kprof itself. */
#ifndef KP_CAPTURE_UPROBE_OVERHEAD_H
#define KP_CAPTURE_UPROBE_OVERHEAD_H

#include "capture/uprobe/uprobes.h"

/* By what the kernel does with the function's first instruction. Both are 0 if unknown. */
struct kp_uprobe_overhead {
	uint64_t emulated, stepped;
};

/* The event must be on. Its samples from these calls are tagged with no process. */
struct kp_uprobe_overhead kp_uprobe_overhead_measure(struct kp_uprobes *uprobes, uint32_t event);

#endif
