/* accounting.h - the last stage of a playback: keep a recording's accounts, and pass its records
 * on.
 *
 * When only the leader of a group is sampled, each sample has what all its counters stood at. Every
 * member that has moved since the sample before then gets a hit, weighted by how far.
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
	struct kp_dense_map counters;  /* what each last stood at */
	struct kp_dense_map throttles; /* when each began */
	uint64_t samples;              /* records that came */
	uint64_t latest;               /* time of any record */
	uint64_t late_changes;         /* records other than samples that came after their time */
	uint64_t overflowed;           /* records that found their ring full */
	uint32_t overflowed_event;
	bool overflows_restated;
};

/* The arguments must outlive the relay. */
struct kp_perfdata_accounting kp_perfdata_accounting_make(struct kp_recording *recording,
							  const struct kp_decoder *decoder,
							  struct kp_record_sink sink);
void kp_perfdata_accounting_deinit(struct kp_perfdata_accounting *relay);

struct kp_record_sink kp_perfdata_accounting_sink(struct kp_perfdata_accounting *relay);

/* After the last record: settles the count of lost samples. */
void kp_perfdata_accounting_finish(struct kp_perfdata_accounting *relay);

#endif
