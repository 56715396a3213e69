/* dpkg.h - which of Debian's packages a file came from, so that its symbols can be named. */
#ifndef KP_CODE_DEBUGINFO_DPKG_H
#define KP_CODE_DEBUGINFO_DPKG_H

#include "base/containers/vec.h"

/* Those that are installed. It starts zeroed, and is filled when it is first needed. */
struct kp_packages {
	KP_VEC(struct kp_package {
		char *name;
		size_t likeness; /* to the file in hand */
	}) all;
};

void kp_packages_deinit(struct kp_packages *packages);

/* False if the file is in none, or if the search would hold the report up. Only a `thorough` one
 * goes beyond the packages that are named like the file. */
bool kp_package_of(struct kp_packages *packages, const char *path, bool thorough, char *name,
		   size_t size);

#endif
