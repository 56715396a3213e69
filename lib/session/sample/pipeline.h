/* pipeline.h - take records in order of time, and hand each resolved sample to the consumers.
 *
 *   record -> kp_machine_move_from_unlock() -> kp_machine_resolve() -> kp_late_ticks_measure()
 *          -> kp_probes_filter() -> each consumer, in order
 *
 * Live runs and perf.data files share this path. A record that is not a sample updates the machine.
 */
#ifndef KP_SESSION_SAMPLE_PIPELINE_H
#define KP_SESSION_SAMPLE_PIPELINE_H

#include "session/probes/probes.h"
#include "session/sample/late_ticks.h"
#include "space/machine.h"

enum {
	KP_MAX_CONSUMERS = 4
};

struct kp_pipeline {
	struct kp_machine *machine;
	struct kp_probes *probes;         /* NULL unless some event is a probe */
	struct kp_late_ticks *late_ticks; /* NULL for a recording */
	bool drops_user_ticks; /* they are sampled only to show which other ticks are late */
	struct kp_sample_consumer consumers[KP_MAX_CONSUMERS]; /* unused entries are zeroed */
	uint64_t last_task_change; /* the time of the latest fork, exit, comm or mmap record */
};

struct kp_record_sink kp_pipeline_sink(struct kp_pipeline *pipeline);

/* Takes one sample, and counts it under the profile's `event` in place of the record's own. */
int kp_pipeline_sample(struct kp_pipeline *pipeline, const struct kp_record *record, uint32_t event,
		       struct kp_error *err);

#endif
