#include "code/symbols/aliases.h"

#include <ctype.h>

#include "base/containers/idmap.h"
#include "base/containers/vec.h"
#include "base/macros.h"
#include "base/text.h"
#include "code/symbols/demangle.h"

#define DIGITS "0123456789"
#define OTHERS_FORMAT " (or %u other%s)"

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

static const char *const library_prefixes[] = { "GI_", "EI_", "libc_", "IO_", "new_", NULL };
static const char *const kernel_prefixes[] = {
	"pi_", "x64_", "ia32_", "arm64_", "do_", "se_", NULL
};

/* Skips leading underscores, and the prefixes after them that make an internal name. */
static const char *skip_prefixes(const char *name, const char *const *prefixes)
{
	if (*name != '_')
		return name;
	for (const char *before = NULL; before != name;) {
		before = name;
		name += strspn(name, "_");
		for (const char *const *prefix = prefixes; *prefix; prefix++)
			name += kp_starts_with(name, *prefix) ? strlen(*prefix) : 0;
	}
	return name;
}

static struct kp_symbol_traits traits_of(const struct kp_alias_evidence *evidence,
					 const char *symbol)
{
	const struct kp_symbol_traits *traits = kp_idmap_find(evidence->traits, (uintptr_t)symbol);
	return traits ? *traits : (struct kp_symbol_traits){ 0 };
}

/* The code at an address in a static program is taken for the C library's if a name has one of the
 * library's prefixes, or if there is both a weak name and a reserved name. */
static enum kp_naming naming_at(const struct kp_alias_evidence *evidence, const char *symbol,
				const struct kp_aliases *others)
{
	if (evidence->naming != KP_NAMING_MIXED)
		return evidence->naming;
	bool has_weak = false;
	bool has_reserved = false;
	for (uint32_t i = 0; i <= others->count; i++) {
		const char *name = i ? others->names[i - 1] : symbol;
		bool is_reserved = kp_starts_with(name, "__") || kp_starts_with(name, "_IO_");
		has_weak |= traits_of(evidence, name).is_weak;
		has_reserved |= is_reserved;
		if ((has_weak && has_reserved) ||
		    (is_reserved &&
		     skip_prefixes(name, library_prefixes) > name + strspn(name, "_")))
			return KP_NAMING_C_LIBRARY;
	}
	return KP_NAMING_UNKNOWN;
}

struct entry {
	const char *label;
	/* The label without clone suffixes and internal prefixes; NULL for a former name. */
	const char *stem;
	bool is_distinct;
};

/* The entries that have one stem. */
struct group {
	const char *stem;
	struct group *plain; /* the group whose stem this stem decorates, or NULL */
	bool is_reserved;    /* all of its entries start with an underscore */
	bool is_weak;        /* one of its entries is */
	bool is_listed;
};

struct classifier {
	const struct kp_alias_evidence *evidence;
	enum kp_naming naming; /* at this address */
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
	struct kp_symbol_traits traits = traits_of(classifier->evidence, symbol);
	if (traits.is_old_version && classifier->entries.count)
		return kp_vec_push(&classifier->entries, entry);

	KP_AUTO_FREE char *original = strndup(symbol, length_without_clones(symbol));
	KP_AUTO_FREE char *name = original ? kp_demangle(original) : NULL;
	if (!name)
		return false;
	bool is_reserved = name[0] == '_' && strcmp(name, original) == 0;
	const char *stem = name;
	if (is_reserved && classifier->naming != KP_NAMING_UNKNOWN)
		stem = skip_prefixes(name, classifier->naming == KP_NAMING_KERNEL
						   ? kernel_prefixes
						   : library_prefixes);
	entry.stem = kp_intern(classifier->stems, stem);
	struct group group = { entry.stem, .is_reserved = is_reserved, .is_weak = traits.is_weak };
	return entry.stem && kp_vec_push(&classifier->entries, entry) &&
	       kp_vec_push(&classifier->groups, group);
}

/* The former names go last, so that a name that also has a current version counts as current. */
static bool add_entries(struct classifier *classifier, struct kp_strings *pool,
			const struct kp_aliases *others, bool old_versions)
{
	for (uint32_t i = 0; i < others->count; i++) {
		const char *name = others->names[i];
		if (traits_of(classifier->evidence, name).is_old_version == old_versions &&
		    !add_entry(classifier, pool, name))
			return false;
	}
	return true;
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
		if (kept && groups[kept - 1].stem == group->stem) {
			groups[kept - 1].is_reserved &= group->is_reserved;
			groups[kept - 1].is_weak |= group->is_weak;
		} else {
			groups[kept++] = *group;
		}
	}
	classifier->groups.count = kept;
}

static struct group *find_group(const struct classifier *classifier, const char *stem)
{
	return bsearch(&(struct group){ .stem = stem }, classifier->groups.items,
		       classifier->groups.count, sizeof(struct group), by_stem);
}

/* In any file, a weak name is an alias of the same name after two underscores and perhaps some
 * words: clock_gettime and __vdso_clock_gettime, or malloc and __interceptor_malloc. */
static struct group *find_weak_name(const struct classifier *classifier, const struct group *group)
{
	if (!group->is_reserved || !kp_starts_with(group->stem, "__"))
		return NULL;
	for (const char *at = group->stem; (at = strchr(at, '_'));) {
		struct group *plain = find_group(classifier, ++at);
		if (plain && plain->is_weak)
			return plain;
	}
	return NULL;
}

/* True if a C library's name that ends in `suffix` is the same function as the name without it:
 * strlen_ifunc; and for reserved names, a version such as __pthread_create_2_1. */
static bool is_decoration(const char *suffix, bool is_reserved)
{
	if (!*suffix || kp_has_word("_ifunc _alias", suffix))
		return true;
	suffix += kp_starts_with(suffix, "_alias") ? strlen("_alias") : 0;
	return is_reserved && *suffix == '_' &&
	       (!suffix[strspn(suffix, "_" DIGITS)] ||
		kp_has_word("_compat _impl _internal _local _new _old _time64", suffix));
}

/* A C library's reserved name may also put words before the name, as __nptl_setxid does. */
static struct group *find_undecorated(const struct classifier *classifier,
				      const struct group *group)
{
	char part[MAX_DECORATED_LENGTH];
	for (const char *start = group->stem; *start; start += strspn(start, "_")) {
		for (size_t length = strlen(start); length; length--) {
			if (!is_decoration(start + length, group->is_reserved))
				continue;
			snprintf(part, sizeof part, "%.*s", (int)length, start);
			struct group *plain = find_group(classifier, part);
			if (plain && plain != group)
				return plain;
		}
		start = group->is_reserved ? strchrnul(start, '_') : "";
	}
	return NULL;
}

/* A C library has further names for large files and for the _FloatN types: fts64_open is fts_open,
 * sinf32 is sinf, and strtof64_l is strtod_l. */
static struct group *find_usual_type(const struct classifier *classifier, const struct group *group)
{
	static const struct {
		const char *sized, *usual;
	} types[] = { { "64", "" },    { "f32", "f" },  { "f64", "" },   { "f64", "d" },
		      { "f32x", "" },  { "f32x", "d" }, { "f64x", "l" }, { "f64x", "ld" },
		      { "f128", "l" }, { "f128", "ld" } };
	char name[MAX_DECORATED_LENGTH];
	for (size_t i = 0; i < KP_COUNT(types); i++) {
		for (const char *at = group->stem; (at = strstr(at, types[i].sized)); at++) {
			snprintf(name, sizeof name, "%.*s%s%s", (int)(at - group->stem),
				 group->stem, types[i].usual, at + strlen(types[i].sized));
			struct group *plain = find_group(classifier, name);
			if (plain)
				return plain;
		}
	}
	return NULL;
}

static struct group *find_plain(const struct classifier *classifier, const struct group *group)
{
	if (strlen(group->stem) >= MAX_DECORATED_LENGTH)
		return NULL;
	if (classifier->naming != KP_NAMING_C_LIBRARY)
		return find_weak_name(classifier, group);
	return find_undecorated(classifier, group) ?: find_usual_type(classifier, group);
}

/* Returns the number of different functions, including the first entry's. */
static uint32_t mark_distinct(struct classifier *classifier)
{
	join_groups(classifier);
	KP_EACH(group, &classifier->groups)
		group->plain = find_plain(classifier, group);
	uint32_t count = 0;
	KP_EACH(entry, &classifier->entries) {
		if (!entry->stem)
			continue;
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
					     const struct kp_aliases *others,
					     const struct kp_alias_evidence *evidence)
{
	KP_AUTO(classifier_deinit)
	struct classifier classifier = { evidence, naming_at(evidence, symbol, others),
					 .stems = kp_strings_create(),
					 .labels = kp_idmap_create(sizeof(bool)) };
	if (!classifier.stems || !classifier.labels || !add_entry(&classifier, pool, symbol) ||
	    !add_entries(&classifier, pool, others, false) ||
	    !add_entries(&classifier, pool, others, true))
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

bool kp_aliases_fit_in_words(const struct kp_aliases *aliases, size_t room)
{
	int length = snprintf(NULL, 0, OTHERS_FORMAT, aliases->distinct,
			      aliases->distinct > 1 ? "s" : "");
	return (size_t)length <= room || kp_aliases_fit_in_mark(aliases, room);
}

char *kp_aliases_mark(const struct kp_aliases *aliases, size_t room)
{
	uint32_t count = kp_aliases_distinct(aliases);
	if (!count)
		return strdup("");
	if (!kp_aliases_fit_in_mark(aliases, room)) {
		char number[sizeof " (or 4294967295 others)"];
		if (kp_aliases_fit_in_words(aliases, room))
			snprintf(number, sizeof number, OTHERS_FORMAT, count, count > 1 ? "s" : "");
		else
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
