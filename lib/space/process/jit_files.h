/* jit_files.h - find the files in which runtimes name the code that they generate.
 *
 * A jitdump is a file that the process maps, to announce it. A perf map is /tmp/perf-PID.map, with
 * the /tmp and the pid that the process sees. Anyone can write to /tmp, so a perf map counts only
 * if it belongs to the process's user or to root, and is no older than the process.
 */
#ifndef KP_SPACE_PROCESS_JIT_FILES_H
#define KP_SPACE_PROCESS_JIT_FILES_H

#include "code/symbols/jit.h"
#include "space/process/maps.h"

struct kp_jit_files;

struct kp_jit_files *kp_jit_files_create(struct kp_catalog *catalog); /* NULL if memory ran out */
void kp_jit_files_destroy(struct kp_jit_files *runtimes);             /* accepts NULL */

/* Says that the processes are those of a recording. The archive is borrowed. */
void kp_jit_files_use_recording(struct kp_jit_files *runtimes,
				const struct kp_recorded_files *archive);

/* Finds the moment of a sample in a process's [jit] module. False if memory ran out. */
bool kp_jit_files_epoch(struct kp_jit_files *runtimes, uint32_t module, const struct kp_maps *maps,
			const struct kp_record *sample, uint64_t *epoch);

/* After the run: the file that names a module's code, which stays with `runtimes`; or -1. If one
 * was refused, the module's entry in the catalog says why. */
int kp_jit_files_descriptor(struct kp_jit_files *runtimes, uint32_t module,
			    enum kp_jit_format *format);

#endif
