#include "code/symbols/aliases.h"

#include <ctype.h>

#include "base/containers/idmap.h"
#include "base/containers/vec.h"
#include "base/macros.h"
#include "base/text.h"
#include "code/symbols/demangle.h"

#define DIGITS "0123456789"

enum {
	MAX_NAMES_IN_MARK = 3,
	MAX_DECORATED_LENGTH = 128, /* bounds the search for the name inside a decorated name */
};

struct kp_aliases *kp_aliases_create(struct kp_strings *pool, uint32_t count, uint32_t distinct)
{
	struct kp_aliases *aliases = kp_strings_allocate(pool, kp_aliases_size(count));
	if (aliases)
		*aliases = (struct kp_aliases){ count, distinct };
	return aliases;
}

bool kp_aliases_reintern(struct kp_strings *pool, const struct kp_aliases **aliases)
{
	const struct kp_aliases *old = *aliases;
	if (!old)
		return true;
	struct kp_aliases *copy = kp_aliases_create(pool, old->count, old->distinct);
	for (uint32_t i = 0; copy && i < old->count; i++) {
		if (!(copy->names[i] = kp_intern(pool, old->names[i])))
			return false;
	}
	*aliases = copy;
	return copy;
}

/* The length of a symbol without what a compiler appends to a copy or an alias of a function. A dot
 * alone is not enough, since Go and others have dots in their names. */
static size_t length_without_clones(const char *symbol)
{
	static const char *const suffixes[] = { ".localalias", ".lto_priv", ".llvm", ".__uniq",
						".constprop",  ".isra",     ".part", ".cfi",
						".abi0",       "$local" };
	const char *at = symbol;
	while (*at && (at += 1 + strcspn(at + 1, ".$"), *at)) {
		for (size_t i = 0; i < KP_COUNT(suffixes); i++) {
			if (!kp_starts_with(at, suffixes[i]))
				continue;
			const char *rest = at + strlen(suffixes[i]);
			if (!*rest || (*rest == '.' && isdigit((unsigned char)rest[1])))
				return (size_t)(at - symbol);
		}
	}
	return (size_t)(at - symbol);
}

/* Skips leading underscores, and the prefixes after them by which the C library and the kernel make
 * internal names for a function. */
static const char *skip_prefixes(const char *name)
{
	static const char *const prefixes[] = { "GI_", "EI_",  "libc_", "IO_",   "new_",
						"pi_", "x64_", "ia32_", "arm64_" };
	if (*name != '_')
		return name;
	for (const char *before = NULL; before != name;) {
		before = name;
		name += strspn(name, "_");
		for (size_t i = 0; i < KP_COUNT(prefixes); i++)
			name += kp_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
	}
	return name;
}

struct entry {
	const char *label;
	const char *stem; /* the label without clone suffixes and internal prefixes */
	bool is_reserved; /* it starts with an underscore, so it belongs to the implementation */
	bool is_distinct;
};

/* The entries that have one stem. */
struct group {
	const char *stem;
	struct group *plain; /* the group whose stem this stem decorates, or NULL */
	bool is_reserved;    /* all of its entries are */
	bool is_listed;
};

struct classifier {
	KP_VEC(struct entry) entries;
	KP_VEC(struct group) groups; /* by stem */
	struct kp_strings *stems;
	struct kp_idmap *labels; /* those seen so far */
};

static void classifier_deinit(struct classifier *classifier)
{
	kp_vec_deinit(&classifier->entries);
	kp_vec_deinit(&classifier->groups);
	kp_strings_destroy(classifier->stems);
	kp_idmap_destroy(classifier->labels);
}

/* Demangling gives one name to the C1 and C2 constructors of a class, and to its destructors. */
static bool add_entry(struct classifier *classifier, struct kp_strings *pool, const char *symbol)
{
	KP_AUTO_FREE char *demangled = kp_demangle(symbol);
	struct entry entry = { .label = demangled ? kp_intern(pool, demangled) : NULL };
	bool *seen =
		entry.label ? kp_idmap_insert(classifier->labels, (uintptr_t)entry.label) : NULL;
	if (!seen || *seen)
		return seen;
	*seen = true;

	KP_AUTO_FREE char *original = strndup(symbol, length_without_clones(symbol));
	KP_AUTO_FREE char *name = original ? kp_demangle(original) : NULL;
	if (!name)
		return false;
	bool is_plain = strcmp(name, original) == 0;
	entry.is_reserved = is_plain && name[0] == '_';
	entry.stem = kp_intern(classifier->stems, is_plain ? skip_prefixes(name) : name);
	return entry.stem && kp_vec_push(&classifier->entries, entry) &&
	       kp_vec_push(&classifier->groups,
			   (struct group){ entry.stem, .is_reserved = entry.is_reserved });
}

static int by_stem(const void *a, const void *b)
{
	return strcmp(((const struct group *)a)->stem, ((const struct group *)b)->stem);
}

static void join_groups(struct classifier *classifier)
{
	kp_vec_sort(&classifier->groups, by_stem);
	struct group *groups = classifier->groups.items;
	size_t kept = 0;
	KP_EACH(group, &classifier->groups) {
		if (kept && groups[kept - 1].stem == group->stem)
			groups[kept - 1].is_reserved &= group->is_reserved;
		else
			groups[kept++] = *group;
	}
	classifier->groups.count = kept;
}

static struct group *find_group(const struct classifier *classifier, const char *stem)
{
	return bsearch(&(struct group){ .stem = stem }, classifier->groups.items,
		       classifier->groups.count, sizeof(struct group), by_stem);
}

/* True if a name that ends in `suffix` is the same function as the name without it: fopen64,
 * sinf64, strlen_ifunc; and for reserved names, a version such as __pthread_create_2_1. */
static bool is_decoration(const char *suffix, bool is_reserved)
{
	if (!*suffix || kp_has_word("64 f64 f32x _ifunc _alias", suffix))
		return true;
	suffix += kp_starts_with(suffix, "_alias") ? strlen("_alias") : 0;
	return is_reserved && *suffix == '_' &&
	       (!suffix[strspn(suffix, "_" DIGITS)] ||
		kp_has_word("_compat _impl _internal _local _new _old", suffix));
}

/* The names for _Float32 and _Float64x replace the suffix of a type: sinf32 is sinf. */
static const char *usual_type_suffix(const char *suffix)
{
	return strcmp(suffix, "f32") == 0 ? "f" : strcmp(suffix, "f64x") == 0 ? "l" : NULL;
}

/* A reserved name may also put words before the name, as __interceptor_malloc does. */
static struct group *find_plain(const struct classifier *classifier, const struct group *group)
{
	char part[MAX_DECORATED_LENGTH];
	if (strlen(group->stem) >= sizeof part)
		return NULL;
	for (const char *start = group->stem; *start; start += strspn(start, "_")) {
		for (size_t length = strlen(start); length; length--) {
			const char *type = usual_type_suffix(start + length);
			if (!type && !is_decoration(start + length, group->is_reserved))
				continue;
			snprintf(part, sizeof part, "%.*s%s", (int)length, start, type ?: "");
			struct group *plain = find_group(classifier, part);
			if (plain && plain != group)
				return plain;
		}
		start = group->is_reserved ? strchrnul(start, '_') : "";
	}
	return NULL;
}

/* Returns the number of different functions, including the first entry's. */
static uint32_t mark_distinct(struct classifier *classifier)
{
	join_groups(classifier);
	KP_EACH(group, &classifier->groups)
		group->plain = find_plain(classifier, group);
	uint32_t count = 0;
	KP_EACH(entry, &classifier->entries) {
		struct group *group = find_group(classifier, entry->stem);
		while (group->plain) /* each stem is shorter than the last */
			group = group->plain;
		entry->is_distinct = !group->is_listed;
		count += entry->is_distinct;
		group->is_listed = true;
	}
	return count;
}

const struct kp_aliases *kp_aliases_classify(struct kp_strings *pool, const char *symbol,
					     const struct kp_aliases *others)
{
	KP_AUTO(classifier_deinit)
	struct classifier classifier = { .stems = kp_strings_create(),
					 .labels = kp_idmap_create(sizeof(bool)) };
	bool ok = classifier.stems && classifier.labels && add_entry(&classifier, pool, symbol);
	for (uint32_t i = 0; ok && i < others->count; i++)
		ok = add_entry(&classifier, pool, others->names[i]);
	if (!ok)
		return NULL;

	uint32_t count = (uint32_t)classifier.entries.count;
	struct kp_aliases *aliases =
		kp_aliases_create(pool, count - 1, mark_distinct(&classifier) - 1);
	for (uint32_t i = 1, distinct = 0, mere = 0; aliases && i < count; i++) {
		const struct entry *entry = &classifier.entries.items[i];
		aliases->names[entry->is_distinct ? distinct++ : aliases->distinct + mere++] =
			entry->label;
	}
	return aliases;
}

bool kp_aliases_fit_in_mark(const struct kp_aliases *aliases, size_t room)
{
	if (aliases->distinct > MAX_NAMES_IN_MARK)
		return false;
	size_t length = strlen(" (or )") - strlen(", ");
	for (uint32_t i = 0; i < aliases->distinct; i++)
		length += strlen(", ") + strlen(aliases->names[i]);
	return length <= room;
}

char *kp_aliases_mark(const struct kp_aliases *aliases, size_t room)
{
	uint32_t count = kp_aliases_distinct(aliases);
	if (!count)
		return strdup("");
	if (!kp_aliases_fit_in_mark(aliases, room)) {
		char number[sizeof " (or 4294967295 others)"];
		snprintf(number, sizeof number, " (or %u other%s)", count, count > 1 ? "s" : "");
		if (strlen(number) > room)
			snprintf(number, sizeof number, " (+%u)", count);
		return strdup(number);
	}
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	for (uint32_t i = 0; i < count; i++)
		fprintf(out, "%s%s", i ? ", " : " (or ", aliases->names[i]);
	fputc(')', out);
	return kp_close_memstream(out, &text);
}
