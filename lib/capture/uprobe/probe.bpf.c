/* probe.bpf.c - the program that runs at each probe: write a sample, and slow a caller that makes
 * samples faster than kprof reads them.
 *
 * The kernel lends its helpers only to code whose licence is compatible with version 2 of the GPL.
 * SPDX-License-Identifier: GPL-2.0-or-later
 */
#include <linux/bpf.h>
#include <linux/errno.h>

#include <bpf/bpf_helpers.h>

#include "capture/uprobe/probe_abi.h"

/* Clock reads in one spin, at 30 to 50 ns each. The verifier walks every iteration. */
enum {
	SOFT_SPIN = 4096,
	HARD_SPIN = 32768,
};

char program_license[] SEC("license") = "GPL";

const volatile struct kp_probe_settings settings;

/* The output events, at event * cpu_count + cpu. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(int));
} outputs SEC(".maps");

/* By CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct kp_probe_backlog);
} backlogs SEC(".maps");

/* Returns the time that it took. */
static __u64 spin(__u64 reads)
{
	__u64 start = bpf_ktime_get_ns();
	while (--reads)
		bpf_ktime_get_ns();
	return bpf_ktime_get_ns() - start;
}

SEC("uprobe") int kprof(void *registers)
{
	__u64 cookie = bpf_get_attach_cookie(registers);
	__u32 cpu = bpf_get_smp_processor_id();
	__u64 output = (__u8)(cookie >> KP_COOKIE_EVENT_SHIFT) * settings.cpu_count + cpu;
	long status = bpf_perf_event_output(registers, &outputs, output, &cookie, sizeof cookie);
	/* The output event is disabled, or this CPU is not sampled. */
	if (status == -EOPNOTSUPP || status == -ENOENT)
		return 0;

	struct kp_probe_backlog *backlog = bpf_map_lookup_elem(&backlogs, &cpu);
	if (!backlog)
		return 0;
	__sync_fetch_and_add(&backlog->samples, 1);
	__u64 samples = *(volatile __u64 *)&backlog->samples;
	if (samples > settings.soft_limit)
		__sync_fetch_and_add(&backlog->throttled,
				     spin(samples > settings.hard_limit ? HARD_SPIN : SOFT_SPIN));
	return 0;
}
