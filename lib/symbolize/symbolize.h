/* symbolize.h - find the function of every site. */
#ifndef KP_SYMBOLIZE_SYMBOLIZE_H
#define KP_SYMBOLIZE_SYMBOLIZE_H

#include "code/debuginfo/debugfile.h"
#include "profile/data/profile.h"
#include "space/machine.h"
#include "symbolize/lookup.h"

struct kp_symbolize_options {
	struct kp_debug_search *search;
	struct kp_lookup_progress progress;
	struct kp_symbolize_extras extras;
	bool brief;        /* names are enough: no clues, and no packages */
	uint64_t min_hits; /* a module that has fewer is not read at all */
};

/* Turns file offsets into addresses, and fills in the profile's functions and clues.
 * A module that cannot be named is no failure: its entry says why. */
int kp_symbolize(struct kp_profile *profile, struct kp_machine *space,
		 const struct kp_symbolize_options *naming, struct kp_error *err);

#endif
