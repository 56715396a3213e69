/* input_files.h - what the subcommands that read profiles have in common. */
#ifndef KP_CMD_COMMON_INPUT_FILES_H
#define KP_CMD_COMMON_INPUT_FILES_H

#include "common/options.h"

/* Checks the files and the options against each other. A failure is a misuse. */
int kp_complete_files(struct kp_options *options, struct kp_error *err);

/* Reads some files into a zeroed profile: merged, filtered and named as the options ask. */
int kp_read_files(const struct kp_options *options, const char *const *paths, size_t count,
		  struct kp_profile *profile, struct kp_error *err);

#endif
