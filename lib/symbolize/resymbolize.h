/* resymbolize.h - name what a saved profile left unnamed, from files that have been found since. */
#ifndef KP_SYMBOLIZE_RESYMBOLIZE_H
#define KP_SYMBOLIZE_RESYMBOLIZE_H

#include "symbolize/symbolize.h"

/* Does nothing unless the search was given a place or a server. A file counts only if it has the
 * build id of a module, and a name that was checked when the profile was taken is never changed. */
int kp_resymbolize(struct kp_profile *profile, const struct kp_symbolize_options *naming,
		   struct kp_error *err);

#endif
