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

/* Where a driver's own code is on a stack. The hit is frame 0, and its caller is frame 1. */
struct kp_driver_frames {
	uint8_t innermost, outermost;
};

struct kp_resolved_sample {
	uint64_t time;
	uint32_t cpu, event;
	struct kp_sample_value value;
	enum kp_context context;
	bool irqs_off; /* the time was spent with interrupts off, in the site or its callees */
	struct kp_lateness {
		uint16_t place;  /* see session/sample/late_ticks.h; 0 if the tick missed none */
		uint64_t missed; /* the time of the earlier ticks that never came */
	} late;
	bool maybe_in_target; /* records that would show the ancestry of its process were lost */
	bool in_target;       /* false for an idle CPU. If false, the members below are unset. */

	uint32_t process, thread, cgroup; /* indices in the catalog */
	uint32_t driver;                  /* KP_NONE outside the kernel */
	struct kp_driver_frames driver_frames;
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
