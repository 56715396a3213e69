/* read_input.h - read a file of any kind that kprof knows. */
#ifndef KP_SESSION_IMPORT_READ_INPUT_H
#define KP_SESSION_IMPORT_READ_INPUT_H

#include "capture/perfdata/file.h"
#include "profile/transform/merge.h"
#include "symbolize/symbolize.h"

/* Adds to the merger each profile that the input holds. `options` and `bin_memory` are for a
 * recording by perf: see import.h. Sets *any_saved if it was not one. */
int kp_read_input(struct kp_input input, const struct kp_symbolize_options *options,
		  size_t bin_memory, struct kp_merger *merger, bool *any_saved,
		  struct kp_error *err);

#endif
