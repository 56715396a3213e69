#include "base/clock.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"

struct kp_timens_offsets kp_own_timens_offsets;

/* "monotonic        -100         0": seconds, which may be negative, and nanoseconds. */
static uint64_t parse_shift(const char *text, const char *label)
{
	const char *value = kp_labelled_value(text, label);
	if (!value)
		return 0;
	char *rest;
	uint64_t seconds = (uint64_t)strtoll(value, &rest, 10);
	return seconds * KP_SECOND + strtoull(rest, NULL, 10);
}

/* 0 if it cannot be told. */
static ino_t namespace_of(const char *process, const char *kind)
{
	char path[64];
	struct stat status;
	snprintf(path, sizeof path, "/proc/%s/ns/%s", process, kind);
	return stat(path, &status) ? 0 : status.st_ino;
}

/* The file is of the namespace that a process gives its children, which it may not be in itself. */
static struct kp_timens_offsets read_shifts(const char *process, struct kp_timens_offsets otherwise)
{
	KP_AUTO_FREE char *text = kp_read_text("/proc/%s/timens_offsets", process);
	if (!text || !*text ||
	    namespace_of(process, "time") != namespace_of(process, "time_for_children"))
		return otherwise;
	return (struct kp_timens_offsets){ parse_shift(text, "monotonic"),
					   parse_shift(text, "boottime") };
}

struct kp_timens_offsets kp_timens_offsets_of(pid_t pid)
{
	char process[16];
	snprintf(process, sizeof process, "%d", pid);
	return read_shifts(process, kp_own_timens_offsets);
}

/* Before main(), so that no time is ever read without them. */
__attribute__((constructor)) static void read_own_shifts(void)
{
	kp_own_timens_offsets = read_shifts("self", (struct kp_timens_offsets){ 0 });
}
