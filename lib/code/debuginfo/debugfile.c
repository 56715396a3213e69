#include "code/debuginfo/debugfile.h"

#include <elf.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"

enum {
	CHUNK_SIZE = 1 << 16
};

/* A huge sparse file must not hold kprof up, and nor must many. */
static const uint64_t largest_checked = UINT64_C(4) << 30;
static const uint64_t most_checked = UINT64_C(16) << 30;

struct hunt {
	struct kp_debug_search *search;
	const struct kp_debug_owner *subject;
	char link[NAME_MAX + 1]; /* the name in its debug link, or "" */
	uint32_t link_checksum;
	bool for_shared;              /* such a file has no symbols */
	const struct kp_root *within; /* what paths are confined to for now, or NULL */
	int found;
	struct kp_error *refusal;
};

void kp_debug_paths_deinit(struct kp_debug_paths *places)
{
	kp_vec_deinit(&places->files);
	kp_vec_deinit(&places->directories);
}

static int open_cached(const char *root, const char *cache, const struct kp_build_id *id,
		       const char *what)
{
	struct kp_build_id_text text = kp_build_id_format(id);
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s%s/.build-id/%.2s/%s%s%s", root ?: "", cache, text.hex,
		 text.hex + 2, *what ? "/" : "", what);
	return root ? kp_open_regular(path) : -1;
}

int kp_perf_cache_open(const struct kp_debug_paths *places, const struct kp_build_id *id,
		       const char *what)
{
	if (!places->perf_cache || !id->size)
		return -1;
	const char *moved = getenv("PERF_BUILDID_DIR");
	int fd = open_cached(moved, "", id, what);
	KP_EACH(directory, &places->directories)
		fd = fd < 0 ? open_cached(*directory, "", id, what) : fd;
	return fd < 0 && !moved ? open_cached(getenv("HOME"), "/.debug", id, what) : fd;
}

static int check_directory(const char *path, struct kp_error *err)
{
	KP_AUTO_CLOSEDIR DIR *directory = opendir(path);
	return directory ? 0 : kp_fail(err, errno, "cannot look for symbols in %s", path);
}

static int add_given(struct kp_debug_search *search, const char *path, struct kp_error *err)
{
	KP_AUTO(kp_elf_deinit) struct kp_elf elf = { 0 };
	KP_AUTO_CLOSE int fd = kp_elf_open(path, &elf, err);
	if (fd < 0)
		return -1;
	/* A program with no section headers still has its code to give. */
	if (elf.damage && strcmp(elf.damage, KP_NO_SECTIONS) != 0)
		return kp_fail(err, 0, "cannot use %s: %s", path, elf.damage);
	if (!kp_vec_push(&search->given, (struct kp_given_file){ path, fd, elf.build_id, false }))
		return kp_no_memory(err);
	kp_take_fd(&fd);
	return 0;
}

int kp_debug_search_init(struct kp_debug_search *search, const struct kp_debug_paths *places,
			 struct kp_error *err)
{
	*search = (struct kp_debug_search){ .places = places };
	int status = places->sysroot ? check_directory(places->sysroot, err) : 0;
	KP_EACH(directory, &places->directories)
		status = status ?: check_directory(*directory, err);
	KP_EACH(path, &places->files)
		status = status ?: add_given(search, *path, err);
	return status;
}

void kp_debug_search_deinit(struct kp_debug_search *search)
{
	KP_EACH(given, &search->given)
		close(given->fd);
	kp_vec_deinit(&search->given);
	kp_debuginfod_deinit(&search->debuginfod);
}

/* A name, padding to four bytes, and the checksum of the file that it names. */
static void read_link(struct hunt *hunt)
{
	const struct kp_elf_section *section = kp_elf_section(hunt->subject->elf, ".gnu_debuglink");
	char bytes[sizeof hunt->link + 2 * sizeof hunt->link_checksum];
	if (!section || section->size > sizeof bytes ||
	    section->size <= sizeof hunt->link_checksum ||
	    pread(hunt->subject->fd, bytes, section->size, (off_t)section->offset) !=
		    (ssize_t)section->size)
		return;
	size_t name_size = section->size - sizeof hunt->link_checksum;
	memcpy(&hunt->link_checksum, bytes + name_size, sizeof hunt->link_checksum);
	if (!hunt->subject->elf->native_order)
		hunt->link_checksum = __builtin_bswap32(hunt->link_checksum);
	if (!memchr(bytes, '/', name_size))
		snprintf(hunt->link, sizeof hunt->link, "%.*s", (int)name_size, bytes);
}

/* The CRC-32 of part of a file, with bit 32 set to show that it could be read. */
static uint64_t checksum(const struct hunt *hunt, int fd, uint64_t offset, uint64_t size)
{
	if (size > KP_MIN(largest_checked, most_checked - hunt->search->checksummed))
		return 0;
	hunt->search->checksummed += size;
	uLong sum = 0;
	while (size) {
		uint8_t chunk[CHUNK_SIZE];
		ssize_t got = pread(fd, chunk, KP_MIN(size, sizeof chunk), (off_t)offset);
		if (got <= 0)
			break;
		sum = crc32(sum, chunk, (uInt)got);
		offset += (uint64_t)got;
		size -= (uint64_t)got;
	}
	return size ? 0 : sum | UINT64_C(1) << 32;
}

static bool is_same_build(const struct hunt *hunt, int fd, const struct kp_elf *candidate)
{
	const struct kp_debug_owner *subject = hunt->subject;
	if (subject->elf->build_id.size || candidate->build_id.size)
		return kp_build_id_equal(&subject->elf->build_id, &candidate->build_id);
	if (hunt->link[0] && checksum(hunt, fd, 0, candidate->file_size) ==
				     (hunt->link_checksum | UINT64_C(1) << 32))
		return true;

	const struct kp_elf_section *ours = kp_elf_section(subject->elf, ".text");
	const struct kp_elf_section *theirs = kp_elf_section(candidate, ".text");
	uint64_t sum =
		ours && theirs && ours->address == theirs->address && ours->size == theirs->size
			? checksum(hunt, fd, theirs->offset, theirs->size)
			: 0;
	return sum && sum == checksum(hunt, subject->fd, ours->offset, ours->size);
}

void kp_debug_refuse(const char *path, const struct kp_build_id *its_id, const char *subject_path,
		     const struct kp_build_id *subject_id, struct kp_error *refusal)
{
	if (!its_id->size && !subject_id->size)
		kp_describe(refusal, 0,
			    "%s was not used: neither it nor %s has a build id, and nothing "
			    "else shows them to be of one build",
			    path, subject_path);
	else
		kp_describe(refusal, 0, "%s was not used: its build id is %s, and that of %s is %s",
			    path, its_id->size ? kp_build_id_format(its_id).hex : "missing",
			    subject_path,
			    subject_id->size ? kp_build_id_format(subject_id).hex : "missing");
}

static void try_path(struct hunt *hunt, const char *format, ...) KP_PRINTF(2, 3);

static void try_path(struct hunt *hunt, const char *format, ...)
{
	if (hunt->found >= 0)
		return;
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(path, sizeof path, format, arguments);
	va_end(arguments);

	KP_AUTO(kp_elf_deinit) struct kp_elf elf = { 0 };
	struct kp_error ignored;
	KP_AUTO_CLOSE int fd =
		hunt->within ? kp_open_regular_in(hunt->within->fd, path) : kp_open_regular(path);
	if (fd < 0 || kp_elf_init(&elf, fd, &ignored) ||
	    (!hunt->for_shared && !kp_elf_section(&elf, ".symtab")))
		return;
	if (is_same_build(hunt, fd, &elf))
		hunt->found = kp_take_fd(&fd);
	else if (!hunt->refusal->text[0])
		kp_debug_refuse(path, &elf.build_id, hunt->subject->path,
				&hunt->subject->elf->build_id, hunt->refusal);
}

/* Tries the layout of /usr/lib/debug, in the directory `root` followed by `tree`. */
static void try_tree(struct hunt *hunt, const char *root, const char *tree)
{
	const char *path = hunt->subject->path;
	struct kp_build_id_text id = kp_build_id_format(&hunt->subject->elf->build_id);
	if (id.hex[0])
		try_path(hunt, "%s%s/.build-id/%.2s/%s.debug", root, tree, id.hex, id.hex + 2);
	if (hunt->link[0])
		try_path(hunt, "%s%s/%.*s%s", root, tree, (int)(kp_base_name(path) - path), path,
			 hunt->link);
}

static void try_beside(struct hunt *hunt, const char *root)
{
	const char *path = hunt->subject->path;
	int directory_length = (int)(kp_base_name(path) - path);
	if (!hunt->link[0])
		return;
	try_path(hunt, "%s%.*s%s", root, directory_length, path, hunt->link);
	try_path(hunt, "%s%.*s.debug/%s", root, directory_length, path, hunt->link);
}

/* A path in a chroot may have been given as it is seen from outside. */
static const char *path_within(const struct kp_root *root, const char *path)
{
	struct kp_path outside = kp_path_of(root ? root->fd : -1);
	size_t length = strlen(outside.text);
	return kp_starts_with(path, outside.text) && path[length] == '/' ? path + length : path;
}

/* Tries the places that the subject's own process would. */
static void try_at_home(struct hunt *hunt)
{
	const struct kp_debug_owner *subject = hunt->subject;
	struct kp_debug_owner inside = *subject;
	inside.path = path_within(subject->root, subject->path);
	hunt->subject = &inside;
	hunt->within = subject->root;
	if (hunt->within)
		try_tree(hunt, "", SYSTEM_DIRECTORY);
	try_beside(hunt, "");
	hunt->within = NULL;
	hunt->subject = subject;
}

static void try_cached(struct hunt *hunt, const struct kp_debug_paths *places, const char *what)
{
	KP_AUTO_CLOSE int fd = kp_perf_cache_open(places, &hunt->subject->elf->build_id, what);
	if (fd >= 0)
		try_path(hunt, "/proc/self/fd/%d", fd);
}

static void try_given(struct hunt *hunt, struct kp_given_file *given)
{
	KP_AUTO(kp_elf_deinit) struct kp_elf elf;
	struct kp_error ignored;
	if (kp_elf_init(&elf, given->fd, &ignored) || !is_same_build(hunt, given->fd, &elf))
		return;
	given->used = true;
	if (!hunt->for_shared && !kp_elf_section(&elf, ".symtab"))
		kp_describe(hunt->refusal, 0, "%s was not used: %s", given->path,
			    elf.damage ?: "it has no symbols");
	else if (hunt->found < 0)
		hunt->found = dup(given->fd);
}

static void try_server(struct hunt *hunt)
{
	struct kp_debuginfod *debuginfod = &hunt->search->debuginfod;
	const struct kp_build_id *id = &hunt->subject->elf->build_id;
	if (hunt->found >= 0 || !id->size || debuginfod->failure.text[0])
		return;
	KP_AUTO_FREE char *fetched = kp_debuginfod_fetch(debuginfod, id);
	if (fetched)
		try_path(hunt, "%s", fetched);
	else if (debuginfod->failure.text[0])
		*hunt->refusal = debuginfod->failure;
}

int kp_debug_find(struct kp_debug_search *search, const struct kp_debug_owner *subject,
		  struct kp_error *refusal)
{
	struct hunt hunt = { search, subject, .found = -1, .refusal = refusal };
	const char *name = kp_base_name(subject->path);
	const char *sysroot = search->places->sysroot;
	refusal->text[0] = '\0';
	read_link(&hunt);

	KP_EACH(given, &search->given)
		try_given(&hunt, given);
	KP_EACH(directory, &search->places->directories) {
		try_tree(&hunt, *directory, "");
		try_path(&hunt, "%s/%s", *directory, hunt.link[0] ? hunt.link : name);
		try_path(&hunt, "%s/%s.debug", *directory, name);
		try_path(&hunt, "%s/%s", *directory, name);
	}
	if (sysroot) {
		try_tree(&hunt, sysroot, SYSTEM_DIRECTORY);
		try_beside(&hunt, sysroot);
		try_path(&hunt, "%s/%s", sysroot, subject->path);
	}
	try_tree(&hunt, "", SYSTEM_DIRECTORY);
	try_at_home(&hunt);
	if (!kp_elf_section(subject->elf, ".symtab")) {
		try_cached(&hunt, search->places, "debug");
		try_cached(&hunt, search->places, "elf");
		try_server(&hunt);
	}
	return hunt.found;
}

static void try_from(struct hunt *hunt, const struct kp_root *root, const char *user_path)
{
	const char *path = hunt->subject->path;
	const char *beside = path_within(root, user_path);
	hunt->within = root;
	try_path(hunt, "%.*s%s", path[0] == '/' ? 0 : (int)(kp_base_name(beside) - beside), beside,
		 path);
	hunt->within = NULL;
}

/* `user` is the file that names it. */
static void try_shared(struct hunt *hunt, const struct kp_debug_owner *user)
{
	struct kp_debug_search *search = hunt->search;
	const char *path = hunt->subject->path;
	const char *sysroot = search->places->sysroot;
	bool climbs = strstr(path, "../");
	bool is_of_system = kp_starts_with(path, SYSTEM_DIRECTORY "/") && !climbs;
	KP_EACH(given, &search->given)
		try_given(hunt, given);
	KP_EACH(directory, &search->places->directories) {
		try_tree(hunt, *directory, "");
		try_path(hunt, "%s/%s", *directory, kp_base_name(path));
		if (is_of_system)
			try_path(hunt, "%s%s", *directory, path + strlen(SYSTEM_DIRECTORY));
	}
	if (sysroot)
		try_tree(hunt, sysroot, SYSTEM_DIRECTORY);
	if (sysroot && !climbs)
		try_path(hunt, "%s/%s", sysroot, path);
	try_tree(hunt, "", SYSTEM_DIRECTORY);
	if (is_of_system && user->root)
		try_path(hunt, "%s", path);
	try_from(hunt, user->root, kp_path_of(user->fd).text);
	try_from(hunt, user->root, user->path); /* the descriptor may be that of a copy in memory */
	try_server(hunt);
}

int kp_debug_find_alt(struct kp_debug_search *search, const struct kp_debug_owner *subject,
		      int *shared, struct kp_error *err)
{
	*shared = -1;
	const struct kp_elf_section *section = kp_elf_section(subject->elf, ".gnu_debugaltlink");
	if (!section)
		return 0;

	/* A path, and then a build id. */
	char link[PATH_MAX];
	ssize_t got = pread(subject->fd, link, KP_MIN(section->size, sizeof link),
			    (off_t)section->offset);
	struct kp_cursor in = kp_cursor_make(link, got > 0 ? (size_t)got : 0);
	const char *path = kp_cursor_string(&in);
	if (!in.left)
		return kp_fail(err, 0, "its link to a dwz file is damaged");
	struct kp_elf wanted = { .build_id = kp_build_id_make(in.at, in.left) };

	struct kp_error refusal = { 0 };
	struct kp_debug_owner sought = { path, -1, &wanted, NULL };
	struct hunt hunt = { search, &sought, .for_shared = true, .found = -1,
			     .refusal = &refusal };
	try_shared(&hunt, subject);
	*shared = hunt.found;
	return *shared >= 0 ? 0
			    : kp_fail(err, 0, "part of its DWARF is in %s, which %s", path,
				      refusal.text[0] ? "is of another build" : "was not found");
}
