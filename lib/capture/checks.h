/* checks.h - try each thing that kprof can ask of the kernel, as this user on this machine.
 *
 * A check runs the code that a real run would, so its cause and remedy are those of that run's
 * error. Nothing is changed.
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
	struct kp_error failure; /* if it does not */
};

struct kp_checks {
	struct kp_check checks[KP_CHECK_COUNT];
};

void kp_checks_run(struct kp_checks *checkup);

#endif
