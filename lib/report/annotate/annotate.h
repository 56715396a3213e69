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

/* Makes a listing for each of `count` indices in the profile's functions, in their order, with the
 * hits of one event. With --inline, those are what kp_site_host() gives. Whatever the outcome,
 * *listings must be given to kp_listings_deinit(). */
int kp_listings_init(struct kp_listings *listings, const struct kp_view *view, uint8_t event,
		     const uint32_t *functions, size_t count, struct kp_error *err);
void kp_listings_deinit(struct kp_listings *listings); /* accepts zeroed listings */

typedef KP_VEC(uint32_t) kp_function_indices;

/* Adds the function to be listed for a bin, unless it is there. For an inlined one, these are the
 * `most` in which it has the most hits. False if memory ran out. */
bool kp_add_hosts(const struct kp_view *view, const struct kp_bin *bin, size_t most,
		  kp_function_indices *functions);

/* Groups bins by the function that holds their code; they must have one. */
extern const struct kp_grouping kp_by_host;

/* One sentence, to go with any annotation. */
extern const char kp_skid_explanation[];

#endif
