/* macros.h - small generic helpers. KP_MIN, KP_MAX and KP_COMPARE evaluate operands once. */
#ifndef KP_BASE_MACROS_H
#define KP_BASE_MACROS_H

#include <stdint.h>

#define KP_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define KP_MIN(a, b)                           \
	({                                     \
		__auto_type min_a = (a);       \
		__auto_type min_b = (b);       \
		min_a < min_b ? min_a : min_b; \
	})

#define KP_MAX(a, b)                           \
	({                                     \
		__auto_type max_a = (a);       \
		__auto_type max_b = (b);       \
		max_a > max_b ? max_a : max_b; \
	})

/* -1, 0 or 1, as qsort() wants. Chain keys with GNU's "?:". */
#define KP_COMPARE(a, b)                                           \
	({                                                         \
		__auto_type compare_a = (a);                       \
		__auto_type compare_b = (b);                       \
		(compare_a > compare_b) - (compare_a < compare_b); \
	})

/* a - b, or 0 if b is the larger. */
static inline uint64_t kp_sub_sat(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

#endif
