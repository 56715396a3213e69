/* machine.h - resolve a sample to its task, module, site, context and stack.
 *
 * A machine models the profiled system. Give it every record, in time order: samples to
 * kp_machine_resolve(), and the others to kp_machine_apply(). It adds what it finds to a catalog
 * (model/catalog.h), and keeps each sampled file open. No function names are looked up here; that
 * is done after the run, by symbolize/symbolize.h.
 *
 * To resolve a sample, model/context.h classifies it, process/tasks.h finds its thread, and
 * stack/resolve_address.h turns its address into a site. A user address goes through process/maps.h
 * to files/mapped_files.h, or to process/jit_files.h for JIT code. A kernel address goes to
 * kernel/kernel.h. Finally, stack/callchain.h resolves the callers.
 */
#ifndef KP_SPACE_MACHINE_H
#define KP_SPACE_MACHINE_H

#include "space/files/mapped_files.h"
#include "space/kernel/kernel.h"
#include "space/model/resolved_sample.h"
#include "space/model/target.h"
#include "space/process/jit_files.h"

struct kp_machine;

/* How much a live machine must know of the kernel. */
enum kp_kernel_detail {
	KP_KERNEL_UNSAMPLED,
	KP_KERNEL_NAMES,   /* one name for each sampled function */
	KP_KERNEL_ALIASES, /* every symbol, which costs more */
};

/* The arguments must outlive the machine. `paths` says where to look for kernel files. Fails if the
 * target's cgroup or container does not exist. */
struct kp_machine *kp_machine_create(const struct kp_target *target, enum kp_kernel_detail kernel,
				     const struct kp_debug_paths *paths, struct kp_catalog *catalog,
				     struct kp_error *err);

/* Creates a machine for a recording, which does not use /proc. NULL if memory ran out. */
struct kp_machine *kp_machine_create_recorded(const struct kp_target *target,
					      const struct kp_recorded_files *recorded,
					      struct kp_catalog *catalog);
void kp_machine_destroy(struct kp_machine *machine); /* accepts NULL */

/* Resolves the callers of every later sample too. `paths` says where to look for debug files, and
 * must outlive the machine. */
int kp_machine_enable_callchains(struct kp_machine *machine, const struct kp_debug_paths *paths,
				 struct kp_error *err);

/* Call this after emptying the catalog of a live machine. It drops everything that has exited; the
 * rest is added again at its next hit. After a failure, only destroy the machine. */
int kp_machine_renew(struct kp_machine *machine, const struct kp_debug_paths *paths,
		     struct kp_error *err);

/* True if a process that is running now is, or could become, part of the target. */
bool kp_machine_wants(struct kp_machine *machine, pid_t pid);

/* Reads from /proc the state of a process that started before the first record. */
int kp_machine_scan(struct kp_machine *machine, pid_t pid, struct kp_error *err);

/* Polls for the changes that produce no record. Call it a few times a second. */
int kp_machine_refresh(struct kp_machine *machine, struct kp_error *err);

/* True if names depend on how often kp_machine_refresh() is called, as those of JIT code do. */
bool kp_machine_is_polling(const struct kp_machine *machine);

/* Stores in the catalog what has happened to its cgroups since the last call. Call it when sampling
 * starts, and at the end of each interval. */
void kp_machine_collect(struct kp_machine *machine);

/* Reads the command line of each process at its first hit. */
void kp_machine_enable_commands(struct kp_machine *machine);

/* Applies a record that is not a sample. */
int kp_machine_apply(struct kp_machine *machine, const struct kp_record *record,
		     struct kp_error *err);

/* For a timer's sample, before it is resolved: see kernel/unlock_sites.h. */
int kp_machine_move_from_unlock(struct kp_machine *machine, struct kp_record *sample, bool *moved,
				struct kp_error *err);

int kp_machine_resolve(struct kp_machine *machine, const struct kp_record *sample,
		       struct kp_resolved_sample *resolved, struct kp_error *err);

/* Tracks the mappings of tasks outside the target too. Call it before the first record. */
void kp_machine_follow_all(struct kp_machine *machine);

/* Resolves only the task, in the target or not: sets `in_target`, `process` and `thread`. */
int kp_machine_identify(struct kp_machine *machine, const struct kp_record *sample,
			struct kp_resolved_sample *resolved, struct kp_error *err);

/* Returns the whole stack of a sample, innermost frame first, borrowed until the next sample. Call
 * kp_machine_enable_callchains() first. */
int kp_machine_callchain(struct kp_machine *machine, const struct kp_record *sample,
			 enum kp_context context, kp_sites *stack, struct kp_error *err);

/* Returns the site of the marker frame that ends a truncated stack. */
int kp_machine_truncation_site(struct kp_machine *machine, enum kp_truncation cause,
			       struct kp_site *site, struct kp_error *err);

/* False if idle samples cannot be recognised, so that the sampler must exclude them. */
bool kp_machine_knows_idle(const struct kp_machine *machine);

/* True if further names of renamed tasks get no entries until kp_machine_renew(). */
bool kp_machine_names_are_full(const struct kp_machine *machine);

/* True if any process has had a comm that the target names. */
bool kp_machine_found_name(const struct kp_machine *machine);

/* The sources of names for symbolization. The kernel is NULL unless it is sampled. */
struct kp_mapped_files *kp_machine_files(const struct kp_machine *machine);
struct kp_jit_files *kp_machine_jit_files(const struct kp_machine *machine);
struct kp_kernel *kp_machine_kernel(const struct kp_machine *machine);

/* NULL if the kernel's symbols are hidden, or the kernel is not sampled. */
struct kp_kernel_names *kp_machine_kernel_names(const struct kp_machine *machine);

#endif
