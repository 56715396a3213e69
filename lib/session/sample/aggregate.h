/* aggregate.h - the end of the record stream: place each sample, and count it. */
#ifndef KP_SESSION_SAMPLE_AGGREGATE_H
#define KP_SESSION_SAMPLE_AGGREGATE_H

#include "base/containers/idmap.h"
#include "profile/data/profile.h"
#include "session/probes/probes.h"
#include "space/machine.h"

struct kp_aggregator {
	struct kp_machine *space;
	struct kp_probes *prober; /* or NULL */
	struct kp_bins bins;
	uint64_t hits;
	uint64_t last_change; /* the time of the latest record of a task, other than a sample */
	uint64_t chosen_time; /* of the clock event below */
	uint64_t doubtful[KP_MAX_EVENTS]; /* samples that may have been the target's */

	/* The time that one clock event found each CPU in each state, whoever was running. */
	uint32_t clock_event; /* or KP_NONE */
	struct kp_idmap *cpu_time;

	bool counts_idle;
	struct kp_resolved_sample idle; /* where an idle CPU's samples go, if so */
};

/* The profile says which events there are. False if memory ran out. */
bool kp_aggregator_init(struct kp_aggregator *tally, const struct kp_profile *profile,
			struct kp_machine *space, size_t bin_memory);
void kp_aggregator_deinit(struct kp_aggregator *tally); /* accepts a zeroed tally */

/* For a recording, which has no load to take idle time from. False if memory ran out. */
bool kp_aggregator_count_idle_samples(struct kp_aggregator *tally, struct kp_catalog *catalog);

struct kp_record_sink kp_aggregator_sink(struct kp_aggregator *tally);

/* Counts a sample as one of an event of the profile, whatever the record says. */
int kp_aggregator_count(struct kp_aggregator *tally, const struct kp_record *record, uint32_t event,
			struct kp_error *err);

/* Corrects a load with what was sampled. Right only if all busy time was. */
void kp_aggregator_refine(const struct kp_aggregator *tally, struct kp_system_stats *load);

/* Adds the idle time in the profile's load as bins, and moves all bins to the profile. Idle time
 * of a live run is never taken from samples, because those of an idle CPU go missing. */
int kp_aggregator_finish(struct kp_aggregator *tally, struct kp_profile *profile,
			 struct kp_error *err);

#endif
