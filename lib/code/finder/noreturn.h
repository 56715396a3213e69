/* noreturn.h - tell whether a function never returns, so that nothing follows a call to it. */
#ifndef KP_CODE_FINDER_NORETURN_H
#define KP_CODE_FINDER_NORETURN_H

#include "code/finder/finder.h"

/* Takes a mangled name, which may end in @plt; or NULL. */
bool kp_is_noreturn_name(const char *name);

/* True if, anywhere in the image, a call to `callee` is the last instruction before a function that
 * is itself called. This reads distant code, so ask only where the answer matters. If memory runs
 * out, the answer is false. */
bool kp_call_ends_functions(struct kp_finder *finder, uint64_t callee);

#endif
