/* jit_files.h - find the jitdump or perf map in which a runtime lists its JIT code.
 *
 * A process announces a jitdump by mapping it. For any other process, perf_map.h watches its perf
 * map and jit_code.h watches its code, so that each hit can be matched with the right line.
 */
#ifndef KP_SPACE_PROCESS_JIT_FILES_H
#define KP_SPACE_PROCESS_JIT_FILES_H

#include "code/symbols/jit.h"
#include "space/model/site.h"
#include "space/process/maps.h"

struct kp_jit_files;

struct kp_jit_files *kp_jit_files_create(struct kp_catalog *catalog); /* NULL if memory ran out */
void kp_jit_files_destroy(struct kp_jit_files *jit);                  /* accepts NULL */

/* Use the files of a recording, and not of live processes. `recorded` is borrowed. */
void kp_jit_files_use_recording(struct kp_jit_files *jit, const struct kp_recorded_files *recorded);

/* Call this when the catalog is emptied. What is known about running processes is kept. */
void kp_jit_files_forget_modules(struct kp_jit_files *jit);

/* A process that has mapped memory for generated code is watched from then on, since it may replace
 * code before the first hit. Call the second function only if the first returns true. It returns
 * false if memory ran out. */
bool kp_jit_files_would_watch(const struct kp_jit_files *jit, pid_t pid);
bool kp_jit_files_expect(struct kp_jit_files *jit, pid_t pid, pid_t tid);

/* Finds the epoch of a sample in a process's [jit] module. False if memory ran out. */
bool kp_jit_files_epoch(struct kp_jit_files *jit, uint32_t module, const struct kp_maps *maps,
			const struct kp_record *sample, uint64_t *epoch);

/* Call this with all the sites of a sample. It watches the generated code at each, and gives the
 * same epoch to hits between which nothing has changed. False if memory ran out. */
bool kp_jit_files_watch(struct kp_jit_files *jit, struct kp_site *sites, size_t count);

/* Call this about ten times a second during a live run. False if memory ran out. */
bool kp_jit_files_poll(struct kp_jit_files *jit);

/* True if the code or the perf map of any runtime is being watched. */
bool kp_jit_files_is_polling(const struct kp_jit_files *jit);

/* A module's jitdump or perf map. All is borrowed. */
struct kp_jit_source {
	int fd; /* -1 if there is none */
	enum kp_jit_format format;
	const struct kp_jit_history *history;
	bool is_late;  /* it was written well after the first hits, and the code was not watched */
	bool is_early; /* it was last written well before kprof began to watch some of the code */
};

/* Call this after the run. If a file was rejected, the module's `problem` in the catalog says why.
 */
struct kp_jit_source kp_jit_files_source(struct kp_jit_files *jit, uint32_t module);

#endif
