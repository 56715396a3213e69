#include "code/debuginfo/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include "base/cleanup.h"

#define LIBRARY "libdebuginfod.so.1"
#define CALL(debuginfod, function) \
	((__typeof__(&(function)))dlsym((debuginfod)->library, #function))

/* Seconds to wait for a server to start sending, and for a whole file. The library's defaults are
 * 90 and no limit. */
#define STALL_LIMIT "5"
#define FILE_LIMIT "120"

void kp_debuginfod_deinit(struct kp_debuginfod *debuginfod)
{
	/* Never call dlclose(): some of the library's dependencies cannot be unloaded safely. */
	if (debuginfod->client)
		CALL(debuginfod, debuginfod_end)(KP_TAKE(debuginfod->client));
}

static bool start(struct kp_debuginfod *debuginfod)
{
	setenv("DEBUGINFOD_TIMEOUT", STALL_LIMIT, false);
	setenv("DEBUGINFOD_MAXTIME", FILE_LIMIT, false);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", false);
	debuginfod->library = dlopen(LIBRARY, RTLD_NOW);
	if (debuginfod->library)
		debuginfod->client = CALL(debuginfod, debuginfod_begin)();
	if (!debuginfod->client)
		kp_error_set(&debuginfod->failure, 0,
			     "DEBUGINFOD_URLS is set, but " LIBRARY " cannot be loaded");
	return debuginfod->client;
}

char *kp_debuginfod_fetch(struct kp_debuginfod *debuginfod, const struct kp_build_id *id,
			  enum kp_debuginfod_file file)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	if (!urls || !urls[strspn(urls, " ")] || debuginfod->failure.text[0] ||
	    (!debuginfod->client && !start(debuginfod)))
		return NULL;

	char *path = NULL;
	__auto_type find = file == KP_DEBUGINFOD_EXECUTABLE
				   ? CALL(debuginfod, debuginfod_find_executable)
				   : CALL(debuginfod, debuginfod_find_debuginfo);
	KP_AUTO_CLOSE int fd = find(debuginfod->client, id->bytes, id->size, &path);
	if (fd < 0 && fd != -ENOENT)
		kp_error_set(&debuginfod->failure, -fd, "debuginfod was given up on");
	return fd < 0 ? NULL : path;
}

void kp_debuginfod_explain(const struct kp_debuginfod *debuginfod, struct kp_error *problem)
{
	if (!debuginfod->failure.text[0])
		return;
	struct kp_error plain = *problem;
	kp_error_set(problem, 0, "%s; %s", plain.text, debuginfod->failure.text);
	kp_hint(problem, "%s", plain.hint);
}
