/* closed.c - hide all files and debuginfod servers from fuzz targets. An input may name any path,
 * and must behave the same on every machine. */
#include "base/file.h"
#include "fuzz.h"

MOCK(kp_open_regular, int)(const char *path)
{
	touch_text(path);
	errno = ENOENT;
	return -1;
}

MOCK(kp_open_regular_entry, int)(int directory, const char *name)
{
	(void)directory;
	return __wrap_kp_open_regular(name);
}

__attribute__((constructor)) static void forget_servers(void)
{
	unsetenv("DEBUGINFOD_URLS");
}
