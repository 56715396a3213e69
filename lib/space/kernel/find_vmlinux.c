#include "space/kernel/find_vmlinux.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/decompress.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

enum {
	LARGEST_NOTES = 4096,
	LARGEST_PACKED = 256 << 20,
};

/* Each takes a root and the kernel's release. */
static const char *const usual_places[] = {
	"%s/usr/lib/debug/boot/vmlinux-%s",
	"%s/usr/lib/debug/lib/modules/%s/vmlinux",
	"%s/usr/lib/debug/boot/vmlinux-%s.debug",
	"%s/lib/modules/%s/build/vmlinux",
	"%s/lib/modules/%s/vmlinux",
	"%s/boot/vmlinux-%s",
};

struct kp_build_id kp_running_build_id(const char *module)
{
	/* The name may be from a recording, and must not lead to some other file. */
	if (module && strchr(module, '/'))
		return (struct kp_build_id){ 0 };
	char path[PATH_MAX] = "/sys/kernel/notes";
	if (module)
		snprintf(path, sizeof path, "/sys/module/%s/notes/.note.gnu.build-id", module);
	uint8_t notes[LARGEST_NOTES];
	KP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, notes, sizeof notes);
	return kp_build_id_in_notes(kp_cursor_make(notes, got > 0 ? (size_t)got : 0),
				    sizeof(uint32_t), BYTE_ORDER == BIG_ENDIAN);
}

struct search {
	struct kp_build_id wanted;
	int fd; /* the best so far, or -1 */
	bool has_dwarf;
};

static int open_unpacked(const char *path)
{
	KP_AUTO_CLOSE int fd = kp_open_regular(path);
	struct stat status;
	if (fd < 0 || !strstr(kp_base_name(path), ".ko.") || kp_ends_with(path, ".debug") ||
	    fstat(fd, &status))
		return kp_take_fd(&fd);
	/* It is not mapped, since a file that shrank would then end kprof with a signal. */
	size_t size = (size_t)status.st_size;
	KP_AUTO_FREE void *packed = size && size <= LARGEST_PACKED ? malloc(size) : NULL;
	int unpacked = packed && pread(fd, packed, size, 0) == status.st_size
			       ? kp_decompress(kp_cursor_make(packed, size))
			       : -1;
	return unpacked < 0 ? kp_take_fd(&fd) : unpacked;
}

static void consider(struct search *search, const char *format, ...) KP_PRINTF(2, 3);

static void consider(struct search *search, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(path, sizeof path, format, arguments);
	va_end(arguments);

	KP_AUTO_CLOSE int fd = search->has_dwarf || !search->wanted.size ? -1 : open_unpacked(path);
	KP_AUTO(kp_elf_deinit) struct kp_elf elf = { 0 };
	struct kp_error ignored;
	if (fd < 0 || kp_elf_init(&elf, fd, &ignored) ||
	    !kp_build_id_equal(&elf.build_id, &search->wanted))
		return;
	search->has_dwarf = kp_elf_section(&elf, ".debug_info");
	if (search->has_dwarf || search->fd < 0) {
		kp_close(&search->fd);
		search->fd = kp_take_fd(&fd);
	}
}

static void consider_given(struct search *search, const struct kp_debug_paths *places,
			   const char *name, const char *suffix)
{
	struct kp_build_id_text id = kp_build_id_format(&search->wanted);
	KP_EACH(path, &places->files)
		consider(search, "%s", *path);
	KP_EACH(directory, &places->directories) {
		consider(search, "%s/.build-id/%.2s/%s.debug", *directory, id.hex, id.hex + 2);
		consider(search, "%s/%s%s", *directory, name, suffix);
	}
	consider(search, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", places->sysroot ?: "", id.hex,
		 id.hex + 2);
	KP_AUTO_CLOSE int cached = kp_perf_cache_open(places, &search->wanted, "elf");
	if (cached >= 0)
		consider(search, "/proc/self/fd/%d", cached);
}

/* A recording's release goes into paths, and must not lead out of their directories. */
static const char *safe_release(const char *recorded, struct utsname *system)
{
	uname(system);
	bool is_name = recorded && recorded[0] != '.' && !strchr(recorded, '/');
	return is_name ? recorded : system->release;
}

int kp_vmlinux_open(const struct kp_debug_paths *places)
{
	struct kp_build_id running = kp_running_build_id(NULL);
	return kp_vmlinux_find(places, &running, NULL);
}

int kp_vmlinux_find(const struct kp_debug_paths *places, const struct kp_build_id *id,
		    const char *release)
{
	struct search search = { .wanted = *id, .fd = -1 };
	struct utsname system;
	release = safe_release(release, &system);
	consider_given(&search, places, "vmlinux", "");
	for (size_t i = 0; i < KP_COUNT(usual_places); i++)
		consider(&search, usual_places[i], places->sysroot ?: "", release);
	return search.fd;
}

/* The kernel writes a module's name with underscores, where its file's may have hyphens. */
static bool is_file_of(const char *path, const char *module)
{
	const char *name = kp_base_name(path);
	for (; *module && (*name == *module || (*name == '-' && *module == '_')); module++)
		name++;
	return !*module && kp_starts_with(name, ".ko");
}

int kp_kmod_open(const struct kp_debug_paths *places, const char *module,
		 const struct kp_build_id *id, const char *release, bool for_code)
{
	struct search search = { .wanted = *id, .fd = -1 };
	const char *root = places->sysroot ?: "";
	struct utsname system;
	release = safe_release(release, &system);
	consider_given(&search, places, module, ".ko");

	char index_path[PATH_MAX];
	snprintf(index_path, sizeof index_path, "%s/lib/modules/%s/modules.dep", root, release);
	KP_AUTO_CLOSE int index_fd = kp_open_regular(index_path);
	KP_AUTO_FREE char *index = kp_read_rest(index_fd);
	for (char *rest = index, *line; (line = kp_next_line(&rest));) {
		const char *path = strsep(&line, ":");
		if (!is_file_of(path, module))
			continue;
		int unpacked_length =
			(int)(strstr(kp_base_name(path), ".ko") + strlen(".ko") - path);
		consider(&search, "%s/usr/lib/debug/lib/modules/%s/%.*s", root, release,
			 unpacked_length, path);
		if (for_code)
			consider(&search, "%s/lib/modules/%s/%s", root, release, path);
	}
	return search.fd;
}

int kp_vmlinux_fetch(struct kp_debuginfod *debuginfod, const struct kp_build_id *id)
{
	KP_AUTO_FREE char *path = kp_debuginfod_fetch(debuginfod, id);
	KP_AUTO_CLOSE int fetched = path ? kp_open_regular(path) : -1;
	struct kp_build_id its_id = kp_elf_build_id(fetched);
	return kp_build_id_equal(&its_id, id) ? kp_take_fd(&fetched) : -1;
}
