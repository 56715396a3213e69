/* pprof.h - save a profile as a gzipped pprof message, and load it. See kprof-formats(5). */
#ifndef KP_PROFILE_PPROF_PPROF_H
#define KP_PROFILE_PPROF_PPROF_H

#include "capture/perfdata/file.h"
#include "profile/data/profile.h"

/* Sorts the profile's bins, so that they compress well. If a write fails, err->errnum says why. */
int kp_profile_save(struct kp_profile *profile, int fd, struct kp_error *err);

/* True if a file that starts with these bytes is gzipped, and so may be a saved profile. */
bool kp_is_saved_profile(struct kp_cursor head);

/* Saved files may be concatenated, so a loader reads one profile after another from its input. */
struct kp_loader;

struct kp_loader *kp_loader_create(struct kp_input input); /* NULL if memory ran out */
void kp_loader_destroy(struct kp_loader *loader);          /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_loader, kp_loader_destroy)

/* Reads the next profile into a newly initialised one. A file that is truncated among its bins
 * gives the bins that it has, and a warning. */
int kp_loader_next(struct kp_loader *loader, struct kp_profile *profile, struct kp_error *err);

bool kp_loader_has_more(const struct kp_loader *loader);

#endif
