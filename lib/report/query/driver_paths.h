/* driver_paths.h - find the commonest paths from the kernel's entry to a driver's own functions.
 *
 * The paths of a driver's hits form a tree. A path is followed into the driver for as long as a few
 * callees have most of its time, so that the paths that are shown explain most of the driver.
 */
#ifndef KP_REPORT_QUERY_DRIVER_PATHS_H
#define KP_REPORT_QUERY_DRIVER_PATHS_H

#include "report/query/view.h"

struct kp_driver_path {
	const char *syscall; /* as from kp_bin_syscall(); NULL in an interrupt */
	enum kp_context context;
	bool skips_frames; /* between the entry and the first step */
	kp_bin_list steps; /* outermost first; each is a copy of a bin, moved to that frame */
	uint64_t weight;
};

typedef KP_VEC(struct kp_driver_path) kp_driver_paths;

/* Finds the paths of the bins that have the driver and the event of `like`, the heaviest first.
 * There are none if the profile has no kernel callchains. False if memory ran out. */
bool kp_driver_paths_init(kp_driver_paths *paths, const struct kp_view *view,
			  const struct kp_bin *like, size_t max_count);
void kp_driver_paths_deinit(kp_driver_paths *paths);

#endif
