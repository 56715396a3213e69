/* command.h - the command to profile. It is forked at once, but waits to exec until released. */
#ifndef KP_CAPTURE_SYS_COMMAND_H
#define KP_CAPTURE_SYS_COMMAND_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"

/* The exit statuses that a shell gives for a command that could not start. */
enum {
	KP_STATUS_CANNOT_RUN = 126,
	KP_STATUS_NOT_FOUND = 127,
};

struct kp_command {
	const char *name;
	pid_t pid;       /* 0 if there is no command */
	int control_fd;  /* a socket to the child, open until the command is released */
	bool terminated; /* it has been sent SIGTERM */
	bool could_not_start;
	bool ended;
	int status; /* once ended, as a shell would give it: 128 + N for signal N */
	/* Once ended: its own time, and that of the children that it waited for. */
	struct kp_cpu_time cpu_time;
};

/* The child keeps the signal dispositions and the limits that kprof has now, so call this before
 * changing any. If kprof dies, a command that has not been released exits without running. */
int kp_command_init(struct kp_command *command, char *const *argv, bool stdout_to_stderr,
		    struct kp_error *err);

/* Sends SIGTERM to a command that is still running. Accepts a zeroed command. */
void kp_command_deinit(struct kp_command *command);

/* Lets the command run. If it cannot start, it has ended, with one of the statuses above. */
int kp_command_release(struct kp_command *command, struct kp_error *err);

/* Updates command->ended and returns it. Does not wait. */
bool kp_command_has_ended(struct kp_command *command);

/* Sends SIGTERM, once, and waits briefly for the command to exit. */
void kp_command_terminate(struct kp_command *command);

#endif
