/* perf_data.h - make a profile of a recording by perf.
 *
 * Its records take the way that live ones do, but nothing about its processes is asked of this
 * machine. Each sample is a hit, and those of an idle CPU are [idle]. The profile has no load.
 */
#ifndef KP_SESSION_IMPORT_PERF_DATA_H
#define KP_SESSION_IMPORT_PERF_DATA_H

#include "capture/perfdata/file.h"
#include "symbolize/symbolize.h"

/* Reads the input to its end, into a newly initialised profile, and names the hits. `bin_memory`
 * is as for kp_bins_init(). What could not be read, or was left out, is among the warnings. */
int kp_import_perfdata(struct kp_input input, const struct kp_symbolize_options *options,
		       size_t bin_memory, struct kp_profile *profile, struct kp_error *err);

#endif
