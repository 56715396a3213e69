/* framing.h - split a byte stream, which arrives in chunks of any size, into perf records. */
#ifndef KP_CAPTURE_PERFDATA_FRAMING_H
#define KP_CAPTURE_PERFDATA_FRAMING_H

#include <linux/perf_event.h>

#include "base/cursor.h"

/* Starts zeroed, at the beginning of a record. */
struct kp_framing {
	uint64_t to_skip; /* set this to skip data that follows a record */
	bool stuck;       /* a record was smaller than its header, so the rest cannot be parsed */
	size_t buffered;
	uint8_t partial[UINT16_MAX];
};

/* Takes the next record from *in, with its header. The record is valid until the next call, and may
 * be unaligned. False if more bytes are needed. */
bool kp_framing_next(struct kp_framing *framing, struct kp_cursor *in, struct kp_cursor *record);

static inline bool kp_framing_has_partial(const struct kp_framing *framing)
{
	return framing->buffered || framing->to_skip;
}

#endif
