/* The guess at who owns built-in code. The linker keeps the functions of a file together, and the
 * files of a directory, so where names with one subsystem's clues come thick and fast, the
 * functions between them are its too. A name alone proves nothing. */
#include <limits.h>

#include "base/containers/hash.h"
#include "base/containers/idmap.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "space/kernel/subsystems.h"

enum {
	FEWEST_SEEDS = 3,  /* in a run */
	MOST_STRAYS = 3,   /* seeds of others, between two of a run */
	MOST_BETWEEN = 32, /* functions of any kind, between two seeds of a run */
};

/* Clues are kept by the hash of their words. */
struct clue {
	const char *name; /* NULL if these words only start a longer clue */
	enum kp_role role;
};

/* A function whose name has a clue. */
struct seed {
	const struct kp_kernel_symbol *symbol;
	size_t rank; /* among all functions */
	struct clue clue;
};

typedef KP_VEC(struct seed) seeds;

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

/* Only a module that was loaded has a state. */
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

/* The clue that fits the most words at the start of a name, or NULL. */
static const struct clue *find_clue(const struct kp_idmap *clues, const char *name)
{
	const struct clue *found = NULL;
	uint64_t hash = 0;
	for (;; name++) {
		if (*name == '_' || *name == '.' || !*name) {
			const struct clue *clue = kp_idmap_find(clues, hash);
			found = clue && clue->name ? clue : found;
			if (!clue || *name != '_')
				return found;
		}
		hash = kp_hash_mix(hash, (uint8_t)*name);
	}
}

static bool add_clue(struct kp_idmap *clues, const char *word, size_t length, struct clue clue)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < length; i++) {
		if (word[i] == '_' && !kp_idmap_insert(clues, hash))
			return false;
		hash = kp_hash_mix(hash, (uint8_t)word[i]);
	}
	struct clue *entry = kp_idmap_insert(clues, hash);
	if (entry)
		*entry = clue;
	return entry;
}

/* A name such as page_alloc or acpi_ec is a part of what the table has already. A virtio device's
 * driver is not part of the bus. */
static bool is_new_name(const struct kp_idmap *clues, const char *name)
{
	const struct clue *known = find_clue(clues, name);
	return !known || (strcmp(known->name, "virtio") == 0 && !strstr(name, "_pci"));
}

static bool gather_clues(struct kp_idmap *clues, const kp_words *names)
{
	for (const struct kp_subsystem *row = kp_subsystems; row->name; row++) {
		for (const char *word = row->clues; *word; word += strspn(word, " ")) {
			size_t length = strcspn(word, " ");
			if (!add_clue(clues, word, length, (struct clue){ row->name, row->role }))
				return false;
			word += length;
		}
	}
	KP_EACH(name, names) {
		struct clue clue = { *name, KP_ROLE_DRIVER };
		for (const struct kp_subsystem *row = kp_subsystems; row->name; row++) {
			if (strcmp(row->name, *name) == 0)
				clue = (struct clue){ row->name, row->role };
		}
		if (is_new_name(clues, *name) && !add_clue(clues, *name, strlen(*name), clue))
			return false;
	}
	return true;
}

/* Macros make functions for each system call and tracepoint, and put their own words first. */
static const char *without_decoration(const char *name)
{
	static const char *const prefixes[] = {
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
	for (size_t i = 0; i < KP_COUNT(prefixes); i++) {
		if (name[0] == prefixes[i][0] && name[1] == prefixes[i][1] &&
		    kp_starts_with(name, prefixes[i]))
			return name + strlen(prefixes[i]);
	}
	return name;
}

/* Entry code, locks and the like are gathered from all files into sections of their own, where
 * neighbours have nothing in common. Returns 1 at the start of such a section, and -1 at its end.
 */
static int section_edge(const char *marker)
{
	if (!*marker)
		return 0;
	return kp_ends_with(marker, "_text_start") - kp_ends_with(marker, "_text_end");
}

static bool find_seeds(struct kp_kernel_symbols symbols, const struct kp_idmap *clues, seeds *list)
{
	size_t rank = 0;
	int sections = 0;
	KP_EACH(symbol, &symbols) {
		if (!symbol->is_function) {
			sections += section_edge(symbol->name);
			continue;
		}
		const struct clue *clue =
			sections > 0 ? NULL : find_clue(clues, without_decoration(symbol->name));
		if (clue && !kp_vec_push(list, (struct seed){ symbol, rank, *clue }))
			return false;
		rank++;
	}
	return true;
}

/* The seed that continues the run that `last` ends, or NULL. */
static const struct seed *next_of_run(const seeds *list, const struct seed *last)
{
	size_t left = (size_t)(kp_vec_last(list) - last);
	for (size_t step = 1; step <= left && step <= MOST_STRAYS + 1; step++) {
		const struct seed *seed = last + step;
		if (seed->rank - last->rank > MOST_BETWEEN + 1)
			break;
		if (seed->clue.name == last->clue.name && seed->clue.role == last->clue.role)
			return seed;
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
			   const kp_words *names, kp_subsystem_ranges *owners)
{
	struct kp_kernel_symbols in_text = kp_kallsyms_in(symbols, text);
	KP_AUTO(kp_idmap_destroy_p) struct kp_idmap *clues = kp_idmap_create(sizeof(struct clue));
	KP_AUTO_VEC seeds list = { 0 };
	if (!clues || !gather_clues(clues, names) || !find_seeds(in_text, clues, &list))
		return false;

	for (size_t i = 0; i < list.count; i++) {
		const struct seed *first = &list.items[i];
		const struct seed *last = first;
		size_t count = 1;
		for (const struct seed *next; (next = next_of_run(&list, last)); count++)
			last = next;
		if (count < FEWEST_SEEDS)
			continue;
		i += (size_t)(last - first);
		struct kp_range code = { first->symbol->address,
					 end_of(in_text, last->symbol, text.end) };
		if (first->clue.role != KP_ROLE_HELPER &&
		    !kp_vec_push(owners, (struct kp_subsystem_range){ code, first->clue.name,
								      first->clue.role, KP_NONE }))
			return false;
	}
	return true;
}
