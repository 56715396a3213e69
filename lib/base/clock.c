#include "base/clock.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"

struct kp_timens_offsets kp_own_timens_offsets;

/* "monotonic        -100         0": seconds, which may be negative, and nanoseconds. */
static uint64_t parse_offset(const char *text, const char *label)
{
	const char *value = kp_labelled_value(text, label);
	if (!value)
		return 0;
	char *rest;
	uint64_t seconds = (uint64_t)strtoll(value, &rest, 10);
	return seconds * KP_SECOND + strtoull(rest, NULL, 10);
}

/* Returns 0 if unknown. */
static ino_t namespace_of(const char *process, const char *kind)
{
	char path[64];
	struct stat status;
	snprintf(path, sizeof path, "/proc/%s/ns/%s", process, kind);
	return stat(path, &status) ? 0 : status.st_ino;
}

/* timens_offsets describes the time namespace of a process's children, which may not be its own. */
static struct kp_timens_offsets read_offsets(const char *process, struct kp_timens_offsets fallback)
{
	KP_AUTO_FREE char *text = kp_read_text("/proc/%s/timens_offsets", process);
	if (!text || !*text ||
	    namespace_of(process, "time") != namespace_of(process, "time_for_children"))
		return fallback;
	return (struct kp_timens_offsets){ parse_offset(text, "monotonic"),
					   parse_offset(text, "boottime") };
}

struct kp_timens_offsets kp_timens_offsets_of(pid_t pid)
{
	char process[16];
	snprintf(process, sizeof process, "%d", pid);
	return read_offsets(process, kp_own_timens_offsets);
}

/* Runs before main(), so that kp_now() always has the offsets. */
__attribute__((constructor)) static void read_own_offsets(void)
{
	kp_own_timens_offsets = read_offsets("self", (struct kp_timens_offsets){ 0 });
}
