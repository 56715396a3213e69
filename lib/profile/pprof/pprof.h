/* pprof.h - write a profile to a file, and read it again. kprof-formats(5) describes the format. */
#ifndef KP_PROFILE_PPROF_PPROF_H
#define KP_PROFILE_PPROF_PPROF_H

#include "capture/perfdata/file.h"
#include "profile/data/profile.h"

/* Sorts the bins, so that they compress well. If a write fails, errnum says why. */
int kp_profile_save(struct kp_profile *profile, int fd, struct kp_error *err);

/* True if a file that starts with these bytes can only be a saved profile, if it is any. */
bool kp_is_saved_profile(struct kp_cursor head);

/* Files may be joined end to end, so one input can hold several profiles. */
struct kp_loader;

struct kp_loader *kp_loader_create(struct kp_input input); /* NULL if memory ran out */
void kp_loader_destroy(struct kp_loader *loader);          /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_loader, kp_loader_destroy)

/* Reads the next one into a newly initialised profile. One that is cut short among its hits gives
 * those that it has, and a warning. */
int kp_loader_next(struct kp_loader *loader, struct kp_profile *profile, struct kp_error *err);

bool kp_loader_has_more(const struct kp_loader *loader);

#endif
