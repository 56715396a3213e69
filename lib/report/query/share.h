/* share.h - the share of some bins, in a profile that may have any number of events.
 *
 * Events differ in unit and in period, so their hits cannot be added or averaged. A share is kept
 * for each event. It is notable if it is notable in any event that has enough hits, and its text
 * says in which. Every note that gives a share of the hits gets it from here.
 */
#ifndef KP_REPORT_QUERY_SHARE_H
#define KP_REPORT_QUERY_SHARE_H

#include "report/query/group_by.h"

/* A zeroed share is empty. */
struct kp_share {
	const struct kp_bin *bin; /* the first that was added; it must outlive the share */
	uint64_t hits; /* of all events: a number of samples, and not a part of a whole */
	uint64_t weight[KP_MAX_EVENTS];
};

void kp_share_add(struct kp_share *share, const struct kp_bin *bin);
void kp_share_merge(struct kp_share *sum, const struct kp_share *part);

/* The share of the selected bins. */
struct kp_share kp_share_of(const struct kp_view *view, struct kp_selection selection);

/* The event in which the share is largest, and the share of that event. */
uint8_t kp_share_event(const struct kp_view *view, const struct kp_share *share);
double kp_share_percent(const struct kp_view *view, const struct kp_share *share);

static inline bool kp_share_is_notable(const struct kp_view *view, const struct kp_share *share)
{
	return kp_share_percent(view, share) >= KP_NOTABLE_PERCENT;
}

struct kp_share_text {
	char text[3 * KP_EVENT_NAME_SIZE];
};

/* For the noun "hits", gives "12.0% of hits". If several events have hits, gives "12.0% of cycles
 * hits", and adds " and 80.0% of cache-misses hits" if that is notably more than the main event's.
 */
struct kp_share_text kp_share_format(const struct kp_view *view, const struct kp_share *share,
				     const char *noun);

typedef KP_VEC(struct kp_share) kp_shares;

/* Fills an empty list with a share for each identity that the selected bins have, the largest
 * first. Any field's identity function will do. False if memory ran out. */
bool kp_shares_by(kp_shares *list, const struct kp_view *view,
		  uint64_t (*identity)(const struct kp_view *view, const struct kp_bin *bin),
		  struct kp_selection selection);

#endif
