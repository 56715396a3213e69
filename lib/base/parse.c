#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* About 31 years, or an exabyte, so that sums of a few values cannot overflow. */
static const double max_quantity = 1e18;

struct unit {
	const char *name;
	uint64_t factor;
};

static const struct unit time_units[] = {
	{ "", KP_SECOND },         { "us", KP_MICROSECOND },  { "ms", KP_MILLISECOND },
	{ "s", KP_SECOND },        { "sec", KP_SECOND },      { "m", 60 * KP_SECOND },
	{ "min", 60 * KP_SECOND }, { "h", 3600 * KP_SECOND }, { 0 },
};

static const struct unit size_units[] = {
	{ "", 1 },           { "B", 1 },         { "K", 1U << 10 },   { "KB", 1U << 10 },
	{ "KiB", 1U << 10 }, { "M", 1U << 20 },  { "MB", 1U << 20 },  { "MiB", 1U << 20 },
	{ "G", 1U << 30 },   { "GB", 1U << 30 }, { "GiB", 1U << 30 }, { 0 },
};

static const char *skip_blanks(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Stricter than strtoull(), which takes a sign and stops at the first stray character. */
static bool read_integer(const char *text, int base, uint64_t *number)
{
	text = skip_blanks(text);
	if (!isxdigit((unsigned char)*text))
		return false;
	char *end;
	errno = 0;
	*number = strtoull(text, &end, base);
	return errno == 0 && end != text && *skip_blanks(end) == '\0';
}

/* Reads digits, perhaps with a decimal point, and then one of the units. */
static bool read_quantity(const char *text, const struct unit *units, double *quantity)
{
	text = skip_blanks(text);
	char *end;
	double number = strtod(text, &end);
	if (end == text || (size_t)(end - text) > strspn(text, "0123456789."))
		return false;

	const char *name = skip_blanks(end);
	for (const struct unit *unit = units; unit->name; unit++) {
		size_t length = strlen(unit->name);
		if (strncasecmp(name, unit->name, length) == 0 && !*skip_blanks(name + length)) {
			*quantity = number * (double)unit->factor;
			return true;
		}
	}
	return false;
}

int kp_parse_number(const char *text, uint64_t low, uint64_t high, uint64_t *number,
		    struct kp_error *err)
{
	if (!read_integer(text, 10, number) || *number < low || *number > high)
		return kp_fail(err, 0, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
			       text, low, high);
	return 0;
}

int kp_parse_duration(const char *text, uint64_t *nanoseconds, struct kp_error *err)
{
	double quantity;
	if (!read_quantity(text, time_units, &quantity))
		return kp_fail(err, 0, "'%s' is not a duration such as 30, 2.5, 500ms or 2m", text);
	if (quantity > max_quantity)
		return kp_fail(err, 0, "'%s' is too long a duration", text);
	*nanoseconds = (uint64_t)round(quantity);
	return 0;
}

int kp_parse_size(const char *text, uint64_t *bytes, struct kp_error *err)
{
	if (strncasecmp(skip_blanks(text), "0x", 2) == 0 && read_integer(text, 16, bytes))
		return 0;
	double quantity;
	if (!read_quantity(text, size_units, &quantity) || quantity > max_quantity ||
	    quantity != (double)(uint64_t)quantity)
		return kp_fail(err, 0, "'%s' is not a size in bytes such as 64, 4K or 16M", text);
	*bytes = (uint64_t)quantity;
	return 0;
}

int kp_parse_percent(const char *text, double *percent, struct kp_error *err)
{
	static const struct unit units[] = { { "", 1 }, { "%", 1 }, { 0 } };
	return read_quantity(text, units, percent) && *percent <= 100
		       ? 0
		       : kp_fail(err, 0, "'%s' is not a percentage from 0 to 100", text);
}

int kp_parse_address(const char *text, uint64_t *address, struct kp_error *err)
{
	if (!read_integer(text, 16, address))
		return kp_fail(err, 0, "'%s' is not a hexadecimal address", text);
	return 0;
}
