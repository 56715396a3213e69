/* probe_abi.h - what probe.bpf.c shares with the rest of kprof.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */
#ifndef KP_CAPTURE_UPROBE_PROBE_ABI_H
#define KP_CAPTURE_UPROBE_PROBE_ABI_H

#include <linux/types.h>

/* A probe's BPF cookie is the raw data of its samples. Its event is 8 bits at this position. */
enum {
	KP_COOKIE_EVENT_SHIFT = 24
};

/* The program's counters for one CPU, padded to a cache line. */
struct kp_probe_backlog {
	__u64 samples;   /* written or lost, and not yet drained */
	__u64 throttled; /* time spent spinning */
	__u64 padding[6];
};

struct kp_probe_settings {
	__u32 cpu_count;
	__u32 soft_limit, hard_limit; /* throttle at a backlog above these */
};

#endif
