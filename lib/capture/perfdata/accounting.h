/* accounting.h - the last stage of reading a recording: count losses and throttling, expand groups.
 *
 * When only the leader of an event group is sampled, each sample has the values of all the group's
 * counters. Each counter that has advanced then gets its own sample, weighted by the difference.
 */
#ifndef KP_CAPTURE_PERFDATA_ACCOUNTING_H
#define KP_CAPTURE_PERFDATA_ACCOUNTING_H

#include "base/containers/dense_map.h"
#include "capture/perfdata/recording.h"
#include "capture/ring/decode.h"

struct kp_perfdata_accounting {
	struct kp_recording *recording;
	const struct kp_decoder *decoder;
	struct kp_record_sink sink;
	struct kp_dense_map counters;  /* the last value of each counter */
	struct kp_dense_map throttles; /* when each current throttling began */
	uint64_t samples;              /* sample records seen */
	uint64_t latest;               /* the latest time of any record */
	uint64_t out_of_order;         /* records other than samples that came out of order */
	uint64_t overflowed;           /* records lost to a full ring buffer */
	uint32_t overflowed_event;
	bool overflows_restated;
};

/* The arguments must outlive `acct`. */
void kp_perfdata_accounting_init(struct kp_perfdata_accounting *acct,
				 struct kp_recording *recording, const struct kp_decoder *decoder,
				 struct kp_record_sink sink);
void kp_perfdata_accounting_deinit(struct kp_perfdata_accounting *acct);

/* The handler of a struct kp_record_sink, whose context is a struct kp_perfdata_accounting. */
int kp_perfdata_account(void *context, const struct kp_record *record, struct kp_error *err);

/* Call this after the last record, to finalise the counts of lost samples. */
void kp_perfdata_accounting_finish(struct kp_perfdata_accounting *acct);

#endif
