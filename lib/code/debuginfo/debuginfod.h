/* debuginfod.h - fetch debug files from the servers in DEBUGINFOD_URLS.
 *
 * The client library brings some thirty others with it, so it is loaded only when it is needed.
 */
#ifndef KP_CODE_DEBUGINFO_DEBUGINFOD_H
#define KP_CODE_DEBUGINFO_DEBUGINFOD_H

#include "base/buildid.h"
#include "base/error.h"

/* Starts zeroed. */
struct kp_debuginfod {
	void *library;
	struct debuginfod_client *client;
	/* Empty until something goes wrong, other than that no server has a file. From then on
	 * nothing is fetched, so that no other file waits for the network. */
	struct kp_error failure;
};

void kp_debuginfod_deinit(struct kp_debuginfod *debuginfod);

/* Returns the path of the file in the client's cache, for the caller to free; or NULL. */
char *kp_debuginfod_fetch(struct kp_debuginfod *debuginfod, const struct kp_build_id *id);

/* The same, for the program or library itself. */
char *kp_debuginfod_fetch_program(struct kp_debuginfod *debuginfod, const struct kp_build_id *id);

/* To the problem that a file was not found, adds the failure, if there has been one. */
void kp_debuginfod_explain(const struct kp_debuginfod *debuginfod, struct kp_error *problem);

#endif
