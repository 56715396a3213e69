/* symbolize.h - give each site of a profile its function, and optionally its line and code.
 *
 * This is the entry point after a run or an import; resymbolize.h is the entry point for a saved
 * profile. Both use batch.h, which makes one lookup (lookup.h) for each module. client.h sends the
 * lookups to an unprivileged worker, worker.h, which builds a function map of each module with
 * code/funcmap/from_elf.h or from_kernel.h, or reads JIT names with code/symbols/jit.h.
 */
#ifndef KP_SYMBOLIZE_SYMBOLIZE_H
#define KP_SYMBOLIZE_SYMBOLIZE_H

#include "profile/data/profile.h"
#include "space/machine.h"
#include "symbolize/options.h"

/* Converts file offsets to link-time addresses, and fills in the profile's functions and clues from
 * the files that `machine` kept open. An unreadable module is not a failure: its `problem` in the
 * catalog says why it has no names. */
int kp_symbolize(struct kp_profile *profile, struct kp_machine *machine,
		 const struct kp_symbolize_options *options, struct kp_error *err);

#endif
