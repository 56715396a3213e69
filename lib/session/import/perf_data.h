/* perf_data.h - turn a perf.data recording into a profile.
 *
 * Records go through the same pipeline as in a live run, but /proc is never read. Each sample is
 * one hit, and samples of an idle CPU count as [idle]. The profile has no system statistics.
 */
#ifndef KP_SESSION_IMPORT_PERF_DATA_H
#define KP_SESSION_IMPORT_PERF_DATA_H

#include "capture/perfdata/file.h"
#include "symbolize/symbolize.h"

/* Reads the whole input into a newly initialised profile, and symbolizes it. `bin_memory` is as for
 * kp_bins_init(). Whatever was unreadable or skipped gets a warning in the profile. */
int kp_import_perfdata(struct kp_input input, const struct kp_symbolize_options *options,
		       size_t bin_memory, struct kp_profile *profile, struct kp_error *err);

#endif
