/* annotate.h - build the listings of some functions, from the profile alone.
 *
 * A worker disassembles the code, so ask for all the functions in one call. With --inline, a
 * listing is of a host: the real function that holds the inlined code. See kp_site_host().
 */
#ifndef KP_REPORT_ANNOTATE_ANNOTATE_H
#define KP_REPORT_ANNOTATE_ANNOTATE_H

#include "report/annotate/listing.h"
#include "report/query/group_by.h"

struct kp_listings {
	KP_VEC(struct kp_listing) list;
	struct kp_strings *strings;
};

/* Makes a listing, with the hits of one event, for each of `count` function indices, in order. Call
 * kp_listings_deinit() even after a failure. */
int kp_listings_init(struct kp_listings *listings, const struct kp_view *view, uint8_t event,
		     const uint32_t *functions, size_t count, struct kp_error *err);
void kp_listings_deinit(struct kp_listings *listings); /* accepts zeroed listings */

typedef KP_VEC(uint32_t) kp_function_indices;

/* Adds the host of a bin's function, unless the list has it. For an inlined function, adds the
 * `max` hosts in which it has the most hits. False if memory ran out. */
bool kp_add_hosts(const struct kp_view *view, const struct kp_bin *bin, size_t max,
		  kp_function_indices *functions);

/* Groups bins by host. Every bin must have a function. */
extern const struct kp_grouping kp_by_host;

/* A sentence that goes with every annotation. */
extern const char kp_skid_explanation[];

#endif
