#include "capture/events/known_events.h"

#include <ctype.h>
#include <stdarg.h>

#include "base/macros.h"
#include "capture/events/event.h"

enum {
	/* A name is close if no more than about one of its letters in this many is wrong. */
	LETTERS_FOR_A_SLIP = 4,
	MOST_SLIPS = 4,
};

void kp_known_events_deinit(struct kp_known_events *glossary)
{
	kp_vec_deinit(&glossary->list);
	kp_strings_destroy(KP_TAKE(glossary->strings));
}

void kp_known_events_add(struct kp_known_events *glossary, const char *description,
			 const char *name_format, ...)
{
	char name[KP_EVENT_NAME_SIZE];
	va_list arguments;
	va_start(arguments, name_format);
	vsnprintf(name, sizeof name, name_format, arguments);
	va_end(arguments);

	struct kp_known_event gloss = { kp_intern(glossary->strings, name),
					description ? kp_intern(glossary->strings, description)
						    : NULL };
	glossary->failed |= !gloss.name || (description && !gloss.description) ||
			    !kp_vec_push(&glossary->list, gloss);
}

static int by_name(const void *first, const void *second)
{
	return strcmp(((const struct kp_known_event *)first)->name,
		      ((const struct kp_known_event *)second)->name);
}

void kp_known_events_sort_from(struct kp_known_events *glossary, size_t first)
{
	if (first < glossary->list.count)
		qsort(&glossary->list.items[first], glossary->list.count - first,
		      sizeof *glossary->list.items, by_name);
}

/* Each source of names has its own habits of case and punctuation, and nobody remembers them. */
static bool alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b) ||
	       (ispunct((unsigned char)a) && ispunct((unsigned char)b));
}

/* The fewest letters to add, drop, change or swap with their neighbours to turn a into b. */
static size_t slips_between(const char *a, const char *b)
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
			size_t changed = above[j - 1] + !alike(a[i - 1], b[j - 1]);
			size_t added_or_dropped = KP_MIN(above[j], row[j - 1]) + 1;
			row[j] = KP_MIN(changed, added_or_dropped);
			if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) &&
			    alike(a[i - 2], b[j - 1]))
				row[j] = KP_MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[(i - 1) % 3][length];
}

const char *kp_known_events_nearest(const struct kp_known_events *glossary, const char *typed)
{
	const char *nearest = NULL;
	size_t fewest = KP_MIN((strlen(typed) + 1) / LETTERS_FOR_A_SLIP, (size_t)MOST_SLIPS) + 1;
	KP_EACH(gloss, &glossary->list) {
		size_t slips = slips_between(typed, gloss->name);
		/* Leaving out the subsystem of a tracepoint counts as one slip. */
		const char *colon = strrchr(gloss->name, ':');
		if (colon && strcasecmp(typed, colon + 1) == 0)
			slips = 1;
		if (slips < fewest) {
			fewest = slips;
			nearest = gloss->name;
		}
	}
	return nearest;
}
