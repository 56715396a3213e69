/* path_rules.h - turn the values at the end of a path (code/flow/values.h) into unwind rules. */
#ifndef KP_CODE_UNWIND_PATH_RULES_H
#define KP_CODE_UNWIND_PATH_RULES_H

#include "code/flow/values.h"
#include "code/unwind/abi.h"

/* Each is false if rules cannot express where the caller's stack or the return address is. */

/* For a path that ends at a return: the rules at its start. The return address is in register
 * `holder`, or on top of the stack if that is abi->pc. */
bool kp_rules_before_path(struct kp_values *values, const struct kp_abi *abi, uint8_t holder,
			  struct kp_cfi_rules *rules);

/* For a path that starts at a function's entry: the rules at its end. */
bool kp_rules_after_path(const struct kp_values *values, const struct kp_abi *abi,
			 struct kp_cfi_rules *rules);

/* True if the stack pointer is no longer on the stack that the path started on. */
bool kp_path_switches_stack(const struct kp_values *values, const struct kp_abi *abi);

#endif
