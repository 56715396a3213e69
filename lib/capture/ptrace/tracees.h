/* tracees.h - the set of all tracees, followed through fork, exec, signals and exit. */
#ifndef KP_CAPTURE_PTRACE_TRACEES_H
#define KP_CAPTURE_PTRACE_TRACEES_H

#include "capture/ptrace/tracee.h"

bool kp_tracees_init(struct kp_tracer *tracer); /* false if memory ran out */

struct kp_tracee *kp_tracees_find(const struct kp_tracer *tracer, pid_t tid); /* or NULL */

/* Traces a thread and its future children, without stopping it. Returns 0 or an errno value. */
int kp_tracees_seize(struct kp_tracer *tracer, pid_t tid);

void kp_tracees_set_sampling(struct kp_tracer *tracer, bool on);
void kp_tracees_tick(struct kp_tracer *tracer);

/* Handles one ptrace-stop or exit, and restarts the tracee. False if there is none. */
bool kp_tracees_handle_stop(struct kp_tracer *tracer);

/* False while a tracee would get EINTR or a wrong result if the tracer exited. */
bool kp_tracees_can_detach(struct kp_tracer *tracer);

#endif
