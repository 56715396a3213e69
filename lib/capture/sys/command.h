/* command.h - a command to be profiled: forked at once, but held until sampling is ready. */
#ifndef KP_CAPTURE_SYS_COMMAND_H
#define KP_CAPTURE_SYS_COMMAND_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"

/* The statuses by which a shell says that a command could not start. */
enum {
	KP_STATUS_CANNOT_RUN = 126,
	KP_STATUS_NOT_FOUND = 127,
};

struct kp_command {
	const char *name;
	pid_t pid;       /* 0 if there is no command */
	int gate;        /* open while the command is held */
	bool terminated; /* it has been sent SIGTERM */
	bool could_not_start;
	bool ended;
	int status; /* once ended, as a shell would give it: 128 + N for signal N */
	/* Once ended: its own, and that of the children it waited for. */
	struct kp_cpu_time cpu_time;
};

/* The child keeps the signal dispositions and the limits that kprof has now, so call this before
 * changing any. If kprof dies, a command that is still held ends without running. */
int kp_command_init(struct kp_command *command, char *const *argv, bool stdout_to_stderr,
		    struct kp_error *err);

/* Sends SIGTERM to a command that is still running. Accepts a zeroed command. */
void kp_command_deinit(struct kp_command *command);

/* Lets the command run. If it cannot start, it has ended, with one of the statuses above. */
int kp_command_release(struct kp_command *command, struct kp_error *err);

/* Returns command->ended, brought up to date. Does not wait. */
bool kp_command_has_ended(struct kp_command *command);

/* Sends SIGTERM, once, and gives the command a moment to end. */
void kp_command_terminate(struct kp_command *command);

#endif
