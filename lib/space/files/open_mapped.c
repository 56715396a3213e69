#include "space/files/open_mapped.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/sys/procfs.h"

size_t kp_mapped_path_length(const char *path)
{
	static const char suffix[] = " (deleted)";
	return strlen(path) - (kp_ends_with(path, suffix) ? strlen(suffix) : 0);
}

/* The routes to a mapped file, in the order in which they are tried. */
enum route {
	VIA_MAP_FILES,
	VIA_ROOT,
	VIA_EXE, /* the only route by which an ordinary user can reach a deleted program */
	VIA_PATH,
};

static int open_via(enum route route, const struct kp_mapping_ref *ref)
{
	char path[KP_PROC_PATH_SIZE];
	if (route == VIA_ROOT) {
		KP_AUTO_CLOSE int root = kp_proc_open_root(ref->tid);
		return root < 0 ? -1 : kp_open_regular_in(root, ref->path);
	}
	if (route == VIA_MAP_FILES)
		kp_proc_map_file_link(path, ref->tid, ref->start, ref->end);
	else if (route == VIA_EXE)
		snprintf(path, sizeof path, "/proc/%d/exe", ref->tid);
	return kp_open_regular(route == VIA_PATH ? ref->path : path);
}

/* Finds the mapping that starts at `start` in /proc/self/maps. */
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

/* On overlayfs and btrfs, stat() and a mapping report different device and inode numbers for one
 * file. So map the file, and compare the numbers of that mapping. */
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

static bool has_inode(int fd, const struct stat *status, const struct kp_mapping_ref *ref)
{
	const struct kp_file_id *id = ref->id;
	if ((status->st_dev != id->device || status->st_ino != id->inode) && !maps_as(fd, id))
		return false;

	/* The inode may have been reused, or the file overwritten. It counts as overwritten only if
	 * both times are later than the mapping: deleting a file changes ctime, and mtime can be
	 * set freely. */
	long generation = 0;
	if (id->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != (uint32_t)id->generation)
		return false;
	return kp_nanoseconds(status->st_mtim) <= ref->time ||
	       kp_nanoseconds(status->st_ctim) <= ref->time ||
	       kp_nanoseconds(status->st_mtim) > kp_clock_read(CLOCK_REALTIME);
}

static void set_file(struct kp_open_file *file, struct kp_elf *elf, const struct stat *status,
		     struct kp_build_id build_id)
{
	*file = (struct kp_open_file){ .elf = kp_elf_retain(elf),
				       .build_id = build_id,
				       .size = (uint64_t)status->st_size,
				       .mtime = kp_nanoseconds(status->st_mtim),
				       .ctime = kp_nanoseconds(status->st_ctim) };
}

/* Takes ownership of `fd`. */
static bool accept_if_same(int fd, const struct kp_mapping_ref *ref, struct kp_open_file *file)
{
	KP_AUTO_ELF struct kp_elf *elf = kp_elf_create(fd);
	const struct kp_build_id *wanted = &ref->id->build_id;
	struct stat status;
	if (!elf || fstat(fd, &status) || (!wanted->size && !has_inode(fd, &status, ref)))
		return false;
	struct kp_build_id found = kp_elf_build_id(fd);
	if (wanted->size && !kp_build_id_matches(&found, wanted))
		return false;
	set_file(file, elf, &status, found);
	return true;
}

int kp_open_mapped(const struct kp_mapping_ref *ref, struct kp_open_file *file,
		   struct kp_error *err)
{
	int errnum = 0;
	for (enum route route = VIA_MAP_FILES; route <= VIA_PATH; route++) {
		int fd = open_via(route, ref);
		errnum = fd < 0 ? errno : 0;
		if (accept_if_same(fd, ref, file))
			return 0;
	}

	/* The last route was the plain path, which the user can check. */
	if (errnum == 0 || errnum == EINVAL || errnum == EISDIR)
		kp_error_set(err, 0, "the file now at its path is not the one that ran");
	else if (errnum == ENOENT)
		kp_error_set(err, 0, "the file that ran could no longer be reached");
	else
		kp_error_set(err, errnum, "it cannot be opened");
	if (errnum == EMFILE)
		kp_hint(err, "Raise the limit with ulimit -n.");
	else if (geteuid() != 0)
		kp_hint(err, "With sudo, kprof can read any file that a live process has mapped.");
	return -1;
}

bool kp_open_mapped_by_path(const struct kp_mapping_ref *ref, struct kp_open_file *file)
{
	return accept_if_same(open_via(VIA_PATH, ref), ref, file);
}

bool kp_open_file_init(struct kp_open_file *file, struct kp_elf *elf)
{
	struct stat status;
	if (!elf || fstat(elf->fd, &status))
		return false;
	set_file(file, elf, &status, elf->loaded ? elf->build_id : kp_elf_build_id(elf->fd));
	return true;
}

bool kp_open_file_is_intact(const struct kp_open_file *file)
{
	struct stat status;
	if (file->copied)
		return true;
	if (fstat(file->elf->fd, &status) || (uint64_t)status.st_size != file->size)
		return false;
	if (kp_nanoseconds(status.st_ctim) == file->ctime)
		return true;
	if (!file->build_id.size)
		return kp_nanoseconds(status.st_mtim) == file->mtime;
	struct kp_build_id now = kp_elf_build_id(file->elf->fd);
	return kp_build_id_equal(&now, &file->build_id);
}

/* The users who could have written a file decide which source files kprof may show for it. If
 * fchown() fails, the copy stays writable by all, and so permits no source files. */
static void copy_ownership(int original, int copy)
{
	struct stat status;
	if (fstat(original, &status) == 0 && fchown(copy, status.st_uid, status.st_gid) == 0)
		fchmod(copy, (status.st_mode & ACCESSPERMS) | S_IRUSR | S_IRGRP | S_IROTH);
}

bool kp_open_file_copy(struct kp_open_file *file)
{
	KP_AUTO_ELF struct kp_elf *copy = kp_elf_create(kp_memfd_from(NULL, 0));
	off_t from = 0;
	if (!copy || sendfile(copy->fd, file->elf->fd, &from, file->size) != (ssize_t)file->size ||
	    !kp_open_file_is_intact(file))
		return false;
	copy_ownership(file->elf->fd, copy->fd);
	kp_elf_release(file->elf);
	file->elf = KP_TAKE(copy);
	file->copied = true;
	return true;
}
