/* lines.h - the steps of naming that bring source lines and code into a profile. */
#ifndef KP_SYMBOLIZE_LINES_H
#define KP_SYMBOLIZE_LINES_H

#include "symbolize/symbolize.h"

/* Gives each lookup its share of what is wanted, and the files that hold its DWARF. */
void kp_lines_prepare(struct kp_profile *profile, const struct kp_symbolize_options *naming,
		      struct kp_lookup *lookups, size_t count);

/* Moves the lines and excerpts of an answer into the profile, where its functions start at
 * `first_function`. Its probes then have the profile's ids. False if memory ran out. */
bool kp_lines_take(struct kp_profile *profile, struct kp_lookup *lookup, uint32_t first_function);

#endif
