/* recorded_files.h - find the files that a recording's processes ran, after they have gone.
 *
 * The recording may be old, or of another machine, so a path proves nothing. A file counts if it
 * has the build id that perf noted. With no build id, it must be the very inode on the very host,
 * not written since. Nothing is asked of /proc.
 */
#ifndef KP_SPACE_FILES_RECORDED_FILES_H
#define KP_SPACE_FILES_RECORDED_FILES_H

#include "capture/perfdata/recording.h"
#include "code/debuginfo/debugfile.h"
#include "space/files/open_mapped.h"

struct kp_recorded_files {
	const struct kp_recording *recording;
	struct kp_debug_search *search;
};

/* The build id that perf noted for a mapped file, if any. */
struct kp_build_id kp_recorded_files_build_id(const struct kp_recorded_files *archive,
					      const struct kp_mapping_ref *sighting);

/* Each fails, saying why, if there is no such file. If only its debug file is found, that is held.
 */
int kp_open_by_build_id(struct kp_debug_search *search, const char *path,
			const struct kp_build_id *wanted, struct kp_open_file *held,
			struct kp_error *err);
int kp_recorded_files_open(const struct kp_recorded_files *archive,
			   const struct kp_mapping_ref *sighting, struct kp_open_file *held,
			   struct kp_error *err);

/* Opens the perf map of a process: one in a place that the user gave, or else the one in /tmp, if
 * that was being written on this host about the time of the recording. Otherwise returns -1, and
 * leaves *problem empty if there is simply none. */
int kp_recorded_files_open_perf_map(const struct kp_recorded_files *archive, pid_t pid,
				    struct kp_error *problem);

#endif
