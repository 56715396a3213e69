/* jit_files.h - find the jitdump or perf map in which a runtime lists its JIT code.
 *
 * A process announces a jitdump by mapping it. A perf map is /tmp/perf-PID.map, with the /tmp and
 * the pid that the process sees. Anyone can write to /tmp, so a perf map is accepted only if it
 * belongs to the process's user or to root, and is no older than the process.
 */
#ifndef KP_SPACE_PROCESS_JIT_FILES_H
#define KP_SPACE_PROCESS_JIT_FILES_H

#include "code/symbols/jit.h"
#include "space/process/maps.h"

struct kp_jit_files;

struct kp_jit_files *kp_jit_files_create(struct kp_catalog *catalog); /* NULL if memory ran out */
void kp_jit_files_destroy(struct kp_jit_files *jit);                  /* accepts NULL */

/* Use the files of a recording, and not of live processes. `recorded` is borrowed. */
void kp_jit_files_use_recording(struct kp_jit_files *jit, const struct kp_recorded_files *recorded);

/* Finds the epoch of a sample in a process's [jit] module. False if memory ran out. */
bool kp_jit_files_epoch(struct kp_jit_files *jit, uint32_t module, const struct kp_maps *maps,
			const struct kp_record *sample, uint64_t *epoch);

/* After the run: returns a borrowed descriptor of a module's jitdump or perf map, or -1. If a file
 * was rejected, the module's `problem` in the catalog says why. */
int kp_jit_files_descriptor(struct kp_jit_files *jit, uint32_t module, enum kp_jit_format *format);

#endif
