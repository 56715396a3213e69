/* read_input.h - read a file of saved profiles or a perf.data recording, whichever it is. */
#ifndef KP_SESSION_IMPORT_READ_INPUT_H
#define KP_SESSION_IMPORT_READ_INPUT_H

#include "capture/perfdata/file.h"
#include "profile/transform/merge.h"
#include "symbolize/symbolize.h"

/* Adds each profile in the input to the merger. `options` and `bin_memory` apply to a recording:
 * see perf_data.h. Sets *any_saved if the input is a saved profile. */
int kp_read_input(struct kp_input input, const struct kp_symbolize_options *options,
		  size_t bin_memory, struct kp_merger *merger, bool *any_saved,
		  struct kp_error *err);

#endif
