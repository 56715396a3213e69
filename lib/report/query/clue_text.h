/* clue_text.h - put into words what is known about a function besides its name. */
#ifndef KP_REPORT_QUERY_CLUE_TEXT_H
#define KP_REPORT_QUERY_CLUE_TEXT_H

#include "profile/data/profile.h"

/* Each returns text that lives as long as the profile: "" if there is nothing to say, and NULL if
 * memory ran out. */

/* The clues about the unnamed function of a bin, in one line, the most informative first. */
const char *kp_bin_clue_text(const struct kp_profile *profile, const struct kp_bin *bin);

/* The first `count` aliases, separated by "; ". Names beyond `max_length` bytes are given by their
 * number. */
const char *kp_alias_text(const struct kp_profile *profile, const struct kp_aliases *aliases,
			  uint32_t count, size_t max_length);

#endif
