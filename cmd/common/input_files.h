/* input_files.h - read the profiles and recordings that kprof report and kprof diff are given. */
#ifndef KP_CMD_COMMON_INPUT_FILES_H
#define KP_CMD_COMMON_INPUT_FILES_H

#include "common/options.h"

/* Checks the operands and the options against each other. A failure is a usage error. */
int kp_check_file_options(struct kp_options *options, struct kp_error *err);

/* Reads files into a zeroed profile: merged, filtered and symbolized as the options ask. */
int kp_read_files(const struct kp_options *options, const char *const *paths, size_t count,
		  struct kp_profile *profile, struct kp_error *err);

#endif
