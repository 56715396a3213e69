/* dpkg.h - find the Debian package that owns a file, so that a note can name its debug package. */
#ifndef KP_CODE_DEBUGINFO_DPKG_H
#define KP_CODE_DEBUGINFO_DPKG_H

#include "base/containers/vec.h"

/* The installed packages. Start with a zeroed struct; the first search fills it. */
struct kp_packages {
	KP_VEC(struct kp_package {
		char *name;
		size_t similarity; /* of its name to the file being searched for */
	}) all;
};

void kp_packages_deinit(struct kp_packages *packages);

/* False if no package has the file, or the search would delay the report. */
bool kp_package_of(struct kp_packages *packages, const char *path, char *name, size_t size);

/* "dbg" or "dbgsym": what follows a package's name and a dash in the name of its debug package. */
const char *kp_debug_package_suffix(const char *package);

/* Says where this distribution keeps a package's debug package, and names its debuginfod server. */
const char *kp_debug_package_advice(const char *package);

#endif
