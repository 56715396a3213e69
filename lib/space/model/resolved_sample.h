/* resolved_sample.h - a sample after kp_machine_resolve(): its task, site, stack and weight. */
#ifndef KP_SPACE_MODEL_RESOLVED_SAMPLE_H
#define KP_SPACE_MODEL_RESOLVED_SAMPLE_H

#include "space/model/context.h"
#include "space/model/site.h"

struct kp_sample_value {
	uint64_t hits;
	uint64_t weight; /* the sum of the periods of the hits, in the unit of their event */
	uint64_t bytes;  /* allocated, for the alloc event */
};

struct kp_resolved_sample {
	uint64_t time;
	uint32_t cpu, event;
	struct kp_sample_value value;
	enum kp_context context;
	bool maybe_in_target; /* records that would show the ancestry of its process were lost */
	bool in_target;       /* false for an idle CPU. If false, the members below are unset. */

	uint32_t process, thread, cgroup; /* indices in the catalog */
	uint32_t driver;                  /* KP_NONE outside the kernel */
	struct kp_site site;
	kp_sites callers; /* innermost first; borrowed until the next sample */
};

/* Receives every resolved sample, in the target or not, in time order. A failure ends the run. */
struct kp_sample_consumer {
	int (*consume)(void *context, const struct kp_resolved_sample *sample,
		       struct kp_error *err);
	void *context;
};

#endif
