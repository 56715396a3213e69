/* bpf_program.h - the bpf system call, and the program that runs at each probe.
 *
 * Each function returns a descriptor, or -1 with errno set.
 */
#ifndef KP_CAPTURE_UPROBE_BPF_PROGRAM_H
#define KP_CAPTURE_UPROBE_BPF_PROGRAM_H

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A probe's cookie is its sample's raw data. This is the lowest of the eight bits of its event. */
enum {
	KP_COOKIE_EVENT_SHIFT = 24
};

/* What the program keeps for each CPU, in a cache line of its own. */
struct kp_probe_backlog {
	uint64_t waiting; /* samples written or lost, and not yet drained */
	uint64_t braked;  /* time spent spinning */
	uint64_t unused[6];
};

struct kp_bpf_settings {
	int outlets; /* a map of perf events, at event * cpu_count + cpu */
	int gauges;  /* a map of those above, by CPU */
	uint32_t cpu_count;
	uint32_t brake_gently, brake_hard; /* when more samples than this are waiting */
};

/* An array with 32-bit keys. */
int kp_bpf_map(enum bpf_map_type type, uint32_t value_size, uint32_t count, uint32_t flags);
int kp_bpf_store(int map, uint32_t key, const void *value); /* returns 0 or -1 */

/* A program serves only one of the two kinds of link below. */
int kp_bpf_load(const struct kp_bpf_settings *settings, bool for_many);

/* Links it to many places in a file, for one process. Linux 6.6. */
int kp_bpf_link_many(int program, pid_t pid, const char *path, const uint64_t *offsets,
		     const uint64_t *cookies, uint32_t count);

/* Links it to a perf event on one uprobe. Linux 5.15. */
int kp_bpf_link_one(int program, int event, uint64_t cookie);

#endif
