/* infer.h - infer the unwind rules at an address from the instructions around it.
 *
 * The work for one address is bounded, and does not depend on the size of the file. The rules are
 * only a proposal: the caller must check the return address that they give.
 */
#ifndef KP_CODE_UNWIND_INFER_H
#define KP_CODE_UNWIND_INFER_H

#include "code/flow/search.h"
#include "code/flow/values.h"
#include "code/unwind/abi.h"

/* The sources of rules, most reliable first. */
enum kp_unwind_method {
	KP_BY_FDE,      /* or by the known layout of a signal frame */
	KP_BY_EPILOGUE, /* follow the code from the address until it returns */
	/* Follow the code from a prologue to the address: first from the nearest prologue that
	 * leads there, and then from those further back. */
	KP_BY_PROLOGUE,
	KP_BY_LAST_PROLOGUE = KP_BY_PROLOGUE + 4,
	KP_BY_NO_FRAME,    /* the function has not touched the stack */
	KP_BY_RETURN_JUMP, /* the next jump through a register is the function's return */
	KP_BY_STACK_START, /* the code starts a program, a thread or a stack, and has no caller */
};

enum kp_finding {
	KP_FOUND_NOTHING,
	KP_FOUND_RULES,
	KP_FOUND_DOUBTFUL_RULES, /* they rest on a guess, such as that a call returns */
	KP_FOUND_STACK_SWITCH,   /* no rules: the code returns on another stack */
};

static inline bool kp_has_rules(enum kp_finding finding)
{
	return finding == KP_FOUND_RULES || finding == KP_FOUND_DOUBTFUL_RULES;
}

/* Working memory. It starts zeroed; set search.reader before each use. */
struct kp_inference {
	struct kp_flow_search search;
	struct kp_values values;
};

struct kp_unwind_point {
	const struct kp_abi *abi;
	uint64_t address;
	bool returning; /* it is a return address */
	uint64_t floor; /* its function does not start below this */
};

void kp_inference_deinit(struct kp_inference *inference);

/* `method` is not KP_BY_FDE. */
enum kp_finding kp_infer_rules(struct kp_inference *inference, const struct kp_unwind_point *point,
			       enum kp_unwind_method method, struct kp_cfi_rules *rules);

#endif
