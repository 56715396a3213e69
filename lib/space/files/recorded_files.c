#include "space/files/recorded_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"

/* Perf goes on writing for a while after its last sample, so the file's time is only near it. */
static const uint64_t dating_slack = 60 * KP_SECOND;

/* A runtime may be asked for its perf map after the recording. */
static const uint64_t longest_map_delay = 600 * KP_SECOND;

struct quest {
	const struct kp_build_id *wanted;
	struct kp_open_file *held;
	bool has_code; /* what is held is not just a debug file */
	bool met_another_build;
};

struct kp_build_id kp_recorded_files_build_id(const struct kp_recorded_files *archive,
					      const struct kp_mapping_ref *sighting)
{
	const char *machine = archive->recording->machine;
	if (sighting->id->build_id.size)
		return sighting->id->build_id;
	/* A 32-bit process on a 64-bit kernel has a vDSO of its own, under the same name. */
	bool is_guest_vdso = strcmp(sighting->path, KP_VDSO) == 0 &&
			     sighting->start <= UINT32_MAX && (!machine || strstr(machine, "64"));
	return kp_recording_build_id(archive->recording,
				     is_guest_vdso ? "[vdso32]" : sighting->path);
}

/* Takes the descriptor over. True if it is of the build that is wanted. */
static bool offer(struct quest *quest, int fd)
{
	KP_AUTO_CLOSE int owned = fd;
	KP_AUTO(kp_elf_deinit) struct kp_elf elf = { 0 };
	struct kp_error ignored;
	if (fd < 0 || kp_elf_init(&elf, fd, &ignored) ||
	    !kp_build_id_equal(&elf.build_id, quest->wanted))
		return false;
	bool has_code = !elf.sections.count || kp_elf_section(&elf, ".text");
	if (quest->held->fd < 0 || (has_code && !quest->has_code)) {
		kp_close(&quest->held->fd);
		quest->has_code = kp_open_file_adopt(&owned, quest->held) && has_code;
	}
	return true;
}

static void try_path(struct quest *quest, const char *format, ...) KP_PRINTF(2, 3);

static void try_path(struct quest *quest, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(path, sizeof path, format, arguments);
	va_end(arguments);
	if (!quest->has_code)
		offer(quest, kp_open_regular(path));
}

static void try_own_path(struct quest *quest, const char *path)
{
	struct kp_open_file vdso = { .fd = -1 };
	struct kp_error ignored;
	if (strcmp(path, KP_VDSO) == 0)
		kp_open_vdso(&vdso, &ignored);
	int fd = path[0] == '/' ? kp_open_regular(path) : vdso.fd;
	quest->met_another_build = fd >= 0 && !offer(quest, fd);
}

static void try_places(struct quest *quest, const struct kp_debug_paths *places, const char *path)
{
	struct kp_build_id_text id = kp_build_id_format(quest->wanted);
	const char *name = kp_base_name(path);
	if (places->sysroot)
		try_path(quest, "%s/%s", places->sysroot, path);
	KP_EACH(directory, &places->directories) {
		try_path(quest, "%s/%s", *directory, name);
		try_path(quest, "%s/%s", *directory, path);
		try_path(quest, "%s/.build-id/%.2s/%s", *directory, id.hex, id.hex + 2);
		try_path(quest, "%s/.build-id/%.2s/%s.debug", *directory, id.hex, id.hex + 2);
		try_path(quest, "%s/%s.debug", *directory, name);
	}
	static const char *const cached[] = { "elf", "vdso", "", "debug" };
	for (size_t i = 0; i < KP_COUNT(cached) && !quest->has_code; i++)
		offer(quest, kp_perf_cache_open(places, quest->wanted, cached[i]));
	if (places->sysroot)
		try_path(quest, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", places->sysroot, id.hex,
			 id.hex + 2);
	try_path(quest, "/usr/lib/debug/.build-id/%.2s/%s.debug", id.hex, id.hex + 2);
}

static void try_servers(struct quest *quest, struct kp_debuginfod *debuginfod)
{
	KP_AUTO_FREE char *program = kp_debuginfod_fetch_program(debuginfod, quest->wanted);
	if (program)
		try_path(quest, "%s", program);
	KP_AUTO_FREE char *debug_file =
		quest->held->fd < 0 ? kp_debuginfod_fetch(debuginfod, quest->wanted) : NULL;
	if (debug_file)
		try_path(quest, "%s", debug_file);
}

int kp_open_by_build_id(struct kp_debug_search *search, const char *path,
			const struct kp_build_id *wanted, struct kp_open_file *held,
			struct kp_error *err)
{
	struct quest quest = { .wanted = wanted, .held = held };
	held->fd = -1;
	try_own_path(&quest, path);
	KP_EACH(given, &search->given) {
		if (kp_build_id_equal(&given->build_id, wanted))
			given->used |= offer(&quest, dup(given->fd));
	}
	try_places(&quest, search->places, path);
	if (!quest.has_code)
		try_servers(&quest, &search->debuginfod);
	if (held->fd >= 0)
		return 0;

	kp_describe(err, 0, "%s %s",
		    quest.met_another_build
			    ? "the one on this machine is not of the recorded build,"
			    : "no file was found with its build id,",
		    kp_build_id_format(wanted).hex);
	kp_hint(err, "Give --sysroot, --debug-dir or --debug-file, or set DEBUGINFOD_URLS.");
	kp_debuginfod_explain(&search->debuginfod, err);
	return -1;
}

int kp_recorded_files_open(const struct kp_recorded_files *archive,
			   const struct kp_mapping_ref *sighting, struct kp_open_file *held,
			   struct kp_error *err)
{
	struct kp_build_id id = kp_recorded_files_build_id(archive, sighting);
	if (id.size)
		return kp_open_by_build_id(archive->search, sighting->path, &id, held, err);

	struct kp_mapping_ref dated = *sighting;
	if (sighting->time != KP_STILL_GROWING)
		dated.time = kp_recording_end(archive->recording);
	bool could_be_here = sighting->id->inode && kp_recording_may_be_local(archive->recording);
	if (could_be_here && kp_open_mapped_by_path(&dated, held))
		return 0;
	kp_describe(err, 0, "the recording has no build id for it, and %s",
		    could_be_here ? "the file that ran is no longer at its path"
				  : "nothing else shows a file here to be the one that ran");
	kp_hint(err, "Record with perf record --buildid-mmap.");
	return -1;
}

static int open_given_map(const struct kp_debug_paths *places, const char *name)
{
	char path[PATH_MAX];
	int fd = -1;
	KP_EACH(directory, &places->directories) {
		snprintf(path, sizeof path, "%s/%s", *directory, name);
		fd = fd < 0 ? kp_open_regular(path) : fd;
	}
	snprintf(path, sizeof path, "%s/tmp/%s", places->sysroot ?: "", name);
	return fd < 0 && places->sysroot ? kp_open_regular(path) : fd;
}

static uint64_t statx_time(struct statx_timestamp time)
{
	return kp_nanoseconds((struct timespec){ time.tv_sec, time.tv_nsec });
}

/* Why a perf map in /tmp may be of another process with the same pid; or NULL. */
static const char *doubt_about_map(const struct kp_recording *recording, int fd)
{
	struct statx status;
	if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status))
		return "cannot be examined";
	uint64_t end = kp_recording_end(recording);
	uint64_t start = kp_sub_sat(end, recording->last_sample - recording->first_sample);
	uint64_t made =
		statx_time(status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime);
	if (!recording->host || !kp_recording_may_be_local(recording))
		return "is on this machine, and the recording may be of another";
	if (status.stx_uid && status.stx_uid != recording->owner && status.stx_uid != geteuid())
		return "belongs to another user";
	if (statx_time(status.stx_mtime) + dating_slack < start)
		return "is older than the recording";
	return made > end + longest_map_delay ? "was made long after the recording" : NULL;
}

int kp_recorded_files_open_perf_map(const struct kp_recorded_files *archive, pid_t pid,
				    struct kp_error *problem)
{
	char path[32];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
	problem->text[0] = '\0';
	KP_AUTO_CLOSE int fd = open_given_map(archive->search->places, kp_base_name(path));
	if (fd >= 0)
		return kp_take_fd(&fd);

	fd = kp_open_regular_entry(AT_FDCWD, path);
	const char *doubt = fd >= 0           ? doubt_about_map(archive->recording, fd)
			    : errno == EINVAL ? "is not a regular file"
					      : NULL;
	if (!doubt)
		return kp_take_fd(&fd);
	kp_describe(problem, 0, "%s %s", path, doubt);
	kp_hint(problem, "If it is the right one, give --debug-dir /tmp.");
	return -1;
}
