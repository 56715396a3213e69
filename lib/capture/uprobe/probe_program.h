/* probe_program.h - load probe.bpf.c, and attach it to probes. A failure sets errno. */
#ifndef KP_CAPTURE_UPROBE_PROBE_PROGRAM_H
#define KP_CAPTURE_UPROBE_PROBE_PROGRAM_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "capture/uprobe/probe_abi.h"

struct kp_probe_program {
	struct kp_probe_settings settings;
	struct kp_probe_backlog *backlogs; /* by CPU; shared with the kernel */
	struct bpf_object *object;
	int single; /* a copy of the program for single links; -1 until it is needed */
};

/* Call kp_probe_program_deinit() even after a failure. */
bool kp_probe_program_init(struct kp_probe_program *program, struct kp_probe_settings settings,
			   uint32_t event_count);
void kp_probe_program_deinit(struct kp_probe_program *program);

/* Sends the samples of an event on a CPU to a perf event. */
bool kp_probe_program_connect(const struct kp_probe_program *program, uint32_t event, uint32_t cpu,
			      int output_fd);

/* Both return the descriptor of a link, or -1. */

/* Attaches to many offsets in a file, for one process (uprobe_multi). Needs Linux 6.6. */
int kp_probe_program_link_multi(const struct kp_probe_program *program, pid_t pid, const char *path,
				const uint64_t *offsets, const uint64_t *cookies, uint32_t count);

/* Attaches to the perf event of a single uprobe. Needs Linux 5.15. */
int kp_probe_program_link_single(struct kp_probe_program *program, int event, uint64_t cookie);

#endif
