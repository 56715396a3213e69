/* write_result.h - write the report on a profile, and its notes where the report has no room for
 * them.
 */
#ifndef KP_CMD_COMMON_WRITE_RESULT_H
#define KP_CMD_COMMON_WRITE_RESULT_H

#include "common/savefile.h"

typedef int kp_result_writer(const struct kp_options *options, const void *result,
			     struct kp_writer *page, struct kp_error *err);

/* If a result cannot be written to its file, these fail, but write it to stdout; or to stderr, if
 * the saved profile has that. */
int kp_write_result(const struct kp_options *options, kp_result_writer *write, const void *result,
		    struct kp_output *output, struct kp_error *err);

/* Saves the profile if that was asked for, and then does the same. A failure to save is returned
 * once the report is out. */
int kp_save_and_write_report(const struct kp_options *options, struct kp_profile *profile,
			     struct kp_savefile *savefile, struct kp_output *output,
			     struct kp_error *err);

#endif
