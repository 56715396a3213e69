/* signals.h - SIGINT, SIGTERM and SIGHUP end the interval, and not kprof.
 *
 * A signal often comes twice, as from timeout(1) or a closing terminal. So one that comes soon
 * after the interval has ended is ignored, and only a later one ends kprof.
 */
#ifndef KP_CMD_COMMON_SIGNALS_H
#define KP_CMD_COMMON_SIGNALS_H

#include "base/error.h"

/* Returns a descriptor that becomes readable at the first signal, or -1. A signal that was ignored
 * when kprof started stays ignored. */
int kp_catch_signals(struct kp_error *err);

/* Says that the interval has ended for some other reason. */
void kp_signals_interval_ended(void);

/* Makes exceeding ulimit -f an error like a full disk, and not a silent death. It counts files in
 * memory too. A COMMAND would inherit this, so that must have been started first. */
void kp_survive_file_limit(void);

#endif
