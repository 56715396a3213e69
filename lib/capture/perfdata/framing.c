#include "capture/perfdata/framing.h"

#include "base/macros.h"

static size_t size_of(const uint8_t *record)
{
	struct perf_event_header header;
	memcpy(&header, record, sizeof header);
	return header.size;
}

/* Copies input into `partial`. True once that has at least `wanted` bytes. */
static bool buffer_up_to(struct kp_framing *framing, struct kp_cursor *in, size_t wanted)
{
	size_t size = KP_MIN(in->left, (size_t)kp_sub_sat(wanted, framing->buffered));
	if (size && kp_cursor_read(in, framing->partial + framing->buffered, size))
		framing->buffered += size;
	return framing->buffered >= wanted;
}

bool kp_framing_next(struct kp_framing *framing, struct kp_cursor *in, struct kp_cursor *record)
{
	const size_t header_size = sizeof(struct perf_event_header);
	if (framing->to_skip && in->left) {
		uint64_t skipped = KP_MIN(framing->to_skip, (uint64_t)in->left);
		kp_cursor_take(in, skipped);
		framing->to_skip -= skipped;
	}
	size_t size = !framing->buffered && in->left >= header_size ? size_of(in->at) : 0;
	if (size >= header_size && size <= in->left) {
		*record = kp_cursor_make(kp_cursor_take(in, size), size);
		return true;
	}

	if (!buffer_up_to(framing, in, header_size))
		return false;
	size = size_of(framing->partial);
	framing->stuck = size < header_size;
	if (framing->stuck || !buffer_up_to(framing, in, size))
		return false;
	*record = kp_cursor_make(framing->partial, size);
	framing->buffered = 0;
	return true;
}
