#include "space/files/open_mapped.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "capture/sys/procfs.h"
#include "code/elf/elf.h"

enum {
	PROC_PATH_SIZE = 80
};

static int through_mapping(const struct kp_mapping_ref *sighting)
{
	char path[PROC_PATH_SIZE];
	snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, sighting->tid,
		 sighting->start, sighting->end);
	return kp_open_regular(path);
}

static int through_root(const struct kp_mapping_ref *sighting)
{
	KP_AUTO_CLOSE int root = kp_proc_open_root(sighting->tid);
	return root < 0 ? -1 : kp_open_regular_in(root, sighting->path);
}

/* The one way for an ordinary user to reach a program that has been deleted. */
static int through_executable(const struct kp_mapping_ref *sighting)
{
	char path[PROC_PATH_SIZE];
	snprintf(path, sizeof path, "/proc/%d/exe", sighting->tid);
	return kp_open_regular(path);
}

static int through_path(const struct kp_mapping_ref *sighting)
{
	return kp_open_regular(sighting->path);
}

/* Finds what kprof's own maps file says of the mapping that starts at `start`. */
static bool find_own_mapping(uint64_t start, struct kp_mmap_event *mapped)
{
	KP_AUTO_FREE char *text = kp_read_text("/proc/self/maps");
	char *rest = text;
	bool executable;
	for (char *line; (line = kp_next_line(&rest));) {
		if (kp_proc_parse_mapping(line, mapped, &executable) && mapped->start == start) {
			mapped->path = NULL;
			return true;
		}
	}
	return false;
}

/* On overlayfs and btrfs, stat() and a mapping give different numbers for one file. Mapping the
 * candidate gets numbers that can be compared. */
static bool maps_as(int fd, const struct kp_file_id *id)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	if (page == MAP_FAILED)
		return false;
	struct kp_mmap_event own;
	bool same = find_own_mapping((uintptr_t)page, &own) && own.file.device == id->device &&
		    own.file.inode == id->inode;
	munmap(page, 1);
	return same;
}

static bool has_inode(int fd, const struct stat *status, const struct kp_mapping_ref *sighting)
{
	const struct kp_file_id *id = sighting->id;
	if ((status->st_dev != id->device || status->st_ino != id->inode) && !maps_as(fd, id))
		return false;

	/* The inode may have been given to a new file, or the file written over. Both times must
	 * be later, as deleting a file moves one, and the other can be set to anything. */
	long generation = 0;
	if (id->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != (uint32_t)id->generation)
		return false;
	return kp_nanoseconds(status->st_mtim) <= sighting->time ||
	       kp_nanoseconds(status->st_ctim) <= sighting->time ||
	       kp_nanoseconds(status->st_mtim) > kp_clock_read(CLOCK_REALTIME);
}

static void take(int *fd, const struct stat *status, struct kp_build_id build_id,
		 struct kp_open_file *held)
{
	*held = (struct kp_open_file){ .fd = kp_take_fd(fd),
				       .build_id = build_id,
				       .size = (uint64_t)status->st_size,
				       .modified = kp_nanoseconds(status->st_mtim),
				       .changed = kp_nanoseconds(status->st_ctim) };
}

static bool take_if_same(int *fd, const struct kp_mapping_ref *sighting, struct kp_open_file *held)
{
	const struct kp_build_id *wanted = &sighting->id->build_id;
	struct stat status;
	if (fstat(*fd, &status) || (!wanted->size && !has_inode(*fd, &status, sighting)))
		return false;
	struct kp_build_id found = kp_elf_build_id(*fd);
	if (wanted->size && !kp_build_id_equal(&found, wanted))
		return false;
	take(fd, &status, found, held);
	return true;
}

int kp_open_mapped(const struct kp_mapping_ref *sighting, struct kp_open_file *held,
		   struct kp_error *err)
{
	static int (*const ways[])(const struct kp_mapping_ref *) = {
		through_mapping,
		through_root,
		through_executable,
		through_path,
	};
	int errnum = 0;
	for (size_t i = 0; i < KP_COUNT(ways); i++) {
		KP_AUTO_CLOSE int fd = ways[i](sighting);
		errnum = fd < 0 ? errno : 0;
		if (fd >= 0 && take_if_same(&fd, sighting, held))
			return 0;
	}

	/* The last way tried was the plain path, which is the one that the user can check. */
	if (errnum == 0 || errnum == EINVAL || errnum == EISDIR)
		kp_describe(err, 0, "the file now at its path is not the one that ran");
	else if (errnum == ENOENT)
		kp_describe(err, 0, "the file that ran could no longer be reached");
	else
		kp_describe(err, errnum, "it cannot be opened");
	if (errnum == EMFILE)
		kp_hint(err, "Raise the limit with ulimit -n.");
	else if (geteuid() != 0)
		kp_hint(err, "With sudo, kprof can read any file that a live process has mapped.");
	return -1;
}

bool kp_open_mapped_by_path(const struct kp_mapping_ref *sighting, struct kp_open_file *held)
{
	KP_AUTO_CLOSE int fd = through_path(sighting);
	return fd >= 0 && take_if_same(&fd, sighting, held);
}

bool kp_open_file_adopt(int *fd, struct kp_open_file *held)
{
	struct stat status;
	if (*fd < 0 || fstat(*fd, &status))
		return false;
	take(fd, &status, kp_elf_build_id(*fd), held);
	return true;
}

bool kp_open_file_is_intact(const struct kp_open_file *held)
{
	struct stat status;
	if (held->copied)
		return true;
	if (fstat(held->fd, &status) || (uint64_t)status.st_size != held->size)
		return false;
	if (kp_nanoseconds(status.st_ctim) == held->changed)
		return true;
	if (!held->build_id.size)
		return kp_nanoseconds(status.st_mtim) == held->modified;
	struct kp_build_id now = kp_elf_build_id(held->fd);
	return kp_build_id_equal(&now, &held->build_id);
}

/* Who could have written a file decides which source files it may have shown. A copy that cannot
 * be given away stays open to all, and so vouches for none. */
static void copy_ownership(int original, int copy)
{
	struct stat status;
	if (fstat(original, &status) == 0 && fchown(copy, status.st_uid, status.st_gid) == 0)
		fchmod(copy, (status.st_mode & ACCESSPERMS) | S_IRUSR | S_IRGRP | S_IROTH);
}

bool kp_open_file_copy(struct kp_open_file *held)
{
	KP_AUTO_CLOSE int copy = kp_memfd_from(NULL, 0);
	off_t from = 0;
	if (copy < 0 || sendfile(copy, held->fd, &from, held->size) != (ssize_t)held->size ||
	    !kp_open_file_is_intact(held))
		return false;
	copy_ownership(held->fd, copy);
	close(held->fd);
	held->fd = kp_take_fd(&copy);
	held->copied = true;
	return true;
}

int kp_open_vdso(struct kp_open_file *held, struct kp_error *err)
{
	uintptr_t start = getauxval(AT_SYSINFO_EHDR);
	struct kp_mmap_event own;
	if (!start || !find_own_mapping(start, &own))
		return kp_fail(err, 0, "kprof has no vDSO of its own to read");

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number */
	KP_AUTO_CLOSE int fd = kp_memfd_from((const void *)start, own.end - own.start);
	if (!kp_open_file_adopt(&fd, held))
		return kp_fail(err, errno, "it cannot be copied");
	held->copied = true;
	return 0;
}
