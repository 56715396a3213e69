/* checks.h - the checks of kprof doctor: try each kernel feature that kprof uses, as this user.
 *
 * A check calls the same code as a real run, so it gives the same error and the same remedy. No
 * check changes the system.
 */
#ifndef KP_CAPTURE_CHECKS_H
#define KP_CAPTURE_CHECKS_H

#include <stdbool.h>

#include "base/error.h"

enum {
	KP_CHECK_COUNT = 11
};

struct kp_check {
	const char *name;
	const char *purpose; /* what depends on it */
	bool works;
	struct kp_error failure; /* set if it does not work */
};

struct kp_checks {
	struct kp_check checks[KP_CHECK_COUNT];
};

void kp_checks_run(struct kp_checks *result);

#endif
