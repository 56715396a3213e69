/* write_result.h - write the result of a run, without losing it if a file cannot be written. */
#ifndef KP_CMD_COMMON_WRITE_RESULT_H
#define KP_CMD_COMMON_WRITE_RESULT_H

#include "common/savefile.h"

typedef int kp_result_writer(const struct kp_options *options, const void *result,
			     struct kp_writer *writer, struct kp_error *err);

/* If the result cannot be written to its file, this fails, but writes the result to stdout; or to
 * stderr, if the saved profile goes to stdout. */
int kp_write_result(const struct kp_options *options, kp_result_writer *write, const void *result,
		    struct kp_output *output, struct kp_error *err);

/* Saves the profile if -w was given, and then writes the report with kp_write_result(), even if
 * saving failed. The notes go to stderr unless the report includes them. */
int kp_save_and_write_report(const struct kp_options *options, struct kp_profile *profile,
			     struct kp_savefile *savefile, struct kp_output *output,
			     struct kp_error *err);

#endif
