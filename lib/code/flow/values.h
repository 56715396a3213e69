/* values.h - symbolic execution of one path through the code.
 *
 * Each value is a term plus a constant. A term is what a register held at the start of the path, or
 * a word that was loaded, or an address that moved by an unknown amount, as in alloca(). That is
 * enough to follow the stack pointer and the registers that are saved on the stack.
 */
#ifndef KP_CODE_FLOW_VALUES_H
#define KP_CODE_FLOW_VALUES_H

#include "code/flow/operation.h"

/* Each term below KP_TERM_ZERO is the first value of the register with that number. */
enum {
	KP_TERM_ZERO = 32,
	KP_TERM_UNKNOWN,
	KP_FIRST_DERIVED_TERM,
	KP_MAX_STORES = 48,
};

struct kp_value {
	uint32_t term;
	int32_t offset;
};

/* Starts zeroed, and may be used for any number of paths. */
struct kp_values {
	uint8_t sp;
	struct kp_value registers[KP_TERM_ZERO];
	struct kp_store {
		struct kp_value address, value;
	} stores[KP_MAX_STORES]; /* oldest first; known values only */
	size_t store_count;
	KP_VEC(struct kp_term {
		struct kp_value from;
		bool loaded; /* it is the word at `from`; otherwise it is near `from` */
	}) terms;
};

void kp_values_deinit(struct kp_values *values);

/* Starts a path. `sp` is the number of the stack pointer. */
void kp_values_reset(struct kp_values *values, uint8_t sp);
void kp_values_apply(struct kp_values *values, const struct kp_operation *operation);

/* Returns the word at an address. */
struct kp_value kp_values_load(struct kp_values *values, struct kp_value address);

/* If a value's term was loaded from memory that the path had not written, gives the address. */
bool kp_values_loaded_from(const struct kp_values *values, struct kp_value value,
			   struct kp_value *address);

/* Returns the term that a value is near. */
uint32_t kp_values_origin(const struct kp_values *values, struct kp_value value);

static inline bool kp_same_value(struct kp_value a, struct kp_value b)
{
	return a.term == b.term && a.offset == b.offset;
}

static inline struct kp_value kp_value_plus(struct kp_value value, int64_t amount)
{
	int64_t sum = value.offset + amount;
	return sum == (int32_t)sum ? (struct kp_value){ value.term, (int32_t)sum }
				   : (struct kp_value){ KP_TERM_UNKNOWN, 0 };
}

#endif
