/* tracees.h - all the traced threads, followed through forks, execs, signals and exits.
 *
 * It lasts as long as the tracer's process does, and so is never released.
 */
#ifndef KP_CAPTURE_PTRACE_TRACEES_H
#define KP_CAPTURE_PTRACE_TRACEES_H

#include "base/containers/idmap.h"
#include "capture/ptrace/tracee.h"

struct kp_tracees {
	struct kp_tracer_state tracing;
	struct kp_idmap *threads;   /* struct kp_tracee, by tid */
	struct kp_idmap *processes; /* by pid */
	size_t thread_count;
	uint64_t ticks;
	char demoted[KP_NAME_SIZE]; /* as in struct kp_tracer_reply */
};

/* Records are posted to the descriptor. False if memory ran out. */
bool kp_tracees_init(struct kp_tracees *family, const struct kp_plan *plan, int records);

bool kp_tracees_has(const struct kp_tracees *family, pid_t tid);

/* Traces a thread and all that it starts, without stopping it. Returns 0 or an errno value. */
int kp_tracees_attach(struct kp_tracees *family, pid_t tid);

void kp_tracees_set_sampling(struct kp_tracees *family, bool on);
void kp_tracees_tick(struct kp_tracees *family);

/* Deals with one thread that has stopped or ended. False if there is none. */
bool kp_tracees_handle_stop(struct kp_tracees *family);

/* True if the tracer can end without any thread being the worse for it. */
bool kp_tracees_is_settled(struct kp_tracees *family);

#endif
