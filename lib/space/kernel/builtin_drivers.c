/* builtin_drivers.c - list the drivers and file systems of the running kernel, from /sys and /proc.
 */
#include <limits.h>

#include "base/file.h"
#include "base/text.h"
#include "space/kernel/subsystems.h"

static bool add_name(const char *name, struct kp_strings *pool, kp_words *names)
{
	char word[NAME_MAX + 1];
	snprintf(word, sizeof word, "%s", name);
	for (char *dash = word; (dash = strchr(dash, '-'));)
		*dash = '_';
	const char *copy = kp_intern(pool, word);
	return copy && kp_vec_push(names, copy);
}

static bool add_drivers_of(const char *bus, struct kp_strings *pool, kp_words *names)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "/sys/bus/%s/drivers", bus);
	KP_AUTO_CLOSEDIR DIR *drivers = opendir(path);
	for (const struct dirent *entry; drivers && (entry = readdir(drivers));) {
		if (entry->d_name[0] != '.' && !add_name(entry->d_name, pool, names))
			return false;
	}
	return true;
}

/* A built-in module has no initstate file. */
static bool add_built_in_modules(struct kp_strings *pool, kp_words *names)
{
	KP_AUTO_CLOSEDIR DIR *modules = opendir("/sys/module");
	for (const struct dirent *entry; modules && (entry = readdir(modules));) {
		char state[PATH_MAX];
		snprintf(state, sizeof state, "%s/initstate", entry->d_name);
		if (entry->d_name[0] != '.' && faccessat(dirfd(modules), state, F_OK, 0) != 0 &&
		    !add_name(entry->d_name, pool, names))
			return false;
	}
	return true;
}

bool kp_read_driver_names(struct kp_strings *pool, kp_words *names)
{
	KP_AUTO_CLOSEDIR DIR *buses = opendir("/sys/bus");
	for (const struct dirent *entry; buses && (entry = readdir(buses));) {
		if (!add_drivers_of(entry->d_name, pool, names))
			return false;
	}
	KP_AUTO_FREE char *systems = kp_read_text("/proc/filesystems");
	for (char *rest = systems, *line; (line = kp_next_line(&rest));) {
		if (!add_name(kp_trim(strchrnul(line, '\t')), pool, names))
			return false;
	}
	return add_built_in_modules(pool, names);
}
