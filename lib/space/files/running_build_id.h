/* running_build_id.h - the build ids of the running kernel and its modules, from sysfs. */
#ifndef KP_SPACE_FILES_RUNNING_BUILD_ID_H
#define KP_SPACE_FILES_RUNNING_BUILD_ID_H

#include "base/buildid.h"

/* The build id of a loaded module, or of the running kernel if `module` is NULL. Empty if there is
 * none, or /sys is not mounted. */
struct kp_build_id kp_running_build_id(const char *module);

#endif
