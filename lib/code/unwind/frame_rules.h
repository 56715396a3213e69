/* frame_rules.h - find the unwind rules at an address in a file, and the call before the address.
 */
#ifndef KP_CODE_UNWIND_FRAME_RULES_H
#define KP_CODE_UNWIND_FRAME_RULES_H

#include "code/unwind/fde_table.h"
#include "code/unwind/infer.h"

/* The call that ends at a return address. On x86, the same bytes may decode as either kind. */
struct kp_call_site {
	uint64_t target; /* of a direct call; else 0 */
	bool indirect;
};

/* Addresses are link-time addresses. */
struct kp_frame_info {
	uint64_t address;
	struct kp_range fde; /* the code that the FDE covers; empty if there is none */
	struct kp_call_site call;
	uint8_t into_trampoline; /* how far the address is past the start of a sigreturn trampoline
				  */
};

struct kp_rules_query {
	uint64_t offset; /* in the file */
	bool returning;  /* it is a return address, which may be just past its function's end */
	enum kp_unwind_method method;
};

/* *rules is set only if the result says that there are rules. */
enum kp_finding kp_find_frame_rules(struct kp_inference *inference,
				    const struct kp_fde_table *table, struct kp_rules_query query,
				    struct kp_frame_info *info, struct kp_cfi_rules *rules);

/* Makes `inference` read the code of the table's file. */
void kp_inference_use(struct kp_inference *inference, const struct kp_fde_table *table);

#endif
