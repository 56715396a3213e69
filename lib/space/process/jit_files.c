#include "space/process/jit_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/containers/idmap.h"
#include "base/file.h"
#include "base/macros.h"
#include "capture/sys/procfs.h"

/* File times are coarse, and come from a different clock than a process's start time. */
static const uint64_t clock_slack = KP_SECOND;

struct runtime {
	int dump, perf_map; /* or -1 */
	int tmp;            /* borrowed from `tmps`; or -1, with the cause in `tmp_errnum` */
	int tmp_errnum;
	pid_t inner_pid;
	uid_t user;
	uint64_t started;      /* on CLOCK_REALTIME */
	uint64_t clock_offset; /* add to a record's time to get a jitdump time */

	/* The size of the perf map at `checked_at`, and at the check before. */
	uint64_t checked_at;
	uint32_t previous_length, length;
};

/* A private /tmp may be unmounted when its processes exit, so kprof keeps it open. Processes share
 * the descriptor, because even a short-lived grep may generate code. */
struct tmp_dir {
	int fd;
	dev_t device;
	ino_t inode;
};

struct kp_jit_files {
	struct kp_catalog *catalog;
	struct kp_idmap *by_module;
	KP_VEC(struct tmp_dir) tmps;
	uint64_t started;                         /* on CLOCK_REALTIME */
	const struct kp_recorded_files *recorded; /* NULL if the processes are running now */
};

struct kp_jit_files *kp_jit_files_create(struct kp_catalog *catalog)
{
	KP_AUTO_FREE struct kp_jit_files *jit = malloc(sizeof *jit);
	if (!jit)
		return NULL;
	*jit = (struct kp_jit_files){ .catalog = catalog,
				      .by_module = kp_idmap_create(sizeof(struct runtime)),
				      .started = kp_clock_read(CLOCK_REALTIME) };
	return jit->by_module ? KP_TAKE(jit) : NULL;
}

void kp_jit_files_use_recording(struct kp_jit_files *jit, const struct kp_recorded_files *recorded)
{
	jit->recorded = recorded;
}

static void close_runtime(void *value, void *unused)
{
	(void)unused;
	struct runtime *runtime = value;
	kp_close(&runtime->dump);
	kp_close(&runtime->perf_map);
}

void kp_jit_files_destroy(struct kp_jit_files *jit)
{
	if (!jit)
		return;
	kp_idmap_each(jit->by_module, close_runtime, NULL);
	kp_idmap_destroy(jit->by_module);
	KP_EACH(tmp, &jit->tmps)
		close(tmp->fd);
	kp_vec_deinit(&jit->tmps);
	free(jit);
}

struct jitdump_search {
	char name[32];
	const struct kp_mapping *found;
};

static void match_jitdump(const struct kp_mapping *mapping, void *context)
{
	struct jitdump_search *search = context;
	if (mapping->file &&
	    !strcmp(kp_base_name(kp_mapped_file_path(mapping->file)), search->name))
		search->found = mapping;
}

/* The pid must match: a child inherits its parent's jitdump, which lacks the child's code. */
static void find_jitdump(struct runtime *runtime, const struct kp_maps *maps, pid_t tid)
{
	struct jitdump_search search = { 0 };
	snprintf(search.name, sizeof search.name, "jit-%d.dump", runtime->inner_pid);
	kp_maps_each(maps, match_jitdump, &search);
	if (search.found)
		runtime->dump =
			kp_keep_fd_if_spare(kp_mapped_files_open_growing(search.found, tid));
}

/* Returns a borrowed descriptor of the /tmp that a thread sees; or -1, with errno set. */
static int open_tmp(struct kp_jit_files *jit, pid_t tid)
{
	KP_AUTO_CLOSE int root = kp_proc_open_root(tid);
	KP_AUTO_CLOSE int fd =
		root < 0 ? open("/tmp", O_PATH | O_CLOEXEC) : kp_open_path_in(root, "/tmp");
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return -1;
	KP_EACH(tmp, &jit->tmps) {
		if (tmp->device == status.st_dev && tmp->inode == status.st_ino)
			return tmp->fd;
	}
	fd = kp_keep_fd_if_plentiful(fd);
	if (fd < 0 ||
	    !kp_vec_push(&jit->tmps, (struct tmp_dir){ fd, status.st_dev, status.st_ino }))
		return -1;
	return kp_take_fd(&fd);
}

/* A process that has already exited is assumed to have had kprof's user and namespaces. */
static struct runtime inspect_process(struct kp_jit_files *jit, pid_t pid, pid_t tid)
{
	struct runtime runtime = { .dump = -1,
				   .perf_map = -1,
				   .tmp = -1,
				   .inner_pid = pid,
				   .user = geteuid(),
				   .started = jit->started };
	if (jit->recorded)
		return runtime;
	struct kp_proc_stat stat;
	if (kp_proc_read_stat(pid, &stat))
		runtime.started = kp_clock_read(CLOCK_REALTIME) -
				  kp_sub_sat(kp_clock_read(CLOCK_BOOTTIME), stat.started);
	runtime.clock_offset = kp_timens_offsets_of(pid).monotonic;
	kp_proc_read_identity(pid, &runtime.inner_pid, &runtime.user);
	runtime.tmp = open_tmp(jit, tid);
	runtime.tmp_errnum = errno;
	return runtime;
}

static int explain_unopened(const char *name, int errnum, struct kp_error *problem)
{
	if (errnum == EINVAL || errnum == EISDIR)
		kp_error_set(problem, 0, "/tmp/%s is not a regular file", name);
	else if (errnum == EACCES || errnum == EMFILE)
		kp_error_set(problem, errnum, "/tmp/%s cannot be read", name);
	if (errnum == EMFILE)
		kp_hint(problem, "Raise the limit with ulimit -n.");
	return -1;
}

/* If the file simply does not exist, returns -1 and leaves *problem empty. */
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
	runtime->checked_at = kp_now();
	if (runtime->perf_map < 0)
		runtime->perf_map = open_perf_map(runtime, &ignored);
	if (runtime->perf_map < 0 || fstat(runtime->perf_map, &status))
		return;
	uint32_t length = (uint32_t)KP_MIN(status.st_size, (off_t)UINT32_MAX);
	runtime->previous_length = KP_MIN(runtime->length, length);
	runtime->length = length;
}

/* A jitdump's times are usable only if perf recorded on the same clock. The size that a perf map
 * had at the time of a sample is unknown. */
static uint64_t recorded_epoch(const struct kp_recording *recording, struct runtime *runtime,
			       const struct kp_maps *maps, const struct kp_record *sample)
{
	if (runtime->dump < 0 && sample->time >= runtime->checked_at) {
		find_jitdump(runtime, maps, (pid_t)sample->tid);
		runtime->checked_at = sample->time + clock_slack;
	}
	const struct perf_event_attr *attr = &recording->events.items[0].attr;
	bool same_clock = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
	return runtime->dump >= 0 && same_clock ? sample->time : KP_ANY_EPOCH;
}

bool kp_jit_files_epoch(struct kp_jit_files *jit, uint32_t module, const struct kp_maps *maps,
			const struct kp_record *sample, uint64_t *epoch)
{
	struct runtime *runtime = kp_idmap_find(jit->by_module, module);
	if (!runtime) {
		runtime = kp_idmap_insert(jit->by_module, module);
		if (!runtime)
			return false;
		*runtime = inspect_process(jit, (pid_t)sample->pid, (pid_t)sample->tid);
	}
	if (jit->recorded) {
		*epoch = recorded_epoch(jit->recorded->recording, runtime, maps, sample);
		return true;
	}
	if (runtime->dump < 0 && sample->time > runtime->checked_at) {
		/* The two formats have different kinds of epoch, so keep to the first one used. */
		if (!runtime->length)
			find_jitdump(runtime, maps, (pid_t)sample->tid);
		measure_perf_map(runtime);
	}
	*epoch = runtime->dump >= 0 ? sample->time + runtime->clock_offset
				    : kp_perf_map_epoch(runtime->previous_length, runtime->length);
	return true;
}

int kp_jit_files_descriptor(struct kp_jit_files *jit, uint32_t module, enum kp_jit_format *format)
{
	struct runtime *runtime = kp_idmap_find(jit->by_module, module);
	if (!runtime)
		return -1;
	*format = runtime->dump >= 0 ? KP_JIT_DUMP : KP_JIT_PERF_MAP;
	if (runtime->dump >= 0)
		return runtime->dump;

	/* The perf map may have been created or replaced since the last check. */
	struct kp_error problem;
	const struct kp_recorded_files *recorded = jit->recorded;
	int latest =
		recorded ? kp_recorded_files_open_perf_map(recorded, runtime->inner_pid, &problem)
			 : open_perf_map(runtime, &problem);
	latest = kp_keep_fd_if_spare(latest);
	if (latest >= 0) {
		kp_close(&runtime->perf_map);
		runtime->perf_map = latest;
	} else if (runtime->perf_map < 0 && problem.text[0]) {
		kp_catalog_set_problem(jit->catalog, module, &problem);
	}
	return runtime->perf_map;
}
