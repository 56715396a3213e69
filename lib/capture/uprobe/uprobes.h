/* uprobes.h - breakpoints on the functions of chosen processes, each hit of which is a sample.
 *
 * A perf event on a uprobe cannot be inherited: the child's fork would fail. With one on each
 * thread, every call would run the handlers of all the threads. So a probe belongs to a process,
 * and runs a few instructions of BPF that write a sample to an outlet: an ordinary perf event, one
 * for each CPU, which shares the sampler's rings. Other processes get no breakpoint. All of it
 * hangs on descriptors, so nothing outlives kprof.
 *
 * When a ring is more than half full, each call on that CPU is braked: it spins for a moment in the
 * kernel, so that a hot loop slows down before it loses samples.
 */
#ifndef KP_CAPTURE_UPROBE_UPROBES_H
#define KP_CAPTURE_UPROBE_UPROBES_H

#include <signal.h>
#include <sys/types.h>

#include "base/containers/vec.h"
#include "capture/sys/record.h"

enum {
	/* A probe with this for its event writes no sample, but sends the thread the signal below,
	 * which stops it if it is traced and by default does nothing if it is not. */
	KP_LOADER_PROBE = 255,
	KP_LOADER_SIGNAL = SIGURG,
	KP_MAX_POINTS = 1 << 24,
};

struct kp_uprobes;

/* What a sample says of the probe that wrote it. */
struct kp_probe_tag {
	uint32_t pid; /* an old kernel runs the probes of all processes that share the memory */
	uint32_t event;
	uint32_t point; /* the caller's own number, below KP_MAX_POINTS */
};

struct kp_uprobe {
	uint64_t offset; /* in the file; it must be that of an instruction */
	struct kp_probe_tag tag;
	int errnum; /* set if it could not be placed */
};

typedef KP_VEC(struct kp_uprobe) kp_uprobe_list;
typedef KP_VEC(int) kp_links; /* descriptors, which keep probes in place */

/* `room` is the number of samples that a ring holds. Fails, with the remedy, if this kernel or this
 * user cannot have probes. */
struct kp_uprobes *kp_uprobes_create(size_t event_count, size_t room, struct kp_error *err);
void kp_uprobes_destroy(struct kp_uprobes *uprobes); /* accepts NULL */

/* Fails as the first of those would. */
int kp_uprobes_try(struct kp_error *err);

/* Sends an event's samples on one CPU to this descriptor. */
int kp_uprobes_connect(struct kp_uprobes *uprobes, uint32_t event, uint32_t cpu, int outlet,
		       struct kp_error *err);

/* Places probes in a file that a process has mapped, for all its threads. They last as long as
 * `anchor`, one of those, does. False if memory ran out. */
bool kp_uprobes_attach(struct kp_uprobes *uprobes, pid_t pid, pid_t anchor, int file,
		       kp_uprobe_list *list, kp_links *links);

/* Takes probes out, and leaves the list empty. The kernel may take tens of milliseconds for each,
 * which the second does not wait for. */
void kp_links_close(kp_links *links);
void kp_links_close_async(kp_links *links);

/* Ask the first how many samples wait in a CPU's ring before draining it, and tell the second
 * afterwards, which releases the brakes. Both accept NULL. */
uint64_t kp_uprobes_backlog(const struct kp_uprobes *uprobes, uint32_t cpu);
void kp_uprobes_ack(struct kp_uprobes *uprobes, uint32_t cpu, uint64_t drained);

/* For how long calls have been braked, in all. */
uint64_t kp_uprobes_throttled(const struct kp_uprobes *uprobes);

/* False if the sample has none. */
bool kp_sample_tag(const struct kp_sample *sample, struct kp_probe_tag *tag);

#endif
