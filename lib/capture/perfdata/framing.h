/* framing.h - cut a stream of bytes, which comes in pieces of any size, into perf's records. */
#ifndef KP_CAPTURE_PERFDATA_FRAMING_H
#define KP_CAPTURE_PERFDATA_FRAMING_H

#include <linux/perf_event.h>

#include "base/cursor.h"

/* A zeroed splitter is at the start of a record. */
struct kp_framing {
	uint64_t to_skip; /* set it to pass over bytes that trail a record */
	bool stuck;       /* at a record too short for its own header, so nothing can follow */
	size_t held;
	uint8_t partial[UINT16_MAX];
};

/* Takes the next record from *in, header and all. It is valid until the next call, and may have
 * any alignment. False if there is none before more bytes come. */
bool kp_framing_next(struct kp_framing *splitter, struct kp_cursor *in, struct kp_cursor *record);

static inline bool kp_framing_is_midway(const struct kp_framing *splitter)
{
	return splitter->held || splitter->to_skip;
}

#endif
