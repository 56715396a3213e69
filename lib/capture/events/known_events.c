#include "capture/events/known_events.h"

#include <ctype.h>
#include <stdarg.h>

#include "base/macros.h"
#include "capture/events/event.h"

enum {
	/* A name is close if about one letter in this many is wrong, or fewer. */
	LETTERS_PER_EDIT = 4,
	MAX_EDITS = 4,
};

void kp_known_events_deinit(struct kp_known_events *known)
{
	kp_vec_deinit(&known->list);
	kp_strings_destroy(KP_TAKE(known->strings));
}

void kp_known_events_add(struct kp_known_events *known, const char *description,
			 const char *name_format, ...)
{
	char name[KP_EVENT_NAME_SIZE];
	va_list arguments;
	va_start(arguments, name_format);
	vsnprintf(name, sizeof name, name_format, arguments);
	va_end(arguments);

	struct kp_known_event entry = { kp_intern(known->strings, name), description };
	known->failed |= !entry.name || !kp_reintern(known->strings, &entry.description) ||
			 !kp_vec_push(&known->list, entry);
}

static int by_name(const void *first, const void *second)
{
	return strcmp(((const struct kp_known_event *)first)->name,
		      ((const struct kp_known_event *)second)->name);
}

void kp_known_events_sort_from(struct kp_known_events *known, size_t first)
{
	if (first < known->list.count)
		qsort(&known->list.items[first], known->list.count - first,
		      sizeof *known->list.items, by_name);
}

/* Case and punctuation are ignored, because each source of names has its own conventions. */
static bool are_alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b) ||
	       (ispunct((unsigned char)a) && ispunct((unsigned char)b));
}

/* The number of insertions, deletions, substitutions and transpositions that turn a into b. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t rows[3][KP_EVENT_NAME_SIZE];
	size_t length = strnlen(b, KP_EVENT_NAME_SIZE - 1);
	for (size_t j = 0; j <= length; j++)
		rows[0][j] = j;

	size_t i = 1;
	for (; a[i - 1]; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3];
		const size_t *two_above = rows[(i + 1) % 3];
		row[0] = i;
		for (size_t j = 1; j <= length; j++) {
			size_t changed = above[j - 1] + !are_alike(a[i - 1], b[j - 1]);
			size_t added_or_dropped = KP_MIN(above[j], row[j - 1]) + 1;
			row[j] = KP_MIN(changed, added_or_dropped);
			if (i > 1 && j > 1 && are_alike(a[i - 1], b[j - 2]) &&
			    are_alike(a[i - 2], b[j - 1]))
				row[j] = KP_MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[(i - 1) % 3][length];
}

const char *kp_known_events_nearest(const struct kp_known_events *known, const char *typed)
{
	const char *nearest = NULL;
	size_t min_edits = KP_MIN((strlen(typed) + 1) / LETTERS_PER_EDIT, (size_t)MAX_EDITS) + 1;
	KP_EACH(entry, &known->list) {
		size_t edits = edit_distance(typed, entry->name);
		/* Leaving out the subsystem of a tracepoint counts as one edit. */
		const char *colon = strrchr(entry->name, ':');
		if (colon && strcasecmp(typed, colon + 1) == 0)
			edits = 1;
		if (edits < min_edits) {
			min_edits = edits;
			nearest = entry->name;
		}
	}
	return nearest;
}
