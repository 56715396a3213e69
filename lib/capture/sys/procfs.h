/* procfs.h - what /proc says about processes.
 *
 * A process can end at any moment, so each reader returns false for "gone or forbidden".
 */
#ifndef KP_CAPTURE_SYS_PROCFS_H
#define KP_CAPTURE_SYS_PROCFS_H

#include <sys/types.h>

#include "base/clock.h"
#include "base/containers/vec.h"
#include "capture/sys/record.h"

/* A task's name is at most 15 bytes, but /proc gives longer ones for the kernel's workers. */
enum {
	KP_COMM_LENGTH = 15,
	KP_NAME_SIZE = 64,
};

typedef KP_VEC(pid_t) kp_pids;

bool kp_pids_have(const kp_pids *ids, pid_t id);

struct kp_proc_stat {
	char name[KP_NAME_SIZE];
	pid_t parent;
	bool ended;    /* no thread of it still runs */
	bool runnable; /* on a CPU, or waiting for one */
	uint32_t cpu;  /* that one, or the last that it was on */
	struct kp_cpu_time cpu_time;
	struct kp_cpu_time reaped_time; /* of the descendants that have been waited for */
	uint64_t started;               /* on CLOCK_BOOTTIME, rounded down to a tick */
};

/* Each replaces the contents of *ids. */
bool kp_proc_list_processes(kp_pids *ids);
bool kp_proc_list_threads(pid_t pid, kp_pids *ids);

bool kp_proc_read_stat(pid_t pid, struct kp_proc_stat *stat);
bool kp_proc_read_thread(pid_t pid, pid_t tid, struct kp_proc_stat *stat);
bool kp_proc_read_name(pid_t pid, pid_t tid, char name[KP_NAME_SIZE]);

struct kp_proc_status {
	pid_t leader; /* the process that a thread belongs to */
	pid_t parent; /* of that process */
	pid_t tracer; /* 0 for none */
};

bool kp_proc_read_status(pid_t tid, struct kp_proc_status *kin);

/* The process that a thread belongs to, or 0. */
pid_t kp_proc_leader(pid_t tid);

/* True if a thread's process has a handler for the signal. */
bool kp_proc_catches(pid_t tid, int signal);

/* The times that a thread has lost its CPU while it could still run. */
uint64_t kp_proc_preemptions(pid_t tid);

/* The pid that a process has in its own namespace, and the user whose files it creates. Leaves them
 * alone if it has gone. */
void kp_proc_read_identity(pid_t pid, pid_t *inner_pid, uid_t *user);

/* An O_PATH descriptor of a thread's root directory, or -1. */
int kp_proc_open_root(pid_t tid);

/* True if the process runs as kprof's own user. */
bool kp_proc_is_own(pid_t pid);

/* True if kprof's credentials let it look into a thread's memory map. */
bool kp_proc_is_readable(pid_t tid);

/* The executable mappings of a process, in the text of its maps file. */
struct kp_proc_maps {
	char *text, *rest;
};

bool kp_proc_maps_init(struct kp_proc_maps *maps, pid_t pid, pid_t tid);
void kp_proc_maps_deinit(struct kp_proc_maps *maps);
bool kp_proc_maps_next(struct kp_proc_maps *maps, struct kp_mmap_event *mapped);

/* Parses one line of a maps file in place, whether or not the mapping is executable. */
bool kp_proc_parse_mapping(char *line, struct kp_mmap_event *mapped, bool *executable);

/* Copies from a thread's memory, and returns how many bytes there were. Unlike process_vm_readv(),
 * this works in every sandbox that allows ptrace. */
size_t kp_proc_copy(pid_t tid, uint64_t address, void *to, size_t size);

/* Reads a byte of each page in a range of a thread's memory, if that is anonymous: reading a file
 * could take any time. */
void kp_proc_touch(pid_t tid, uint64_t start, uint64_t size);

/* False in a container that cannot see every process of the machine. */
bool kp_proc_sees_all_pids(void);

/* Fails unless /proc is mounted, and numbers processes as kprof's own pid namespace does. */
int kp_proc_check(struct kp_error *err);

/* The length of the ticks in which /proc counts time. */
uint64_t kp_proc_tick(void);

#endif
