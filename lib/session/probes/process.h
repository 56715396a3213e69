/* process.h - one process of the target, and the probes that it has been given. */
#ifndef KP_SESSION_PROBES_PROCESS_H
#define KP_SESSION_PROBES_PROCESS_H

#include "capture/uprobe/uprobes.h"
#include "session/probes/point_cache.h"

struct kp_probed_process {
	pid_t pid;
	pid_t anchor;          /* the thread that its probes hang on */
	bool by_descent;       /* it stays in the target whatever it runs */
	bool held;             /* the warden has all its threads */
	bool late;             /* it may have made calls before their probes were in place */
	uint64_t looked_at;    /* when its mappings were last read */
	uint64_t mapped_since; /* when it first mapped a file after that, or 0 */
	uint64_t ended_at;     /* or left the target; 0 until then */
	KP_VEC(struct kp_probed_file {
		uint64_t device;
		uint64_t inode;
		uint64_t last_seen;     /* 0 if it was mapped only by an earlier program */
		struct kp_range loader; /* where it is mapped, if it has a bell */
		bool has_bell;
		kp_links links;
	}) files;
};

/* Gives it the probes for each file that it has mapped since the last call. Returns how many files
 * got some that count, or -1 if memory ran out. */
int kp_probed_process_update(struct kp_probed_process *process, struct kp_point_cache *spotter,
			     struct kp_uprobes *uprobes);

/* Call it when the process has begun a new program. Probes stay, since the files may come again. */
void kp_probed_process_exec(struct kp_probed_process *process);

/* Takes out all its probes. Wait for that if it is to be given new ones. */
void kp_probed_process_detach(struct kp_probed_process *process, bool wait);

/* True if the address is in its dynamic linker. */
bool kp_probed_process_in_loader(const struct kp_probed_process *process, uint64_t address);

#endif
