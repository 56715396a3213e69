/* sample_interval.h - kprof -I: a report on each interval, with no gap between them. */
#ifndef KP_CMD_SAMPLE_INTERVAL_H
#define KP_CMD_SAMPLE_INTERVAL_H

#include "common/options.h"

/* Checks the options that concern -I, whether or not it was given. A failure is a usage error. */
int kp_check_interval_options(const struct kp_options *options, struct kp_error *err);

/* Returns the exit status. */
int kp_run_intervals(struct kp_options *options);

#endif
