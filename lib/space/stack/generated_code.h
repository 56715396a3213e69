/* generated_code.h - infer the unwind rules of JIT code, from the memory of its running process. */
#ifndef KP_SPACE_STACK_GENERATED_CODE_H
#define KP_SPACE_STACK_GENERATED_CODE_H

#include <sys/types.h>

#include "code/unwind/infer.h"

struct kp_generated_code {
	struct kp_unwind_point point; /* at run time */
	uint32_t module;
	pid_t tid;
	struct kp_range mapping; /* nothing else is read */
	uint64_t time;           /* of the sample */
};

/* Follows the code to its return. False if the memory cannot be read. */
bool kp_infer_generated_rules(struct kp_inference *inference, const struct kp_generated_code *code,
			      enum kp_finding *finding, struct kp_cfi_rules *rules);

#endif
