/* machine.h - place a sample: say whose it is, and in which module it lies.
 *
 * Feed it every record, in order of time. It enters what it finds in a catalog, and holds each
 * sampled file open so that it can be named afterwards.
 */
#ifndef KP_SPACE_MACHINE_H
#define KP_SPACE_MACHINE_H

#include "space/files/mapped_files.h"
#include "space/kernel/kernel.h"
#include "space/model/resolved_sample.h"
#include "space/model/target.h"
#include "space/process/jit_files.h"

struct kp_machine;

/* The arguments must outlive the space. `kernel_mode` says whether there will be
 * samples in the kernel, and `places` where its files may be. Fails if the target's
 * cgroup does not exist. */
struct kp_machine *kp_machine_create(const struct kp_target *target, bool kernel_mode,
				     const struct kp_debug_paths *places,
				     struct kp_catalog *catalog, struct kp_error *err);

/* For the records of a recording: it then asks nothing of /proc. NULL if memory ran out. */
struct kp_machine *kp_machine_create_recorded(const struct kp_target *target,
					      const struct kp_recorded_files *archive,
					      struct kp_catalog *catalog);
void kp_machine_destroy(struct kp_machine *space); /* accepts NULL */

/* Has every sample from now on placed with its callers. `live` is false for a recording. */
int kp_machine_enable_callchains(struct kp_machine *space, bool live, struct kp_error *err);

/* For a live space whose catalog has been emptied: lets go of all that has ended, and enters the
 * rest anew at its next hit. After a failure the space can only be destroyed. */
int kp_machine_renew(struct kp_machine *space, const struct kp_debug_paths *places,
		     struct kp_error *err);

/* True if a process that is running now is, or could become, part of the target. */
bool kp_machine_wants(struct kp_machine *space, pid_t pid);

/* Learns from /proc about a process that began before the records did. */
int kp_machine_scan(struct kp_machine *space, pid_t pid, struct kp_error *err);

/* Looks for the changes that leave no record. Call it a few times a second. */
int kp_machine_refresh(struct kp_machine *space, struct kp_error *err);

/* Takes in a record other than a sample. */
int kp_machine_apply(struct kp_machine *space, const struct kp_record *record,
		     struct kp_error *err);

int kp_machine_resolve(struct kp_machine *space, const struct kp_record *sample,
		       struct kp_resolved_sample *place, struct kp_error *err);

/* Has the mappings of tasks outside the target kept too. Call it before any record. */
void kp_machine_follow_all(struct kp_machine *space);

/* Says whose a sample is, in the target or not. Sets only `in_target`, `process` and `thread`. */
int kp_machine_identify(struct kp_machine *space, const struct kp_record *sample,
			struct kp_resolved_sample *place, struct kp_error *err);

/* All that a sample has of a stack, innermost first, borrowed until the next sample. It needs
 * kp_machine_enable_callchains(). */
int kp_machine_callchain(struct kp_machine *space, const struct kp_record *sample,
			 enum kp_context context, kp_sites *stack, struct kp_error *err);

/* The frame that stands where a stack was cut. */
int kp_machine_truncation_site(struct kp_machine *space, enum kp_truncation cause,
			       struct kp_site *site, struct kp_error *err);

/* False if samples of an idle CPU must be kept out, because they could not be recognised. */
bool kp_machine_knows_idle(const struct kp_machine *space);

/* True if any process has had one of the target's names. */
bool kp_machine_found_name(const struct kp_machine *space);

/* Where the names of its modules come from. The kernel is NULL unless it was sampled. */
struct kp_mapped_files *kp_machine_files(const struct kp_machine *space);
struct kp_jit_files *kp_machine_jit_files(const struct kp_machine *space);
struct kp_kernel *kp_machine_kernel(const struct kp_machine *space);

/* NULL if they are hidden, or the kernel is not sampled. */
static inline const struct kp_kallsyms *kp_machine_kernel_symbols(const struct kp_machine *space)
{
	return kp_machine_kernel(space) ? kp_kernel_symbols(kp_machine_kernel(space)) : NULL;
}

#endif
