/* options.h - the options of kp_symbolize() and kp_resymbolize(). */
#ifndef KP_SYMBOLIZE_OPTIONS_H
#define KP_SYMBOLIZE_OPTIONS_H

#include "symbolize/client.h"

struct kp_symbolize_options {
	struct kp_debug_search *search;
	struct kp_resident *resident; /* or NULL */
	struct kp_lookup_progress progress;
	struct kp_symbolize_extras extras;
	bool brief;        /* find only names: no clues and no packages */
	uint64_t min_hits; /* a module with fewer hits is not read at all */
};

#endif
