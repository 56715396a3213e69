/* request.h - what the user asked of a live run: the target, the events and the timing. */
#ifndef KP_SESSION_COMMON_REQUEST_H
#define KP_SESSION_COMMON_REQUEST_H

#include <stdio.h>

#include "capture/sampler/plan.h"
#include "capture/sys/command.h"
#include "code/debuginfo/debugfile.h"
#include "profile/data/profile.h"
#include "space/model/target.h"

struct kp_sampler_type;

struct kp_request {
	struct kp_target target;
	struct kp_sampling sampling;
	struct kp_debug_paths debug_paths;
	uint64_t delay;
	uint64_t duration; /* 0: until told to stop, or the target ends */
	size_t bin_memory;
	bool reads_commands; /* command lines can hold secrets, so they are read only on request */
	bool wants_aliases;  /* see struct kp_symbolize_extras */
	struct kp_command *command; /* forked but not released, or NULL; see target.command */
	const char *command_line;

	/* For a sampling session: see kp_choose_sampler(). */
	const struct kp_sampler_type *sampler; /* NULL until the user or kprof has chosen */
	struct kp_access access;
	bool fell_back; /* the preferred sampler was denied */
};

/* Fails if the request names a process or a CPU that does not exist. */
int kp_request_check(const struct kp_request *request, struct kp_error *err);

/* Fills in the profile's run and events from the request and this host. */
int kp_request_describe(const struct kp_request *request, struct kp_profile *profile,
			struct kp_error *err);

/* Writes " (COMM)" for a running process or thread. */
void kp_put_comm(pid_t pid, FILE *out);

#endif
