#include "space/process/jit_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/containers/idmap.h"
#include "base/file.h"
#include "base/macros.h"
#include "capture/sys/procfs.h"

/* File times are coarse, and come from another clock than a process's age does. */
static const uint64_t clock_slack = KP_SECOND;

struct runtime {
	int dump, perf_map; /* or -1 */
	int tmp;            /* one of those that are held; or -1, with the cause in `tmp_errnum` */
	int tmp_errnum;
	pid_t inner_pid;
	uid_t user;
	uint64_t started;     /* on CLOCK_REALTIME */
	uint64_t clock_shift; /* from the times of records to those in its jitdump */

	/* The perf map had `length` when it was last looked at, and `earlier_length` before. */
	uint64_t looked_at;
	uint32_t earlier_length, length;
};

/* A /tmp may be a mount that ends with its processes, so it is held open; but only once, since
 * every brief grep may generate code. */
struct held_tmp {
	int fd;
	dev_t device;
	ino_t inode;
};

struct kp_jit_files {
	struct kp_catalog *catalog;
	struct kp_idmap *by_module;
	KP_VEC(struct held_tmp) tmps;
	uint64_t started;                        /* on CLOCK_REALTIME */
	const struct kp_recorded_files *archive; /* NULL if the processes are running now */
};

struct kp_jit_files *kp_jit_files_create(struct kp_catalog *catalog)
{
	KP_AUTO_FREE struct kp_jit_files *runtimes = malloc(sizeof *runtimes);
	if (!runtimes)
		return NULL;
	*runtimes = (struct kp_jit_files){ .catalog = catalog,
					   .by_module = kp_idmap_create(sizeof(struct runtime)),
					   .started = kp_clock_read(CLOCK_REALTIME) };
	return runtimes->by_module ? KP_TAKE(runtimes) : NULL;
}

void kp_jit_files_use_recording(struct kp_jit_files *runtimes,
				const struct kp_recorded_files *archive)
{
	runtimes->archive = archive;
}

static void close_runtime(void *value, void *unused)
{
	(void)unused;
	struct runtime *runtime = value;
	kp_close(&runtime->dump);
	kp_close(&runtime->perf_map);
}

void kp_jit_files_destroy(struct kp_jit_files *runtimes)
{
	if (!runtimes)
		return;
	kp_idmap_each(runtimes->by_module, close_runtime, NULL);
	kp_idmap_destroy(runtimes->by_module);
	KP_EACH(tmp, &runtimes->tmps)
		close(tmp->fd);
	kp_vec_deinit(&runtimes->tmps);
	free(runtimes);
}

/* A child inherits the mapping of its parent's, which says nothing of what the child generates. */
static bool is_own_jitdump(const struct kp_mapping *mapping, const void *runtime)
{
	char name[32];
	snprintf(name, sizeof name, "jit-%d.dump", ((const struct runtime *)runtime)->inner_pid);
	return mapping->file && strcmp(kp_base_name(kp_mapped_file_path(mapping->file)), name) == 0;
}

static void look_for_jitdump(struct runtime *runtime, const struct kp_maps *maps, pid_t tid)
{
	const struct kp_mapping *dump = kp_maps_search(maps, is_own_jitdump, runtime);
	if (dump)
		runtime->dump = kp_keep_fd_if_spare(kp_mapped_files_open_growing(dump, tid));
}

/* The /tmp that a thread sees, which stays with `runtimes`; or -1, with errno set. */
static int hold_tmp(struct kp_jit_files *runtimes, pid_t tid)
{
	KP_AUTO_CLOSE int root = kp_proc_open_root(tid);
	KP_AUTO_CLOSE int fd =
		root < 0 ? open("/tmp", O_PATH | O_CLOEXEC) : kp_open_path_in(root, "/tmp");
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return -1;
	KP_EACH(tmp, &runtimes->tmps) {
		if (tmp->device == status.st_dev && tmp->inode == status.st_ino)
			return tmp->fd;
	}
	fd = kp_keep_fd_if_plentiful(fd);
	if (fd < 0 ||
	    !kp_vec_push(&runtimes->tmps, (struct held_tmp){ fd, status.st_dev, status.st_ino }))
		return -1;
	return kp_take_fd(&fd);
}

/* Of a process that has ended already, the guess is that it was of kprof's own world. */
static struct runtime meet(struct kp_jit_files *runtimes, pid_t pid, pid_t tid)
{
	struct runtime runtime = { .dump = -1,
				   .perf_map = -1,
				   .tmp = -1,
				   .inner_pid = pid,
				   .user = geteuid(),
				   .started = runtimes->started };
	if (runtimes->archive)
		return runtime;
	struct kp_proc_stat stat;
	if (kp_proc_read_stat(pid, &stat))
		runtime.started = kp_clock_read(CLOCK_REALTIME) -
				  kp_sub_sat(kp_clock_read(CLOCK_BOOTTIME), stat.started);
	runtime.clock_shift = kp_timens_offsets_of(pid).monotonic;
	kp_proc_read_identity(pid, &runtime.inner_pid, &runtime.user);
	runtime.tmp = hold_tmp(runtimes, tid);
	runtime.tmp_errnum = errno;
	return runtime;
}

static int explain_unopened(const char *name, int errnum, struct kp_error *problem)
{
	if (errnum == EINVAL || errnum == EISDIR)
		kp_describe(problem, 0, "/tmp/%s is not a regular file", name);
	else if (errnum == EACCES || errnum == EMFILE)
		kp_describe(problem, errnum, "/tmp/%s cannot be read", name);
	if (errnum == EMFILE)
		kp_hint(problem, "Raise the limit with ulimit -n.");
	return -1;
}

/* Returns -1 and leaves *problem empty if there is simply none. */
static int open_perf_map(const struct runtime *runtime, struct kp_error *problem)
{
	char name[32];
	snprintf(name, sizeof name, "perf-%d.map", runtime->inner_pid);
	problem->text[0] = '\0';
	if (runtime->tmp < 0)
		return explain_unopened(name, runtime->tmp_errnum, problem);
	KP_AUTO_CLOSE int fd = kp_keep_fd_if_spare(kp_open_regular_entry(runtime->tmp, name));
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return explain_unopened(name, errno, problem);
	if (status.st_uid != runtime->user && status.st_uid != 0)
		return kp_fail(problem, 0, "/tmp/%s belongs to user %u, and the process to user %u",
			       name, status.st_uid, runtime->user);
	if (kp_nanoseconds(status.st_mtim) + clock_slack < runtime->started)
		return kp_fail(problem, 0, "/tmp/%s is older than the process", name);
	return kp_take_fd(&fd);
}

static void measure_perf_map(struct runtime *runtime)
{
	struct kp_error ignored;
	struct stat status;
	runtime->looked_at = kp_now();
	if (runtime->perf_map < 0)
		runtime->perf_map = open_perf_map(runtime, &ignored);
	if (runtime->perf_map < 0 || fstat(runtime->perf_map, &status))
		return;
	uint32_t length = (uint32_t)KP_MIN(status.st_size, (off_t)UINT32_MAX);
	runtime->earlier_length = KP_MIN(runtime->length, length);
	runtime->length = length;
}

/* A jitdump's times are of use only if perf was told to keep the same clock. How long a perf map
 * was at any time is not known. */
static uint64_t recorded_moment(const struct kp_recording *recording, struct runtime *runtime,
				const struct kp_maps *maps, const struct kp_record *sample)
{
	if (runtime->dump < 0 && sample->time >= runtime->looked_at) {
		look_for_jitdump(runtime, maps, (pid_t)sample->tid);
		runtime->looked_at = sample->time + clock_slack;
	}
	const struct perf_event_attr *attr = &recording->events.items[0].attr;
	bool same_clock = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
	return runtime->dump >= 0 && same_clock ? sample->time : KP_ANY_EPOCH;
}

bool kp_jit_files_epoch(struct kp_jit_files *runtimes, uint32_t module, const struct kp_maps *maps,
			const struct kp_record *sample, uint64_t *epoch)
{
	struct runtime *runtime = kp_idmap_find(runtimes->by_module, module);
	if (!runtime) {
		runtime = kp_idmap_insert(runtimes->by_module, module);
		if (!runtime)
			return false;
		*runtime = meet(runtimes, (pid_t)sample->pid, (pid_t)sample->tid);
	}
	if (runtimes->archive) {
		*epoch = recorded_moment(runtimes->archive->recording, runtime, maps, sample);
		return true;
	}
	if (runtime->dump < 0 && sample->time > runtime->looked_at) {
		/* Moments of the two kinds cannot be mixed, so the first to be used is kept to. */
		if (!runtime->length)
			look_for_jitdump(runtime, maps, (pid_t)sample->tid);
		measure_perf_map(runtime);
	}
	*epoch = runtime->dump >= 0 ? sample->time + runtime->clock_shift
				    : kp_perf_map_epoch(runtime->earlier_length, runtime->length);
	return true;
}

int kp_jit_files_descriptor(struct kp_jit_files *runtimes, uint32_t module,
			    enum kp_jit_format *format)
{
	struct runtime *runtime = kp_idmap_find(runtimes->by_module, module);
	if (!runtime)
		return -1;
	*format = runtime->dump >= 0 ? KP_JIT_DUMP : KP_JIT_PERF_MAP;
	if (runtime->dump >= 0)
		return runtime->dump;

	/* It may have been written only now, or written anew. */
	struct kp_error problem;
	const struct kp_recorded_files *archive = runtimes->archive;
	int latest =
		archive ? kp_recorded_files_open_perf_map(archive, runtime->inner_pid, &problem)
			: open_perf_map(runtime, &problem);
	latest = kp_keep_fd_if_spare(latest);
	if (latest >= 0) {
		kp_close(&runtime->perf_map);
		runtime->perf_map = latest;
	} else if (runtime->perf_map < 0 && problem.text[0]) {
		kp_catalog_set_problem(runtimes->catalog, module, &problem);
	}
	return runtime->perf_map;
}
