/* live_run.h - what the subcommands that watch a running system have in common. */
#ifndef KP_CMD_COMMON_LIVE_RUN_H
#define KP_CMD_COMMON_LIVE_RUN_H

#include "common/options.h"
#include "common/output.h"
#include "terminal/progress.h"

/* Checks the options of the target against each other, and fills in the default event and modes.
 * A failure is a misuse. */
int kp_complete_target(struct kp_options *options, struct kp_error *err);

/* If there is a COMMAND, holds it ready; it is the target unless another was given. */
int kp_fork_command(struct kp_options *options, const struct kp_output *output,
		    struct kp_command *command, struct kp_error *err);

/* The line to show while the run lasts. A command of no set length has the terminal to itself. */
struct kp_progress_line kp_progress_line_for(const struct kp_options *options);

/* Starts catching signals. On failure, the result's stop_fd is -1. */
struct kp_run_hooks kp_run_hooks_make(const struct kp_output *output, struct kp_progress_line *line,
				      struct kp_error *err);

/* Once the run is over, ends the command; and kprof too, if nobody would read the result. */
void kp_end_run(const struct kp_request *request, enum kp_ending ending);

/* Ctrl-C ends the rest of a pipeline too, and the user is still waiting for the result. If that has
 * happened, this turns the output to stderr. Call it just before writing. */
void kp_redirect_unread_result(struct kp_output *output, enum kp_ending ending);

/* The exit status after a run. `failure` is NULL if all went well, and is printed otherwise. */
int kp_run_status(const struct kp_command *command, enum kp_ending ending,
		  const struct kp_error *failure);

#endif
