/* signals.h - make SIGINT, SIGTERM and SIGHUP end the run, and not kprof.
 *
 * A signal often arrives twice, as from timeout(1) or a closing terminal. So a signal within a
 * second of the end of the run is ignored, and only a later signal kills kprof.
 */
#ifndef KP_CMD_COMMON_SIGNALS_H
#define KP_CMD_COMMON_SIGNALS_H

#include "base/error.h"

/* Returns a descriptor that becomes readable at the first signal, or -1. A signal that was ignored
 * when kprof started stays ignored. */
int kp_catch_signals(struct kp_error *err);

/* Records that the run has ended, if no signal ended it. */
void kp_signals_run_ended(void);

/* Makes exceeding ulimit -f a write error, and not a silent death. The limit also applies to files
 * in memory. A COMMAND would inherit the setting, so fork it first. */
void kp_ignore_sigxfsz(void);

#endif
