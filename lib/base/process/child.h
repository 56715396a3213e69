/* child.h - fork a child that runs one function and answers through a pipe.
 *
 * SIGINT, SIGTERM and SIGHUP go to a whole process group, and only the parent should act on them.
 * So the child ignores them, and is killed when its parent exits.
 */
#ifndef KP_BASE_PROCESS_CHILD_H
#define KP_BASE_PROCESS_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct kp_child {
	pid_t pid;
	int channel; /* the read end of the pipe; hangs up when the child exits */
};

/* Forks, and calls work() in the child, which then exits. The caller must close the channel and
 * reap the child. The error message is "cannot start a process to PURPOSE". */
int kp_child_start(struct kp_child *child, const char *purpose,
		   void (*work)(int channel, void *context), void *context, struct kp_error *err);

/* The functions below work in any forked process. */

/* Sets PR_SET_PDEATHSIG, which a change of user clears. False if `parent` has already exited. */
bool kp_die_with_parent(pid_t parent);

/* Closes every descriptor except `channel` and `files`, which may be unsorted, repeated or -1. A
 * build with sanitizers keeps stderr too. False if memory ran out. */
bool kp_close_all_but(int channel, const int *files, size_t count);

#endif
