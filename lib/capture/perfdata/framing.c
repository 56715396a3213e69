#include "capture/perfdata/framing.h"

#include "base/macros.h"

static size_t size_of(const uint8_t *record)
{
	struct perf_event_header header;
	memcpy(&header, record, sizeof header);
	return header.size;
}

/* True once it holds that much. */
static bool hold(struct kp_framing *splitter, struct kp_cursor *in, size_t wanted)
{
	size_t size = KP_MIN(in->left, (size_t)kp_sub_sat(wanted, splitter->held));
	if (size && kp_cursor_read(in, splitter->partial + splitter->held, size))
		splitter->held += size;
	return splitter->held >= wanted;
}

bool kp_framing_next(struct kp_framing *splitter, struct kp_cursor *in, struct kp_cursor *record)
{
	const size_t least = sizeof(struct perf_event_header);
	if (splitter->to_skip && in->left) {
		uint64_t skipped = KP_MIN(splitter->to_skip, (uint64_t)in->left);
		kp_cursor_take(in, skipped);
		splitter->to_skip -= skipped;
	}
	size_t size = !splitter->held && in->left >= least ? size_of(in->at) : 0;
	if (size >= least && size <= in->left) {
		*record = kp_cursor_make(kp_cursor_take(in, size), size);
		return true;
	}

	if (!hold(splitter, in, least))
		return false;
	size = size_of(splitter->partial);
	splitter->stuck = size < least;
	if (splitter->stuck || !hold(splitter, in, size))
		return false;
	*record = kp_cursor_make(splitter->partial, size);
	splitter->held = 0;
	return true;
}
