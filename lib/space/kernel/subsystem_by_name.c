/* subsystem_by_name.c - guess the address range of each subsystem from the names in kallsyms.
 *
 * The linker keeps together the functions of a file, and the files of a directory. So where many
 * nearby names have one subsystem's prefixes, the functions between them belong to it too. Such a
 * group of matches is a cluster. A single match proves nothing, and nor does a match among the
 * functions of another top directory, such as page_symlink() among those of fs/.
 */
#include <limits.h>

#include "base/containers/hash.h"
#include "base/containers/idmap.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "space/kernel/subsystems.h"

enum {
	MIN_MATCHES = 3,  /* in a cluster */
	MAX_STRAYS = 3,   /* matches of other subsystems, between two of a cluster */
	MAX_BETWEEN = 32, /* functions of any kind, between two matches of a cluster */
	NEIGHBOURS = 48,  /* the matches on each side that show which top directory a match is in */
};

static const char *const top_directories[] = { "arch/",     "kernel/", "mm/",    "fs/",
					       "security/", "crypto/", "block/", "io_uring/",
					       "drivers/",  "net/" };

/* A set of top directories, as bits. */
typedef uint16_t directories;

/* Prefixes are stored under a hash of their text. */
struct prefix {
	const char *name; /* the subsystem; NULL if this is only the start of a longer prefix */
	enum kp_role role;
	directories homes; /* where the subsystem has sources; none if that is unknown */
};

/* A function whose name starts with a known prefix. */
struct match {
	const struct kp_kernel_symbol *symbol;
	size_t rank; /* among all functions */
	struct prefix prefix;
	directories preceding; /* where most of the matches before it are at home */
};

typedef KP_VEC(struct match) matches;

static bool add_name(const char *name, struct kp_strings *pool, kp_words *names)
{
	char word[NAME_MAX + 1];
	snprintf(word, sizeof word, "%s", name);
	for (char *dash = word; (dash = strchr(dash, '-'));)
		*dash = '_';
	const char *copy = kp_intern(pool, word);
	return copy && kp_vec_push(names, copy);
}

static bool add_drivers_of(const char *bus, struct kp_strings *pool, kp_words *names)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "/sys/bus/%s/drivers", bus);
	KP_AUTO_CLOSEDIR DIR *drivers = opendir(path);
	for (const struct dirent *entry; drivers && (entry = readdir(drivers));) {
		if (entry->d_name[0] != '.' && !add_name(entry->d_name, pool, names))
			return false;
	}
	return true;
}

/* A built-in module has no initstate file. */
static bool add_built_in_modules(struct kp_strings *pool, kp_words *names)
{
	KP_AUTO_CLOSEDIR DIR *modules = opendir("/sys/module");
	for (const struct dirent *entry; modules && (entry = readdir(modules));) {
		char state[PATH_MAX];
		snprintf(state, sizeof state, "%s/initstate", entry->d_name);
		if (entry->d_name[0] != '.' && faccessat(dirfd(modules), state, F_OK, 0) != 0 &&
		    !add_name(entry->d_name, pool, names))
			return false;
	}
	return true;
}

bool kp_read_driver_names(struct kp_strings *pool, kp_words *names)
{
	KP_AUTO_CLOSEDIR DIR *buses = opendir("/sys/bus");
	for (const struct dirent *entry; buses && (entry = readdir(buses));) {
		if (!add_drivers_of(entry->d_name, pool, names))
			return false;
	}
	KP_AUTO_FREE char *systems = kp_read_text("/proc/filesystems");
	for (char *rest = systems, *line; (line = kp_next_line(&rest));) {
		if (!add_name(kp_trim(strchrnul(line, '\t')), pool, names))
			return false;
	}
	return add_built_in_modules(pool, names);
}

/* Returns the prefix that matches the most whole words of a name, or NULL. */
static const struct prefix *find_prefix(const struct kp_idmap *map, const char *name)
{
	const struct prefix *found = NULL;
	uint64_t hash = 0;
	for (;; name++) {
		if (*name == '_' || *name == '.' || !*name) {
			const struct prefix *prefix = kp_idmap_find(map, hash);
			found = prefix && prefix->name ? prefix : found;
			if (!prefix || *name != '_')
				return found;
		}
		hash = kp_hash_mix(hash, (uint8_t)*name);
	}
}

static bool add_prefix(struct kp_idmap *map, const char *word, size_t length, struct prefix prefix)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < length; i++) {
		if (word[i] == '_' && !kp_idmap_insert(map, hash))
			return false;
		hash = kp_hash_mix(hash, (uint8_t)word[i]);
	}
	struct prefix *entry = kp_idmap_insert(map, hash);
	if (entry)
		*entry = prefix;
	return entry;
}

/* A name such as page_alloc or acpi_ec belongs to a subsystem that the table already has. But the
 * driver of a virtio device is not part of the virtio bus. */
static bool is_new_name(const struct kp_idmap *map, const char *name)
{
	const struct prefix *known = find_prefix(map, name);
	return !known || (strcmp(known->name, "virtio") == 0 && !strstr(name, "_pci"));
}

static directories homes_of(const struct kp_subsystem *row)
{
	directories homes = 0;
	for (const char *path = row->paths; *path; path += strspn(path, " ")) {
		for (size_t i = 0; i < KP_COUNT(top_directories); i++)
			homes |= (directories)(kp_starts_with(path, top_directories[i]) << i);
		path += strcspn(path, " ");
	}
	return row->role == KP_ROLE_HELPER ? 0 : homes;
}

static bool collect_prefixes(struct kp_idmap *map, const kp_words *names)
{
	for (const struct kp_subsystem *row = kp_subsystems; row->name; row++) {
		struct prefix prefix = { row->name, row->role, homes_of(row) };
		for (const char *word = row->prefixes; *word; word += strspn(word, " ")) {
			size_t length = strcspn(word, " ");
			if (!add_prefix(map, word, length, prefix))
				return false;
			word += length;
		}
	}
	KP_EACH(name, names) {
		/* A row lists all of its prefixes: kvm_flush_tlb_multi() is not in the hypervisor.
		 */
		if (!kp_subsystem_of_module(*name) && is_new_name(map, *name) &&
		    !add_prefix(map, *name, strlen(*name),
				(struct prefix){ *name, KP_ROLE_DRIVER, 0 }))
			return false;
	}
	return true;
}

/* Strips the words that macros put before the name of a system call or tracepoint. */
static const char *without_decoration(const char *name)
{
	static const char *const words[] = {
		"x64_sys_",
		"ia32_sys_",
		"ia32_compat_sys_",
		"arm64_sys_",
		"do_sys_",
		"traceiter_",
		"trace_event_raw_event_",
		"trace_raw_output_",
		"bpf_trace_",
		"perf_trace_",
		"probestub_",
	};
	while (*name == '_')
		name++;
	for (size_t i = 0; i < KP_COUNT(words); i++) {
		if (name[0] == words[i][0] && name[1] == words[i][1] &&
		    kp_starts_with(name, words[i]))
			return name + strlen(words[i]);
	}
	return name;
}

/* The linker gathers entry code, locks and the like from all files into special sections, where
 * neighbours are unrelated, except in the scheduler's. Returns 1 at the start of such a section,
 * and -1 at its end. */
static int section_edge(const char *marker)
{
	if (!*marker || kp_starts_with(marker, "__sched_text_"))
		return 0;
	return kp_ends_with(marker, "_text_start") - kp_ends_with(marker, "_text_end");
}

static bool find_matches(struct kp_kernel_symbols symbols, const struct kp_idmap *map,
			 matches *list)
{
	size_t rank = 0;
	int sections = 0;
	KP_EACH(symbol, &symbols) {
		if (!symbol->is_function) {
			sections += section_edge(symbol->name);
			continue;
		}
		const struct prefix *prefix =
			sections > 0 ? NULL : find_prefix(map, without_decoration(symbol->name));
		if (prefix && !kp_vec_push(list, (struct match){ symbol, rank, .prefix = *prefix }))
			return false;
		rank++;
	}
	return true;
}

/* Counts the matches in a sliding window by their homes. */
struct window {
	int counts[KP_COUNT(top_directories)];
};

static void count_match(struct window *window, const struct match *match, int change)
{
	for (directories homes = match->prefix.homes; homes; homes &= homes - 1)
		window->counts[__builtin_ctz(homes)] += change;
}

static directories majority_of(const struct window *window)
{
	directories majority = 0;
	for (size_t i = 0; i < KP_COUNT(top_directories); i++)
		majority |= (directories)((window->counts[i] > NEIGHBOURS / 2) << i);
	return majority;
}

static void remove_foreign(matches *list)
{
	struct window window = { { 0 } };
	for (size_t i = 0; i < list->count; i++) {
		list->items[i].preceding = majority_of(&window);
		count_match(&window, &list->items[i], 1);
		if (i >= NEIGHBOURS)
			count_match(&window, &list->items[i - NEIGHBOURS], -1);
	}
	size_t kept = 0;
	for (size_t i = 0; i < list->count; i++) {
		struct match match = list->items[i];
		size_t beyond = i + NEIGHBOURS + 1;
		directories around =
			beyond < list->count ? match.preceding & list->items[beyond].preceding : 0;
		if (!around || !match.prefix.homes || match.prefix.homes & around)
			list->items[kept++] = match;
	}
	list->count = kept;
}

/* Returns the match that continues the cluster after `last`, or NULL. */
static const struct match *next_in_cluster(const matches *list, const struct match *last)
{
	size_t left = (size_t)(kp_vec_last(list) - last);
	for (size_t step = 1; step <= left && step <= MAX_STRAYS + 1; step++) {
		const struct match *match = last + step;
		if (match->rank - last->rank > MAX_BETWEEN + 1)
			break;
		if (match->prefix.name == last->prefix.name &&
		    match->prefix.role == last->prefix.role)
			return match;
	}
	return NULL;
}

static uint64_t end_of(struct kp_kernel_symbols symbols, const struct kp_kernel_symbol *symbol,
		       uint64_t limit)
{
	const struct kp_kernel_symbol *next = kp_vec_above(&symbols, address, symbol->address);
	return next ? kp_kernel_symbol_edge(next) : limit;
}

bool kp_subsystems_by_name(const struct kp_kallsyms *symbols, struct kp_range text,
			   const kp_words *names, kp_subsystem_ranges *ranges)
{
	struct kp_kernel_symbols in_text = kp_kallsyms_in(symbols, text);
	KP_AUTO(kp_idmap_destroy_p)
	struct kp_idmap *map = kp_idmap_create(sizeof(struct prefix));
	KP_AUTO_VEC matches list = { 0 };
	if (!map || !collect_prefixes(map, names) || !find_matches(in_text, map, &list))
		return false;
	remove_foreign(&list);

	for (size_t i = 0; i < list.count; i++) {
		const struct match *first = &list.items[i];
		const struct match *last = first;
		size_t count = 1;
		for (const struct match *next; (next = next_in_cluster(&list, last)); count++)
			last = next;
		if (count < MIN_MATCHES)
			continue;
		i += (size_t)(last - first);
		struct kp_range code = { first->symbol->address,
					 end_of(in_text, last->symbol, text.end) };
		struct kp_subsystem_range range = { code, first->prefix.name, first->prefix.role };
		if (range.role != KP_ROLE_HELPER && !kp_vec_push(ranges, range))
			return false;
	}
	return true;
}
