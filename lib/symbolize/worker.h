/* worker.h - the worker's half of a lookup, and the messages in which it answers.
 *
 * A message is a series of items, each a tag and then its fields. Numbers have 64 bits.
 */
#ifndef KP_SYMBOLIZE_WORKER_H
#define KP_SYMBOLIZE_WORKER_H

#include "base/process/rpc.h"
#include "symbolize/lookup.h"

enum kp_tag {
	KP_TAG_FAILURE = 1, /* reason */
	KP_TAG_DAMAGE,      /* description */
	KP_TAG_STRIPPED,
	KP_TAG_FUNCTION,   /* start, end, origin, label */
	KP_TAG_PROBE,      /* its index, and that of its function */
	KP_TAG_CLUE,       /* the index of its function, kind, number, text */
	KP_TAG_NO_LINES,   /* reason */
	KP_TAG_LINE,       /* number, caller, file, inlined */
	KP_TAG_PROBE_LINE, /* its index, and the id of its line */
	KP_TAG_EXCERPT,    /* the index of its function, machine, start, size, bytes */
	KP_TAG_LABEL,      /* in the last excerpt: address, name */
	KP_TAG_MARK,       /* the same: address, the id of a line */
};

void kp_worker_serve(const struct kp_lookup *lookup, struct kp_reply *reply);

#endif
