/* request.h - send a lookup, with its files, to a worker that was forked before the lookup existed.
 */
#ifndef KP_SYMBOLIZE_REQUEST_H
#define KP_SYMBOLIZE_REQUEST_H

#include "symbolize/lookup.h"

/* A request cannot hold the history of JIT code, split DWARF, or what code excerpts need. */
bool kp_lookup_can_be_sent(const struct kp_lookup *lookup);

/* Sends over a Unix socket, and never waits. `round` is for the receiver. False on any failure. */
bool kp_lookup_send(int socket, const struct kp_lookup *lookup, uint64_t round);

/* Waits for a request, and fills a zeroed lookup. False on any failure. */
bool kp_lookup_receive(int socket, struct kp_lookup *lookup, uint64_t *round);

#endif
