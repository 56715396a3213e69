/* pprof.h - save a profile as a gzipped pprof message, and load it. See kprof-formats(5). */
#ifndef KP_PROFILE_PPROF_PPROF_H
#define KP_PROFILE_PPROF_PPROF_H

#include "capture/perfdata/file.h"
#include "profile/data/profile.h"

/* Sorts the profile's bins, so that they compress well. If a write fails, err->errnum says why. */
int kp_profile_save(struct kp_profile *profile, int fd, struct kp_error *err);

/* True if a file that starts with these bytes is gzipped, and so may be a saved profile. */
bool kp_is_saved_profile(struct kp_cursor head);

/* Recordings are often sent in a tar archive. `head` should be a whole block. */
enum {
	KP_TAR_BLOCK_SIZE = 512
};

bool kp_is_tar(struct kp_cursor head);
int kp_refuse_tar(const char *name, struct kp_error *err); /* returns -1 */

/* Takes a profile that is freed on return, unless it has been moved out and zeroed. */
typedef int kp_profile_visitor(void *context, struct kp_profile *profile, struct kp_error *err);

/* Visits each profile in the input, since saved files may be concatenated, and stops at the first
 * failure. A file that is truncated among its bins gives the bins that it has, and a warning. */
int kp_profile_load(struct kp_input input, kp_profile_visitor *visit, void *context,
		    struct kp_error *err);

#endif
