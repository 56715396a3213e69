#include "capture/events/terms.h"

#include <ctype.h>

#include "base/text.h"
#include "capture/events/generic.h"

static bool read_number(const char *text, int base, uint64_t *number)
{
	char *end;
	errno = 0;
	*number = strtoull(text, &end, base);
	return isxdigit((unsigned char)*text) && !*end && !errno;
}

bool kp_terms_is_rate(const char *text)
{
	return kp_starts_with(text, "period=") || kp_starts_with(text, "freq=");
}

bool kp_terms_raw_code(const char *text, __u64 *config)
{
	uint64_t code;
	if (text[0] != 'r' || !read_number(text + 1, 16, &code))
		return false;
	*config = code;
	return true;
}

static int set_number(struct kp_event *event, const struct kp_pmu *pmu, const char *term,
		      const char *text, struct kp_error *err)
{
	/* A term without a value is a flag. */
	uint64_t value = 1;
	if (text && !read_number(text, strncasecmp(text, "0x", 2) == 0 ? 16 : 10, &value))
		return kp_fail(err, 0, "the term '%s' needs a number, not '%s'", term, text);

	bool is_period = strcmp(term, "period") == 0;
	if (is_period || strcmp(term, "freq") == 0) {
		if (!text || !value || value > INT64_MAX)
			return kp_fail(err, 0, "the term '%s' needs a number above zero", term);
		event->rate = is_period ? (struct kp_rate){ .period = value }
					: (struct kp_rate){ .frequency = value };
		return 0;
	}
	if (pmu)
		return kp_pmu_set_term(pmu, term, value, &event->attr, err);
	kp_error_set(err, 0, "only a PMU takes the term '%s'", term);
	kp_hint(err, "An event takes period, freq and name.");
	return -1;
}

static int apply_plain_term(struct kp_event *event, const struct kp_pmu *pmu, char *text,
			    struct kp_error *err)
{
	const char *term = strsep(&text, "=");
	if (strcmp(term, "name") != 0)
		return set_number(event, pmu, term, text, err);
	if (!text || !*text)
		return kp_fail(err, 0, "the term 'name' needs a value");
	snprintf(event->name, sizeof event->name, "%s", text);
	return 0;
}

static int apply_definition(struct kp_event *event, const struct kp_pmu *pmu, char *list,
			    struct kp_error *err)
{
	for (char *term; (term = strtok_r(list, ", \n", &list));) {
		/* In sysfs, "term=?" means that the user must give the value. */
		if (!kp_ends_with(term, "=?") && apply_plain_term(event, pmu, term, err))
			return -1;
	}
	return 0;
}

static int apply_term(struct kp_event *event, const struct kp_pmu *pmu, char *term,
		      struct kp_error *err)
{
	KP_AUTO_FREE char *definition = pmu ? kp_pmu_definition(pmu, term) : NULL;
	if (definition) {
		kp_pmu_read_unit(pmu, term, event);
		return apply_definition(event, pmu, definition, err);
	}
	bool is_core = pmu && pmu->in_core;
	struct perf_event_attr generic = event->attr;
	if (is_core && kp_generic_encode(term, &generic) && generic.type != PERF_TYPE_SOFTWARE) {
		event->attr = generic;
		return 0;
	}
	if (is_core && kp_terms_raw_code(term, &event->attr.config))
		return 0;
	return apply_plain_term(event, pmu, term, err);
}

int kp_terms_apply(struct kp_event *event, const struct kp_pmu *pmu, char *list,
		   struct kp_error *err)
{
	for (char *term; (term = strtok_r(list, ", ", &list));) {
		if (apply_term(event, pmu, term, err))
			return -1;
	}
	return 0;
}
