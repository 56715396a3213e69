#include "code/symbols/name_match.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

enum {
	LONGEST_COMPARED = 127,
	LETTERS_PER_SLIP = 3,
	MOST_SLIPS = 3,
};

static bool is_bracketed(const char *name)
{
	return name[0] == '[' && strchr(name, ']') == name + strlen(name) - 1;
}

/* Real names hold brackets and stars, so a pattern is also tried as it stands. */
static bool matches(const char *pattern, const char *name)
{
	return strcmp(pattern, name) == 0 ||
	       (!is_bracketed(pattern) && fnmatch(pattern, name, 0) == 0);
}

void kp_short_module_name(const char *full_name, char *name, size_t size)
{
	const char *start = full_name;
	const char *end = strstr(start, ".so");
	if (is_bracketed(start))
		end = strchr(++start, ']');
	else if (!end || end == start || (end[strlen(".so")] && end[strlen(".so")] != '.'))
		end = start + strlen(start);
	snprintf(name, size, "%.*s", (int)(end - start), start);
}

/* "libc" and "libc.so" for libc.so.6, and "libLLVM" for libLLVM-15.so.1; not "libc" for libcap.so.
 */
static bool is_name_less_version(const char *pattern, const char *name)
{
	size_t length = strlen(pattern);
	return strncmp(name, pattern, length) == 0 &&
	       (name[length] == '.' ||
		(name[length] == '-' && isdigit((unsigned char)name[length + 1])));
}

bool kp_pattern_has_module(const char *pattern, const char *name, const char *path)
{
	char short_name[NAME_MAX + 1];
	kp_short_module_name(name, short_name, sizeof short_name);
	return !*pattern || matches(pattern, name) || matches(pattern, short_name) ||
	       is_name_less_version(pattern, name) ||
	       (strchr(pattern, '/') && matches(pattern, path));
}

/* What is defined inside a function, such as a lambda, has that function's whole name as its scope.
 */
static bool opens_scope(const char *rest)
{
	for (int depth = 0; *rest; rest++) {
		depth += (*rest == '(') - (*rest == ')');
		if (!depth && kp_starts_with(rest, "::"))
			return true;
	}
	return false;
}

bool kp_pattern_has_function(const char *pattern, const char *name)
{
	size_t length = strlen(pattern);
	return matches(pattern, name) ||
	       (strncmp(name, pattern, length) == 0 &&
		(name[length] == '(' || kp_starts_with(name + length, "[abi:")) &&
		!opens_scope(name + length));
}

/* The letters that must be added, dropped or changed to turn one into the other. */
static int count_slips(const char *a, size_t a_length, const char *b, size_t b_length)
{
	int row[LONGEST_COMPARED + 1];
	for (size_t j = 0; j <= b_length; j++)
		row[j] = (int)j;
	for (size_t i = 0; i < a_length; i++) {
		int diagonal = row[0]++;
		for (size_t j = 0; j < b_length; j++) {
			int changed = diagonal + (a[i] != b[j]);
			int added_or_dropped = KP_MIN(row[j], row[j + 1]) + 1;
			diagonal = row[j + 1];
			row[j + 1] = KP_MIN(changed, added_or_dropped);
		}
	}
	return row[b_length];
}

int kp_pattern_distance(const char *pattern, const char *name)
{
	char stem[LONGEST_COMPARED + 1];
	pattern += strspn(pattern, "*");
	snprintf(stem, sizeof stem, "%.*s", (int)strcspn(pattern, "(*"), pattern);
	size_t wanted = strlen(stem);
	size_t length = KP_MIN(strcspn(name, "("), (size_t)LONGEST_COMPARED);

	int slips = count_slips(stem, wanted, name, length);
	if (slips <= KP_MIN((int)wanted / LETTERS_PER_SLIP, (int)MOST_SLIPS))
		return slips;
	return wanted && strcasestr(name, stem) ? MOST_SLIPS + (int)length : -1;
}
