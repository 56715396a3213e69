#include "space/kernel/find_vmlinux.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/decompress.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

enum {
	MAX_COMPRESSED_SIZE = 256 << 20,
};

/* Each format takes the sysroot and the kernel's release. */
static const char *const vmlinux_paths[] = {
	"%s/usr/lib/debug/boot/vmlinux-%s",
	"%s/usr/lib/debug/lib/modules/%s/vmlinux",
	"%s/usr/lib/debug/boot/vmlinux-%s.debug",
	"%s/lib/modules/%s/build/vmlinux",
	"%s/lib/modules/%s/vmlinux",
	"%s/boot/vmlinux-%s",
};

struct search {
	struct kp_build_id wanted;
	struct kp_elf *best; /* or NULL */
	bool has_dwarf;
};

static int open_decompressed(const char *path)
{
	KP_AUTO_CLOSE int fd = kp_open_regular(path);
	struct stat status;
	if (fd < 0 || !strstr(kp_base_name(path), ".ko.") || kp_ends_with(path, ".debug") ||
	    fstat(fd, &status))
		return kp_take_fd(&fd);
	/* Do not use mmap(): a file that shrank would kill kprof with SIGBUS. */
	size_t size = (size_t)status.st_size;
	KP_AUTO_FREE void *compressed = size && size <= MAX_COMPRESSED_SIZE ? malloc(size) : NULL;
	int plain = compressed && pread(fd, compressed, size, 0) == status.st_size
			    ? kp_decompress(kp_cursor_make(compressed, size))
			    : -1;
	return plain < 0 ? kp_take_fd(&fd) : plain;
}

KP_PRINTF(2, 3) static void try_path(struct search *search, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(path, sizeof path, format, arguments);
	va_end(arguments);

	if (search->has_dwarf || !search->wanted.size)
		return;
	KP_AUTO_ELF struct kp_elf *elf = kp_elf_from_fd(open_decompressed(path));
	if (!elf || !kp_build_id_equal(&elf->build_id, &search->wanted))
		return;
	search->has_dwarf = kp_elf_section(elf, ".debug_info");
	if (search->has_dwarf || !search->best) {
		kp_elf_release(search->best);
		search->best = KP_TAKE(elf);
	}
}

static void try_common_paths(struct search *search, const struct kp_debug_paths *paths,
			     const char *name, const char *suffix)
{
	struct kp_build_id_text id = kp_build_id_format(&search->wanted);
	KP_EACH(path, &paths->files)
		try_path(search, "%s", *path);
	KP_EACH(directory, &paths->directories) {
		try_path(search, "%s/.build-id/%.2s/%s.debug", *directory, id.hex, id.hex + 2);
		try_path(search, "%s/%s%s", *directory, name, suffix);
	}
	try_path(search, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", paths->sysroot ?: "", id.hex,
		 id.hex + 2);
	KP_AUTO_CLOSE int cached = kp_perf_cache_open(paths, &search->wanted, "elf");
	if (cached >= 0)
		try_path(search, "/proc/self/fd/%d", cached);
}

/* A recorded release is untrusted and becomes part of paths, so it must be a plain name. */
static const char *safe_release(const char *recorded, struct utsname *system)
{
	uname(system);
	bool is_name = recorded && recorded[0] != '.' && !strchr(recorded, '/');
	return is_name ? recorded : system->release;
}

struct kp_elf *kp_vmlinux_find(const struct kp_debug_paths *paths, const struct kp_build_id *id,
			       const char *release)
{
	struct search search = { .wanted = *id };
	struct utsname system;
	release = safe_release(release, &system);
	try_common_paths(&search, paths, "vmlinux", "");
	for (size_t i = 0; i < KP_COUNT(vmlinux_paths); i++)
		try_path(&search, vmlinux_paths[i], paths->sysroot ?: "", release);
	return search.best;
}

/* The kernel spells a module's name with underscores, but the file name may have hyphens. */
static bool is_file_of(const char *path, const char *module)
{
	const char *name = kp_base_name(path);
	for (; *module && (*name == *module || (*name == '-' && *module == '_')); module++)
		name++;
	return !*module && kp_starts_with(name, ".ko");
}

struct kp_elf *kp_kmod_find(const struct kp_debug_paths *paths, const char *module,
			    const struct kp_build_id *id, const char *release, bool for_code)
{
	struct search search = { .wanted = *id };
	const char *root = paths->sysroot ?: "";
	struct utsname system;
	release = safe_release(release, &system);
	try_common_paths(&search, paths, module, ".ko");

	char index_path[PATH_MAX];
	snprintf(index_path, sizeof index_path, "%s/lib/modules/%s/modules.dep", root, release);
	KP_AUTO_CLOSE int index_fd = kp_open_regular(index_path);
	KP_AUTO_FREE char *index = kp_read_fd(index_fd);
	for (char *rest = index, *line; (line = kp_next_line(&rest));) {
		const char *path = strsep(&line, ":");
		if (!is_file_of(path, module))
			continue;
		int length = (int)(strstr(kp_base_name(path), ".ko") + strlen(".ko") - path);
		try_path(&search, "%s/usr/lib/debug/lib/modules/%s/%.*s", root, release, length,
			 path);
		if (for_code)
			try_path(&search, "%s/lib/modules/%s/%s", root, release, path);
	}
	return kp_elf_keep_if_spare(search.best);
}

struct kp_elf *kp_vmlinux_fetch(struct kp_debuginfod *debuginfod, const struct kp_build_id *id)
{
	KP_AUTO_FREE char *path = kp_debuginfod_fetch(debuginfod, id, KP_DEBUGINFOD_DEBUGINFO);
	KP_AUTO_ELF struct kp_elf *elf = path ? kp_elf_from_fd(kp_open_regular(path)) : NULL;
	return elf && kp_build_id_equal(&elf->build_id, id) ? KP_TAKE(elf) : NULL;
}
