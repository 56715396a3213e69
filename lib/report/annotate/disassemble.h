/* disassemble.h - turn the code excerpts of functions into instructions. Private to annotate.c.
 *
 * The bytes come from the profiled system, so they are decoded in an unprivileged worker.
 */
#ifndef KP_REPORT_ANNOTATE_DISASSEMBLE_H
#define KP_REPORT_ANNOTATE_DISASSEMBLE_H

#include "report/annotate/listing.h"

struct kp_hit_address {
	uint64_t address;
	uint32_t line;
	struct kp_sample_value value;
};

/* The code and the hits of one function. */
struct kp_disasm_job {
	struct kp_listing *listing;
	KP_VEC(const struct kp_excerpt *) excerpts; /* by start */
	KP_VEC(struct kp_hit_address) hits;         /* by address, which may repeat */
	KP_VEC(uint64_t) destinations; /* where each decoded instruction jumps, or KP_NO_ADDRESS */
};

/* Fills each listing with its instructions, including their text, targets and lines, or else sets
 * its `problem`. False if memory ran out. */
bool kp_disassemble_jobs(const struct kp_profile *profile, struct kp_disasm_job *jobs, size_t count,
			 struct kp_strings *strings);

#endif
