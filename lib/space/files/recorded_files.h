/* recorded_files.h - find the files that the processes of a recording ran.
 *
 * The recording may be old, or from another machine, so a path proves nothing. A file is accepted
 * if it has the recorded build id. Without a build id, it must be the same inode on the same host,
 * and unmodified since the recording. /proc/PID is never used.
 */
#ifndef KP_SPACE_FILES_RECORDED_FILES_H
#define KP_SPACE_FILES_RECORDED_FILES_H

#include "capture/perfdata/recording.h"
#include "space/files/open_mapped.h"

struct kp_recorded_files {
	const struct kp_recording *recording;
	struct kp_debug_search *search;
	bool wants_aliases; /* of kernel functions */
};

/* The build id that perf recorded for a mapped file; empty if there is none. */
struct kp_build_id kp_recorded_files_build_id(const struct kp_recorded_files *recorded,
					      const struct kp_mapping_ref *ref);

struct kp_wanted_file {
	const char *path;
	struct kp_build_id build_id;
	const struct kp_identity *identity; /* NULL if only the build id is known */
	uint64_t ran_before;                /* on CLOCK_REALTIME; 0 if it is not known */
	bool was_refused; /* set if a file had the build id, but did not pass as this file */
};

/* Both open the file or, failing that, its debug file. */
int kp_open_by_build_id(struct kp_debug_search *search, struct kp_wanted_file *wanted,
			struct kp_open_file *file, struct kp_error *err);
int kp_recorded_files_open(const struct kp_recorded_files *recorded,
			   const struct kp_mapping_ref *ref, struct kp_open_file *file,
			   struct kp_error *err);

/* Opens the perf map of a process, from --debug-dir or --sysroot. Otherwise it tries /tmp, but only
 * a map that was written on this host around the time of the recording. On failure it returns -1,
 * and *problem is empty if there was simply no map. */
int kp_recorded_files_open_perf_map(const struct kp_recorded_files *recorded, pid_t pid,
				    struct kp_error *problem);

#endif
