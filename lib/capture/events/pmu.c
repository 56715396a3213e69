#include "capture/events/pmu.h"

#include <inttypes.h>
#include <math.h>

#include "base/file.h"
#include "base/text.h"

static DIR *open_subdirectory(const struct kp_pmu *pmu, const char *part)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/%s/%s", pmu->devices, pmu->name, part);
	return opendir(path);
}

static bool read_pmu(const char *devices, const char *name, struct kp_pmu *pmu)
{
	KP_AUTO_FREE char *type = kp_read_text("%s/%s/type", devices, name);
	if (!type)
		return false;
	*pmu = (struct kp_pmu){ .devices = devices, .type = (uint32_t)strtoul(type, NULL, 10) };
	snprintf(pmu->name, sizeof pmu->name, "%s", name);

	/* An empty list is not an error: all the cores of this kind may be offline. */
	struct kp_error ignored;
	KP_AUTO_FREE char *cpus = kp_read_text("%s/%s/cpus", devices, name);
	if (cpus)
		kp_cpuset_parse(&pmu->cpus, kp_trim(cpus), &ignored);
	pmu->in_core = cpus || pmu->type == PERF_TYPE_RAW;
	KP_AUTO_FREE char *slots = pmu->in_core ? kp_pmu_definition(pmu, "slots") : NULL;
	pmu->has_slots = slots;
	KP_AUTO_FREE char *cpumask = kp_read_text("%s/%s/cpumask", devices, name);
	if (cpumask && !pmu->in_core)
		kp_cpuset_parse(&pmu->cpumask, kp_trim(cpumask), &ignored);
	return true;
}

static int by_name(const void *first, const void *second)
{
	return strcmp(((const struct kp_pmu *)first)->name, ((const struct kp_pmu *)second)->name);
}

bool kp_pmus_read(const char *devices, kp_pmu_set *pmus)
{
	KP_AUTO_CLOSEDIR DIR *directory = opendir(devices);
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		struct kp_pmu pmu;
		if (read_pmu(devices, entry->d_name, &pmu) && !kp_vec_push(pmus, pmu))
			return false;
	}
	kp_vec_sort(pmus, by_name);
	return true;
}

const struct kp_pmu *kp_pmus_find(const kp_pmu_set *pmus, const char *name)
{
	KP_EACH(pmu, pmus) {
		if (strcmp(pmu->name, name) == 0)
			return pmu;
	}
	return NULL;
}

bool kp_is_core_pmu_name(const char *name)
{
	return strcmp(name, "cpu") == 0 || kp_starts_with(name, "cpu_") ||
	       kp_starts_with(name, "armv") || kp_starts_with(name, "apple_");
}

size_t kp_pmus_core_kinds(const kp_pmu_set *pmus)
{
	size_t kinds = 0;
	KP_EACH(pmu, pmus)
		kinds += pmu->in_core;
	return kinds;
}

char *kp_pmu_definition(const struct kp_pmu *pmu, const char *event)
{
	/* A file with a dot in its name holds a property of an event, such as its unit. */
	if (strpbrk(event, "./"))
		return NULL;
	return kp_read_text("%s/%s/events/%s", pmu->devices, pmu->name, event);
}

void kp_pmu_read_unit(const struct kp_pmu *pmu, const char *name, struct kp_event *event)
{
	KP_AUTO_FREE char *unit =
		kp_read_text("%s/%s/events/%s.unit", pmu->devices, pmu->name, name);
	KP_AUTO_FREE char *text =
		kp_read_text("%s/%s/events/%s.scale", pmu->devices, pmu->name, name);
	double scale = text ? strtod(text, NULL) : 0;
	event->scale = isnormal(scale) && scale > 0 ? scale : 0;
	snprintf(event->unit, sizeof event->unit, "%s", unit ? kp_trim(unit) : "");
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
	if (strcmp(name, "config") == 0)
		return &attr->config;
	if (strcmp(name, "config1") == 0)
		return &attr->config1;
	return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* Stores a value in the given bits of *word, lowest first. Returns the part that did not fit. */
static uint64_t deposit(uint64_t value, const struct kp_cpuset *bits, __u64 *word)
{
	for (uint32_t bit = 0; bit < 64; bit++) {
		if (!kp_cpuset_has(bits, bit))
			continue;
		*word = (*word & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
		value >>= 1;
	}
	return value;
}

static int reject_term(const struct kp_pmu *pmu, const char *term, struct kp_error *err)
{
	kp_error_set(err, 0, "%s has no event or term named '%s'", pmu->name, term);
	kp_hint(err, "kprof events --all %s/ lists its events. Its terms are: config", pmu->name);
	KP_AUTO_CLOSEDIR DIR *directory = open_subdirectory(pmu, "format");
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (entry->d_name[0] != '.')
			kp_hint_append(err, entry->d_name);
	}
	return -1;
}

int kp_pmu_set_term(const struct kp_pmu *pmu, const char *term, uint64_t value,
		    struct perf_event_attr *attr, struct kp_error *err)
{
	__u64 *word = config_word(attr, term);
	if (word) {
		*word = value;
		return 0;
	}
	KP_AUTO_FREE char *format = kp_read_text("%s/%s/format/%s", pmu->devices, pmu->name, term);
	if (!format)
		return reject_term(pmu, term, err);

	/* In "config:0-7,32-35", the bits are in the same notation as a list of CPUs. */
	struct kp_cpuset bits = { 0 };
	char *list = kp_trim(format);
	word = config_word(attr, strsep(&list, ":"));
	if (!word || !list || kp_cpuset_parse(&bits, list, err))
		return kp_fail(err, 0, "kprof cannot set the term '%s' of %s", term, pmu->name);
	if (deposit(value, &bits, word))
		return kp_fail(err, 0, "0x%" PRIx64 " does not fit in '%s', which has %u bit%s",
			       value, term, kp_cpuset_count(&bits),
			       kp_cpuset_count(&bits) == 1 ? "" : "s");
	return 0;
}

static void list_events(const struct kp_pmu *pmu, struct kp_known_events *known)
{
	KP_AUTO_CLOSEDIR DIR *directory = open_subdirectory(pmu, "events");
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		KP_AUTO_FREE char *terms = kp_pmu_definition(pmu, entry->d_name);
		if (!terms)
			continue;
		char description[KP_EVENT_NAME_SIZE];
		snprintf(description, sizeof description, "The kernel's name for %s/%s/", pmu->name,
			 kp_trim(terms));
		kp_known_events_add(known, description, "%s/%s/", pmu->name, entry->d_name);
	}
}

void kp_pmu_list(const char *devices, struct kp_known_events *known)
{
	size_t first = known->list.count;
	KP_AUTO_VEC kp_pmu_set pmus = { 0 };
	known->failed |= !kp_pmus_read(devices, &pmus);
	KP_EACH(pmu, &pmus)
		list_events(pmu, known);
	kp_known_events_sort_from(known, first);
}
