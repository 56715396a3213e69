/* debuginfod.h - fetch files from the debuginfod servers in DEBUGINFOD_URLS.
 *
 * libdebuginfod depends on about thirty other libraries, so it is loaded only when needed.
 */
#ifndef KP_CODE_DEBUGINFO_DEBUGINFOD_H
#define KP_CODE_DEBUGINFO_DEBUGINFOD_H

#include "base/buildid.h"
#include "base/error.h"

/* Starts zeroed. */
struct kp_debuginfod {
	void *library;
	struct debuginfod_client *client;
	/* The first error other than "not found", or empty. After an error nothing more is fetched,
	 * so that no other file waits for the network. */
	struct kp_error failure;
};

void kp_debuginfod_deinit(struct kp_debuginfod *debuginfod);

enum kp_debuginfod_file {
	KP_DEBUGINFOD_DEBUGINFO,
	KP_DEBUGINFOD_EXECUTABLE,
};

/* Returns the path of the file in the client's cache, for the caller to free; or NULL. */
char *kp_debuginfod_fetch(struct kp_debuginfod *debuginfod, const struct kp_build_id *id,
			  enum kp_debuginfod_file file);

/* Appends `failure`, if there is one, to an error that says that a file was not found. */
void kp_debuginfod_explain(const struct kp_debuginfod *debuginfod, struct kp_error *problem);

#endif
