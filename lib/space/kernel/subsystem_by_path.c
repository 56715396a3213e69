/* subsystem_by_path.c - assign built-in kernel code to subsystems by its DWARF source paths. */

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/process/rpc.h"
#include "base/text.h"
#include "code/debuginfo/dwarf.h"
#include "space/kernel/subsystems.h"

/* Long enough to decompress the DWARF of a vmlinux. */
static const uint64_t timeout = 20 * KP_SECOND;

/* Finds the subsystem with the longest matching path prefix, and returns that length. */
static size_t find_row(const char *path, const struct kp_subsystem **found)
{
	size_t longest = 0;
	for (const struct kp_subsystem *row = kp_subsystems; row->name; row++) {
		for (const char *start = row->paths; *start; start += strspn(start, " ")) {
			size_t length = strcspn(start, " ");
			if (length > longest && strncmp(path, start, length) == 0) {
				longest = length;
				*found = row;
			}
			start += length;
		}
	}
	return longest;
}

static bool is_generic_name(const char *part)
{
	static const char *const words[] = { "core", "main", "common", "host", "lib" };
	size_t length = strcspn(part, "./");
	for (size_t i = 0; i < KP_COUNT(words); i++) {
		if (strlen(words[i]) == length && kp_starts_with(part, words[i]))
			return true;
	}
	return false;
}

static const char *parent_of(const char *path, const char *part)
{
	part -= part > path;
	while (part > path && part[-1] != '/')
		part--;
	return part;
}

/* A driver is named after its own directory (drivers/net/ethernet/intel/e1000/e1000_main.c), or
 * after its file if it shares the directory of its class (drivers/block/loop.c). */
static void name_driver(const char *path, char *name, size_t size)
{
	const char *part = kp_base_name(path);
	if (parent_of(path, parent_of(path, part)) > path)
		part = parent_of(path, part);
	while (part > path && is_generic_name(part))
		part = parent_of(path, part);
	snprintf(name, size, "%.*s", (int)strcspn(part, "./"), part);
}

struct kp_subsystem_range kp_subsystem_of_path(const char *path, struct kp_strings *pool)
{
	const struct kp_subsystem *row = NULL;
	size_t matched = find_row(path, &row);
	const char *below = path + strcspn(path, "/");
	below += *below == '/';
	bool has_own_directory = (kp_starts_with(path, "fs/") || kp_starts_with(path, "net/")) &&
				 strchr(below, '/') && matched <= (size_t)(below - path);
	if (row && !has_own_directory)
		return (struct kp_subsystem_range){ .name = row->name, .role = row->role };

	char name[NAME_MAX + 1] = "";
	if (has_own_directory)
		snprintf(name, sizeof name, "%.*s", (int)strcspn(below, "/"), below);
	else if (kp_starts_with(path, "drivers/") || kp_starts_with(path, "sound/"))
		name_driver(path, name, sizeof name);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return (struct kp_subsystem_range){ .name = kp_intern(pool, name),
					    .role = *name ? KP_ROLE_DRIVER : KP_ROLE_HELPER };
}

static void put_unit(const char *path, struct kp_range code, void *out)
{
	fwrite(&code, sizeof code, 1, out);
	kp_put_string(path, out);
}

static void put_units(void *vmlinux, size_t request, struct kp_reply *reply)
{
	(void)request;
	struct kp_error ignored;
	kp_dwarf_each_unit(vmlinux, put_unit, reply->out, &ignored);
}

static bool take_unit(struct kp_cursor *units, struct kp_range *code, const char **path)
{
	code->start = kp_cursor_u64(units);
	code->end = kp_cursor_u64(units);
	*path = kp_cursor_string(units);
	return *path;
}

/* An out-of-tree build prefixes each path with the source directory. Finds that prefix from a file
 * that every kernel has, and returns its length. */
static size_t find_prefix(struct kp_cursor units, const char **prefix)
{
	static const char known_file[] = "kernel/fork.c";
	for (struct kp_range code; take_unit(&units, &code, prefix);) {
		if (kp_ends_with(*prefix, known_file))
			return strlen(*prefix) - strlen(known_file);
	}
	*prefix = "";
	return 0;
}

static int by_start(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_subsystem_range *)a)->code.start,
			  ((const struct kp_subsystem_range *)b)->code.start);
}

static bool accept_units(struct kp_cursor units, struct kp_range text, uint64_t slide,
			 struct kp_strings *pool, kp_subsystem_ranges *ranges)
{
	const char *prefix;
	size_t prefix_length = find_prefix(units, &prefix);
	const char *previous = NULL;
	struct kp_subsystem_range range = { 0 };
	const char *path;
	for (struct kp_range code; take_unit(&units, &code, &path); previous = path) {
		if (!previous || strcmp(path, previous) != 0)
			range = kp_subsystem_of_path(
				strncmp(path, prefix, prefix_length) ? path : path + prefix_length,
				pool);
		range.code = (struct kp_range){ code.start + slide, code.end + slide };
		bool wanted = range.role != KP_ROLE_HELPER && code.start < code.end &&
			      kp_range_has(text, range.code.start);
		if (!range.name || (wanted && !kp_vec_push(ranges, range)))
			return false;
	}
	kp_vec_sort(ranges, by_start);
	return true;
}

int kp_subsystems_by_path(int vmlinux, struct kp_range text, struct kp_strings *pool,
			  kp_subsystem_ranges *ranges, struct kp_error *err)
{
	KP_AUTO_ELF struct kp_elf *elf = kp_elf_from_fd(dup(vmlinux));
	if (!elf)
		return kp_fail(err, 0, "it cannot be read");
	uint64_t slide = text.start - kp_elf_section_range(elf, ".text").start;

	KP_AUTO(kp_rpc_stop)
	struct kp_rpc rpc = { put_units, elf, 1, timeout, &elf->fd, .file_count = 1 };
	struct kp_cursor units;
	if (kp_rpc_call(&rpc, 0, &units, err))
		return -1;
	if (!accept_units(units, text, slide, pool, ranges))
		return kp_no_memory(err);
	return ranges->count ? 0 : kp_fail(err, 0, "it does not say where its code came from");
}
