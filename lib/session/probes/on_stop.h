/* on_stop.h - give a process its probes while the warden holds it.
 *
 * That is when it is born, when it runs a new program, and when a bell in its dynamic linker says
 * that it has mapped libraries; so none of its calls is missed.
 */
#ifndef KP_SESSION_PROBES_ON_STOP_H
#define KP_SESSION_PROBES_ON_STOP_H

#include "session/probes/processes.h"

/* Attends to some of the threads that are held, and lets them run on. */
int kp_handle_stops(struct kp_probed_processes *members, struct kp_error *err);

#endif
