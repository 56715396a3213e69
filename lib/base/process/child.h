/* child.h - a copy of kprof that does one piece of work, and answers through a pipe.
 *
 * SIGINT, SIGTERM and SIGHUP reach a whole process group, and it is for the parent to say what they
 * mean. So a child ignores them, and dies with its parent instead.
 */
#ifndef KP_BASE_PROCESS_CHILD_H
#define KP_BASE_PROCESS_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct kp_child {
	pid_t pid;
	int channel; /* the end to read from, which hangs up when the child ends */
};

/* Forks, and calls work() in the child, which then exits. The caller is to close the channel, and
 * to wait for the child. `purpose` completes "a process to". */
int kp_child_start(struct kp_child *child, const char *purpose,
		   void (*work)(int channel, void *context), void *context, struct kp_error *err);

/* The rest are for any process that has been forked. */

/* Has this one killed when `parent` ends. False if it has ended already. A change of user undoes
 * this. */
bool kp_die_with_parent(pid_t parent);

/* Closes every descriptor but its channel and some files, which may be in any order, repeat, or be
 * -1. A build with sanitizers keeps stderr too. False if memory ran out. */
bool kp_close_all_but(int channel, const int *files, size_t count);

#endif
