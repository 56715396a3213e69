/* savefile.h - where -w puts a profile.
 *
 * The place is checked before the work starts. A regular file is then written under another name,
 * for its owner alone, and renamed: a reader finds the old profile or the new, and never a part.
 */
#ifndef KP_CMD_COMMON_SAVEFILE_H
#define KP_CMD_COMMON_SAVEFILE_H

#include "base/file.h"
#include "common/options.h"
#include "common/output.h"

struct kp_savefile {
	const char *name;     /* as it was given; NULL if nothing is to be saved */
	struct kp_path place; /* of a regular file, with no symbolic link at its end */
	FILE *stream;         /* anything else: stdout, a pipe or a device */
};

/* Opens the report's output too, which is stderr if the profile has stdout. */
int kp_savefile_init(struct kp_savefile *file, const struct kp_options *options,
		     struct kp_output *output, struct kp_error *err);
void kp_savefile_deinit(struct kp_savefile *file); /* accepts a zeroed one */

/* Does nothing if nothing is to be saved. */
int kp_savefile_write(struct kp_savefile *file, struct kp_profile *profile, struct kp_error *err);

/* What naming must gather, for the report and for saving. This refers to the options. */
struct kp_symbolize_extras kp_extras_of(const struct kp_options *options);

#endif
