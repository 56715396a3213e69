/* terms.h - the terms between the slashes of "cpu/event=0xc0,inv/" or "cycles/period=1000/". */
#ifndef KP_CAPTURE_EVENTS_TERMS_H
#define KP_CAPTURE_EVENTS_TERMS_H

#include "capture/events/pmu.h"

/* Applies a list of terms to an event, from left to right, and modifies the list. If `pmu` is NULL,
 * the only valid terms are period, freq and name. */
int kp_terms_apply(struct kp_event *event, const struct kp_pmu *pmu, char *list,
		   struct kp_error *err);

/* True if the text starts with a term that sets the rate. */
bool kp_terms_is_rate(const char *text);

/* Parses a raw code, such as "r01c2". False if the text is not a raw code. */
bool kp_terms_raw_code(const char *text, __u64 *config);

#endif
