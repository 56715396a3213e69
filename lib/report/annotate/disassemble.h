/* disassemble.h - turn the excerpts of functions into instructions. Private to listing.c.
 *
 * The bytes are from the profiled system, so a worker decodes them.
 */
#ifndef KP_REPORT_ANNOTATE_DISASSEMBLE_H
#define KP_REPORT_ANNOTATE_DISASSEMBLE_H

#include "report/annotate/listing.h"

struct kp_hit_address {
	uint64_t address;
	uint32_t line;
	struct kp_sample_value value;
};

/* What the profile has about one function. */
struct kp_disasm_job {
	struct kp_listing *listing;
	KP_VEC(const struct kp_excerpt *) excerpts; /* by start */
	KP_VEC(struct kp_hit_address) hits;         /* by address, which may repeat */
	KP_VEC(uint64_t) destinations; /* where each decoded instruction jumps, or KP_NO_ADDRESS */
};

/* Gives each listing its instructions, with their text, targets and lines; or else a problem.
 * False if memory ran out. */
bool kp_disassemble_jobs(const struct kp_profile *profile, struct kp_disasm_job *materials,
			 size_t count, struct kp_strings *strings);

#endif
