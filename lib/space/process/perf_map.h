/* perf_map.h - find a process's perf map, and learn when its lines were written.
 *
 * A perf map is /tmp/perf-PID.map, with the /tmp and the pid that the process sees. Anyone can
 * write to /tmp, so the file must belong to the process's user or to root, and be written in its
 * lifetime.
 *
 * A runtime that keeps the file open adds a line for all new code, so the map stays right however
 * old it is. A map that was written all at once and closed is a snapshot, which is right only about
 * the time when it was written. Any other closed map may be of either kind.
 *
 * The findings go to a history (code/symbols/jit_history.h), which must be the same in every call.
 */
#ifndef KP_SPACE_PROCESS_PERF_MAP_H
#define KP_SPACE_PROCESS_PERF_MAP_H

#include "code/symbols/jit_history.h"
#include "space/files/recorded_files.h"

enum kp_map_writer {
	KP_WRITER_UNKNOWN,
	KP_WRITER_KEEPS_IT_OPEN,
	KP_WRITER_CLOSED_IT,
};

/* Set the first group, set `fd` to -1, and zero the rest. */
struct kp_perf_map {
	pid_t pid, inner_pid;
	uid_t user;
	int tmp; /* borrowed; or -1, with the cause in `tmp_errnum` */
	int tmp_errnum;
	uint64_t process_started, process_ended; /* on CLOCK_REALTIME; 0 until it has ended */

	int fd;
	uint64_t checked_at;
	uint64_t inode, size, mtime; /* at the last check */
	uint32_t checksum;           /* of the last `summed` bytes */
	uint32_t summed;
	enum kp_map_writer writer;
	int writer_fd; /* the process's own descriptor, if it keeps the file open */
	bool was_written_at_once;
	bool has_new_closed_lines; /* of a writer that closes the file; the caller clears this */
	bool may_be_outdated;      /* once accepted: code may have been replaced unseen since it was
				      written */
};

/* Looks at the file again. False if memory ran out. */
bool kp_perf_map_check(struct kp_perf_map *map, struct kp_jit_history *history);

/* Returns a borrowed descriptor of the file, if it can name the hits of a run that began at
 * `run_started` on CLOCK_REALTIME. Else returns -1, and *problem is empty if there is no file. */
int kp_perf_map_accept(struct kp_perf_map *map, const struct kp_jit_history *history,
		       uint64_t run_started, struct kp_error *problem);

/* For a recording, only the file's own times are known. Call this at the first hit of the process.
 * False if memory ran out. */
bool kp_perf_map_date(const struct kp_perf_map *map, struct kp_jit_history *history,
		      const struct kp_recorded_files *recorded);

/* kp_perf_map_accept() for a recording that has been read to its end. */
int kp_perf_map_accept_recorded(struct kp_perf_map *map, struct kp_jit_history *history,
				const struct kp_recorded_files *recorded, struct kp_error *problem);

#endif
