/* intern.h - a pool that keeps one copy of each string.
 *
 * A string lives as long as its pool. Strings from one pool can be compared by pointer.
 */
#ifndef KP_BASE_CONTAINERS_INTERN_H
#define KP_BASE_CONTAINERS_INTERN_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct kp_strings;

/* Each returns NULL if memory ran out. */
struct kp_strings *kp_strings_create(void);
void kp_strings_destroy(struct kp_strings *pool); /* accepts NULL */

const char *kp_intern(struct kp_strings *pool, const char *text);
const char *kp_internf(struct kp_strings *pool, const char *format, ...) KP_PRINTF(2, 3);

/* Returns memory that lives as long as the pool, such as for a list of its strings. */
void *kp_strings_allocate(struct kp_strings *pool, size_t size);

/* Replaces a string, unless it is NULL, with the pool's copy. False if memory ran out. */
static inline bool kp_reintern(struct kp_strings *pool, const char **text)
{
	return !*text || (*text = kp_intern(pool, *text));
}

#endif
