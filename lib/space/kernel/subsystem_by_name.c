/* subsystem_by_name.c - guess the subsystem of a kernel function from the names around it.
 *
 * The linker keeps together the functions of a file, and the files of a directory. So a function
 * belongs to the first subsystem whose prefixes match several of the nearest names, on both sides.
 * A single match proves nothing, and nor do matches among the functions of another top directory,
 * such as page_symlink() among those of fs/. Each name may cost a system call, so few are read.
 */
#include "base/containers/hash.h"
#include "base/containers/idmap.h"
#include "base/macros.h"
#include "base/text.h"
#include "space/kernel/subsystems.h"

enum {
	MIN_MATCHES = 4,
	MAX_STEPS = 24,           /* functions that are read on each side */
	MAX_MATCHES_PER_SIDE = 5, /* of any subsystem */
	PADDING = 16,             /* the usual size of the symbol before a function */

	/* After some names with no match, a walk reads only those at multiples of a stride. Walks
	 * from other functions then read the same names. */
	MISSES_BEFORE_STRIDE = 4,
	STRIDE = 2 << 10,
	MAX_MISSES = 10,

	/* The top directory on each side is found from the names at a few fixed addresses. */
	SURVEY_POINTS = 8,
	SURVEY_SPACING = 8 << 10,
	MIN_VOTES = 2,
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

/* What is known of an extent of the kernel's text. */
struct function {
	const struct prefix *match;     /* that its own name starts with, or NULL */
	const struct prefix *subsystem; /* once `is_guessed`; or NULL */
	bool is_read, is_guessed;
};

struct kp_subsystem_guess {
	struct kp_kernel_names *names;
	struct kp_idmap *prefixes;
	KP_VEC(struct function) functions; /* by the number of the extent */
	struct kp_range noinstr;           /* code that the linker gathers from all files */
	bool failed;
};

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
		/* A row lists all its prefixes: kvm_flush_tlb_multi() is not in the hypervisor. */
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
		"x64_sys_",          "ia32_sys_",  "ia32_compat_sys_", "arm64_sys_",
		"do_sys_",           "se_sys_",    "traceiter_",       "trace_event_raw_event_",
		"trace_raw_output_", "bpf_trace_", "perf_trace_",      "probestub_",
	};
	while (*name == '_')
		name++;
	for (size_t i = 0; i < KP_COUNT(words); i++) {
		if (kp_starts_with(name, words[i]))
			return name + strlen(words[i]);
	}
	return name;
}

struct kp_subsystem_guess *kp_subsystem_guess_create(struct kp_kernel_names *names,
						     const kp_words *drivers)
{
	struct kp_subsystem_guess *guess = calloc(1, sizeof *guess);
	if (!guess)
		return NULL;
	guess->names = names;
	guess->prefixes = kp_idmap_create(sizeof(struct prefix));
	guess->noinstr = (struct kp_range){ kp_kernel_names_address(names, "__noinstr_text_start"),
					    kp_kernel_names_address(names, "__noinstr_text_end") };
	if (guess->prefixes && collect_prefixes(guess->prefixes, drivers))
		return guess;
	kp_subsystem_guess_destroy(guess);
	return NULL;
}

void kp_subsystem_guess_destroy(struct kp_subsystem_guess *guess)
{
	if (!guess)
		return;
	kp_idmap_destroy(guess->prefixes);
	kp_vec_deinit(&guess->functions);
	free(guess);
}

/* Returns the prefix that the name of an extent starts with, or NULL. */
static const struct prefix *match_of(struct kp_subsystem_guess *guess,
				     const struct kp_kernel_extent *extent)
{
	while (!guess->failed && guess->functions.count <= extent->number)
		guess->failed = !kp_vec_push(&guess->functions, (struct function){ 0 });
	if (guess->failed)
		return NULL;
	struct function *function = &guess->functions.items[extent->number];
	if (!function->is_read && extent->is_function &&
	    !kp_range_has(guess->noinstr, extent->code.start))
		function->match = find_prefix(guess->prefixes, without_decoration(extent->name));
	function->is_read = true;
	return function->match;
}

/* The walk on one side of a function. */
struct side {
	bool is_forward;
	const struct kp_kernel_extent *last; /* NULL once the walk has ended */
	int matches;
	int misses; /* since the last match */
};

/* Reads one more name, and returns its match or NULL. */
static const struct prefix *step(struct kp_subsystem_guess *guess, struct side *side)
{
	if (!side->last)
		return NULL;
	uint64_t stride = side->misses < MISSES_BEFORE_STRIDE ? 1 : STRIDE;
	uint64_t next = side->is_forward ? side->last->code.end + PADDING + stride - 1
					 : side->last->code.start - PADDING - 1;
	side->last = kp_kernel_names_at(guess->names, next - next % stride);
	const struct prefix *match = match_of(guess, side->last);
	side->misses = match ? 0 : side->misses + 1;
	if (!side->last->number || side->misses == MAX_MISSES)
		side->last = NULL;
	return match;
}

/* Samples the names at fixed addresses on one side, to find the top directory there. Returns 0 if
 * that is unclear, or is one of `homes`. */
static directories survey(struct kp_subsystem_guess *guess, uint64_t address, bool forward,
			  directories homes)
{
	int votes[KP_COUNT(top_directories)] = { 0 };
	int at_home = 0;
	address -= address % SURVEY_SPACING;
	for (int i = 0; i < SURVEY_POINTS; i++) {
		address = forward ? address + SURVEY_SPACING : address - SURVEY_SPACING;
		const struct prefix *match =
			match_of(guess, kp_kernel_names_at(guess->names, address));
		directories here = match ? match->homes : 0;
		if ((here & homes) && ++at_home == MIN_VOTES)
			return 0;
		for (; here; here &= here - 1)
			votes[__builtin_ctz(here)]++;
	}
	directories majority = 0;
	for (size_t i = 0; i < KP_COUNT(top_directories); i++)
		majority |= (directories)((votes[i] >= MIN_VOTES) << i);
	return majority;
}

static bool is_foreign(struct kp_subsystem_guess *guess, uint64_t address, directories homes)
{
	directories before = homes ? survey(guess, address, false, homes) : 0;
	return before && (before & survey(guess, address, true, homes));
}

/* The matches of one subsystem around a function. */
struct tally {
	const struct prefix *prefix;
	int matches;
	bool before, after, is_foreign;
};

struct neighbourhood {
	uint64_t address;
	struct tally tallies[2 * MAX_STEPS + 1];
	size_t count;
};

/* Counts a match at an address, and returns the tally of its subsystem. */
static struct tally *count_match(struct neighbourhood *around, const struct prefix *prefix,
				 uint64_t address)
{
	struct tally *tally = around->tallies;
	while (tally < around->tallies + around->count &&
	       (tally->prefix->name != prefix->name || tally->prefix->role != prefix->role))
		tally++;
	if (tally == around->tallies + around->count)
		around->tallies[around->count++] = (struct tally){ .prefix = prefix };
	tally->matches++;
	tally->before |= address <= around->address;
	tally->after |= address >= around->address;
	return tally;
}

static const struct prefix *find_subsystem(struct kp_subsystem_guess *guess,
					   const struct kp_kernel_extent *function)
{
	struct neighbourhood around = { .address = function->code.start };
	const struct prefix *own = match_of(guess, function);
	if (own)
		count_match(&around, own, around.address);
	struct side sides[2] = { { false, function, 0, 0 }, { true, function, 0, 0 } };
	for (int i = 0; i < 2 * MAX_STEPS; i++) {
		struct side *side = &sides[i % 2];
		const struct prefix *match =
			side->matches < MAX_MATCHES_PER_SIDE ? step(guess, side) : NULL;
		if (!side->last && !side->matches && !own)
			break;
		struct tally *tally =
			match ? count_match(&around, match, side->last->code.start) : NULL;
		if (!tally || tally->is_foreign)
			continue;
		side->matches++;
		if (tally->matches < MIN_MATCHES || !tally->before || !tally->after)
			continue;
		tally->is_foreign = is_foreign(guess, around.address, match->homes);
		if (!tally->is_foreign)
			return match;
		/* Those matches were no evidence, so look further. */
		sides[0].matches = sides[1].matches = 0;
	}
	return NULL;
}

bool kp_subsystem_guess_at(struct kp_subsystem_guess *guess, uint64_t address,
			   struct kp_subsystem_range *range)
{
	const struct kp_kernel_extent *extent = kp_kernel_names_at(guess->names, address);
	match_of(guess, extent);
	if (guess->failed)
		return false;
	if (!guess->functions.items[extent->number].is_guessed && extent->number &&
	    !kp_range_has(guess->noinstr, address)) {
		const struct prefix *found = find_subsystem(guess, extent);
		guess->functions.items[extent->number].subsystem = found;
		guess->functions.items[extent->number].is_guessed = true;
	}
	const struct prefix *subsystem = guess->functions.items[extent->number].subsystem;
	*range = (struct kp_subsystem_range){ .code = extent->code };
	if (subsystem && subsystem->role != KP_ROLE_HELPER)
		*range = (struct kp_subsystem_range){ extent->code, subsystem->name,
						      subsystem->role };
	return !guess->failed;
}
