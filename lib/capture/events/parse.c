/* parse.c - parse the argument of -e: a list of NAME[:MODIFIERS] or NAME/TERMS/[MODIFIERS]. */
#include <fnmatch.h>

#include "base/macros.h"
#include "base/text.h"
#include "capture/events/encode.h"
#include "capture/events/terms.h"

#define MODIFIERS "ukpPGH"
#define RECORDED_MODIFIERS MODIFIERS "hISDWe" /* perf has more */
#define CALL_PREFIX "call:"

struct parts {
	char name[KP_EVENT_NAME_SIZE];
	char *terms; /* within name, or NULL */
	char modifiers[KP_EVENT_NAME_SIZE];
};

static bool are_modifiers(const char *text)
{
	return *text && !text[strspn(text, MODIFIERS)];
}

static int split_at_slashes(struct parts *parts, const char *text, struct kp_error *err)
{
	char *rest = parts->name;
	strsep(&rest, "/");
	parts->terms = strsep(&rest, "/");
	if (!rest)
		return kp_fail(err, 0, "'%s' lacks its closing slash", text);
	if (rest[strspn(rest, ":" MODIFIERS)]) {
		kp_error_set(err, 0, "'%s' is not a modifier", rest + strspn(rest, ":" MODIFIERS));
		kp_hint(err, "The modifiers are: u k p pp ppp P G H");
		return -1;
	}
	snprintf(parts->modifiers, sizeof parts->modifiers, "%s", rest);
	return 0;
}

static int split(struct parts *parts, const char *text, struct kp_error *err)
{
	*parts = (struct parts){ 0 };
	if (strlen(text) >= sizeof parts->name)
		return kp_fail(err, 0, "'%.40s...' is too long for the name of an event", text);
	snprintf(parts->name, sizeof parts->name, "%s", text);
	if (strchr(text, '/'))
		return split_at_slashes(parts, text, err);

	/* A colon also precedes a unit mask or a tracepoint, so check the letters after it. */
	for (char *colon; (colon = strrchr(parts->name, ':')) && are_modifiers(colon + 1);)
		*colon = '\0';
	snprintf(parts->modifiers, sizeof parts->modifiers, "%s", text + strlen(parts->name));
	return 0;
}

static int apply_modifiers(struct kp_event *event, const char *letters, struct kp_error *err)
{
	struct perf_event_attr *attr = &event->attr;
	if (strpbrk(letters, "uk")) {
		attr->exclude_user = !strchr(letters, 'u');
		attr->exclude_kernel = !strchr(letters, 'k');
		attr->exclude_hv = 1;
	}
	if (strpbrk(letters, "GH")) {
		attr->exclude_guest = !strchr(letters, 'G');
		attr->exclude_host = !strchr(letters, 'H');
	}
	event->needs_guest = strchr(letters, 'G');
	event->max_precise = strchr(letters, 'P');
	for (; (letters = strchr(letters, 'p')); letters++) {
		if (attr->precise_ip == KP_MAX_PRECISE_IP)
			return kp_fail(err, 0, "'%s' asks for more precision than ppp",
				       event->name);
		attr->precise_ip++;
	}
	return 0;
}

enum kp_event_kind kp_probe_kind_of(const char *name)
{
	return strcmp(name, "alloc") == 0          ? KP_EVENT_ALLOC
	       : kp_starts_with(name, CALL_PREFIX) ? KP_EVENT_CALL
						   : KP_EVENT_COUNTER;
}

bool kp_call_name_split(const char *name, struct kp_call_name *call)
{
	if (!kp_starts_with(name, CALL_PREFIX))
		return false;
	const char *module = name + strlen(CALL_PREFIX);
	const char *colon = strchr(module, ':');
	/* "::" is part of a C++ function's name, so the module was left out. */
	if (!colon || !colon[1] || colon[1] == ':')
		return false;
	snprintf(call->module, sizeof call->module, "%.*s", (int)(colon - module), module);
	call->function = colon + 1;
	return true;
}

static int parse_probe(struct kp_event *event, const char *name, struct kp_error *err)
{
	event->attr = (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						.config = PERF_COUNT_SW_BPF_OUTPUT,
						.exclude_kernel = 1 };
	if (strlen(name) >= sizeof event->name)
		kp_error_set(err, 0, "'%.40s...' is too long for the name of an event", name);
	else if (event->kind == KP_EVENT_CALL &&
		 !kp_call_name_split(name, &(struct kp_call_name){ 0 }))
		kp_error_set(err, 0, "'%s' needs both a module and a function", name);
	else
		return 0;
	kp_hint(err, "Write call:MODULE:FUNCTION, as in call:libc:malloc. Both may be globs.");
	return -1;
}

int kp_event_parse_with(struct kp_event *event, struct kp_event_parser *parser, const char *name,
			struct kp_error *err)
{
	*event = (struct kp_event){ .kind = kp_probe_kind_of(name) };
	snprintf(event->name, sizeof event->name, "%s", name);
	if (kp_event_is_probe(event))
		return parse_probe(event, name, err);
	struct parts parts;
	if (split(&parts, name, err))
		return -1;
	if (kp_probe_kind_of(parts.name))
		return kp_fail(err, 0, "%s takes neither terms nor modifiers", parts.name);
	if (kp_event_encode(event, parser, parts.name, parts.terms, err))
		return -1;
	if (kp_probe_kind_of(event->name))
		return kp_fail(err, 0, "'%s' is a probe's name, which no other event may take",
			       event->name);
	if (kp_attr_is_clock(&event->attr))
		event->kind = KP_EVENT_CPU_TIME;
	return apply_modifiers(event, parts.modifiers, err);
}

int kp_event_parse_at(struct kp_event *event, const char *devices, const char *name,
		      struct kp_error *err)
{
	KP_AUTO(kp_event_parser_deinit) struct kp_event_parser parser = { .devices = devices };
	return kp_event_parse_with(event, &parser, name, err);
}

int kp_event_parse(struct kp_event *event, const char *name, struct kp_error *err)
{
	return kp_event_parse_at(event, KP_PMU_DEVICES, name, err);
}

static void cut_recorded_modifiers(char *text)
{
	for (char *colon;
	     (colon = strrchr(text, ':')) && !colon[1 + strspn(colon + 1, RECORDED_MODIFIERS)];)
		*colon = '\0';
}

/* These terms of perf change how an event is sampled, and not what it counts. */
static bool is_sampling_term(const char *term)
{
	static const char *const others[] = { "call-graph=", "stack-size=", "max-stack=", "time=" };
	for (size_t i = 0; i < KP_COUNT(others); i++) {
		if (kp_starts_with(term, others[i]))
			return true;
	}
	return kp_terms_is_rate(term);
}

struct kp_bare_event kp_event_bare(const char *name)
{
	struct kp_bare_event bare = { "", "" };
	char copy[KP_EVENT_NAME_SIZE];
	snprintf(copy, sizeof copy, "%s", name);
	char *rest = copy;
	const char *head = strsep(&rest, "/");
	const char *colons = strstr(head, "::");
	const char *word = colons ? colons + 2 : head;
	char *terms = strsep(&rest, "/");
	size_t event_terms = 0;
	for (char *term; terms && (term = strtok_r(terms, ", ", &terms));) {
		if (!is_sampling_term(term))
			word = event_terms++ ? "" : term;
	}
	snprintf(bare.pmu, sizeof bare.pmu, "%s", event_terms ? head : "");
	snprintf(bare.name, sizeof bare.name, "%s", word);
	cut_recorded_modifiers(bare.name);
	for (char *dot = bare.name; (dot = strchr(dot, '.'));)
		*dot = ':';
	return bare;
}

static bool is_same(const struct kp_event *a, const struct kp_event *b)
{
	return a->attr.type == b->attr.type && a->attr.config == b->attr.config &&
	       a->attr.config1 == b->attr.config1 && a->attr.config2 == b->attr.config2;
}

static int add_one(struct kp_event *events, size_t *count, const char *name, struct kp_error *err)
{
	struct kp_event event;
	if (kp_event_parse(&event, name, err))
		return -1;
	for (size_t i = 0; i < *count; i++) {
		if (strcmp(events[i].name, event.name) != 0)
			continue;
		/* An event renamed with name= may differ in any way, so it is never a duplicate. */
		return strcmp(name, event.name) == 0 && is_same(&events[i], &event)
			       ? 0
			       : kp_fail(err, 0, "two events are named '%s'", event.name);
	}
	if (*count == KP_MAX_EVENTS)
		return kp_fail(err, 0, "at most %d events can be sampled together", KP_MAX_EVENTS);
	events[(*count)++] = event;
	return 0;
}

static int add_matches(struct kp_event *events, size_t *count, const char *pattern,
		       struct kp_error *err)
{
	struct parts parts;
	KP_AUTO(kp_known_events_deinit) struct kp_known_events known = { 0 };
	if (split(&parts, pattern, err) || kp_event_list_known(&known, KP_PMU_DEVICES, err))
		return -1;
	bool matched = false;
	KP_EACH(entry, &known.list) {
		if (!entry->description || kp_probe_kind_of(entry->name) ||
		    fnmatch(parts.name, entry->name, FNM_PATHNAME) != 0)
			continue;
		char name[2 * KP_EVENT_NAME_SIZE];
		snprintf(name, sizeof name, "%s%s", entry->name, pattern + strlen(parts.name));
		if (add_one(events, count, name, err))
			return -1;
		matched = true;
	}
	/* Parsing the pattern as a name gives the reason why nothing matched. */
	return matched ? 0 : add_one(events, count, pattern, err);
}

/* Finds the comma that ends a call: event. Commas within the brackets of a C++ name do not. */
static char *end_of_call(char *text)
{
	char *end = text;
	for (int depth = 0; *end && (depth > 0 || *end != ','); end++) {
		if (kp_starts_with(end, "operator"))
			end += strlen("operator") + strspn(end + strlen("operator"), "<>-=") - 1;
		else
			depth += !!strchr("(<[{", *end) - !!strchr(")>]}", *end);
	}
	return end;
}

char *kp_events_next(char **list)
{
	char *member = *list;
	bool is_call = kp_starts_with(member + strspn(member, " \t"), CALL_PREFIX);
	char *end = is_call ? end_of_call(member) : member;
	for (bool in_terms = false; *end && (in_terms || *end != ','); end++)
		in_terms ^= *end == '/';
	*list = *end ? end + 1 : NULL;
	*end = '\0';
	return kp_trim(member);
}

int kp_events_add(struct kp_event *events, size_t *count, const char *list, struct kp_error *err)
{
	KP_AUTO_FREE char *copy = strdup(list);
	if (!copy)
		return kp_no_memory(err);
	for (char *rest = copy; rest;) {
		const char *name = kp_events_next(&rest);
		if (!*name)
			return kp_fail(err, 0, "a name is missing from '%s'", list);
		bool is_probe = kp_probe_kind_of(name);
		if (!is_probe && strchr(name, '{')) {
			kp_error_set(err, 0, "events cannot be grouped in braces");
			kp_hint(err, "Leave the braces out: the events still run together.");
			return -1;
		}
		bool is_glob = !is_probe && strcspn(name, "*?[") < strcspn(name, "/");
		if ((is_glob ? add_matches : add_one)(events, count, name, err))
			return -1;
	}
	return 0;
}
