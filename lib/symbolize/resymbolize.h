/* resymbolize.h - symbolize the unnamed sites of a saved profile from newly available files. */
#ifndef KP_SYMBOLIZE_RESYMBOLIZE_H
#define KP_SYMBOLIZE_RESYMBOLIZE_H

#include "symbolize/symbolize.h"

/* Does nothing unless the user gave a path or a debuginfod server. A file is used only if it has a
 * module's build id. A name that was verified when the profile was taken never changes. */
int kp_resymbolize(struct kp_profile *profile, const struct kp_symbolize_options *options,
		   struct kp_error *err);

#endif
