/* features.c - parse the feature sections of a perf.data file. */
#include "base/macros.h"
#include "base/text.h"
#include "capture/perfdata/recording.h"

enum {
	MAX_WORDS = 4096, /* that are kept of perf's command line */
	MAX_PMUS = 1024,
};

/* Reads a string after its size, which includes the terminator and padding. NULL if malformed. */
static const char *take_string(struct kp_cursor *in)
{
	uint32_t size = kp_cursor_u32(in);
	const uint8_t *bytes = kp_cursor_take(in, size);
	in->failed |= !bytes || !memchr(bytes, '\0', size);
	return in->failed ? NULL : (const char *)bytes;
}

static bool keep_string(struct kp_recording *recording, struct kp_cursor in, const char **kept)
{
	const char *text = take_string(&in);
	if (!text || !*text)
		return true;
	*kept = kp_intern(recording->strings, text);
	return *kept;
}

static bool read_host(struct kp_recording *recording, struct kp_cursor in)
{
	return keep_string(recording, in, &recording->host);
}

static bool read_release(struct kp_recording *recording, struct kp_cursor in)
{
	return keep_string(recording, in, &recording->release);
}

static bool read_machine(struct kp_recording *recording, struct kp_cursor in)
{
	return keep_string(recording, in, &recording->arch);
}

/* Perf gives the possible and the online count, in an order that depends on its version. */
static bool read_cpu_count(struct kp_recording *recording, struct kp_cursor in)
{
	uint32_t first = kp_cursor_u32(&in);
	recording->cpu_count = KP_MIN(first, kp_cursor_u32(&in));
	return true;
}

static bool read_command_line(struct kp_recording *recording, struct kp_cursor in)
{
	KP_AUTO_VEC KP_VEC(const char *) words = { 0 };
	uint32_t count = KP_MIN(kp_cursor_u32(&in), (uint32_t)MAX_WORDS);
	for (const char *word; words.count < count && (word = take_string(&in));) {
		if (!kp_vec_push(&words, word))
			return false;
	}
	if (!words.count)
		return true;
	KP_AUTO_FREE char *line = kp_shell_join(words.items, words.count);
	recording->command_line = line ? kp_intern(recording->strings, line) : NULL;
	return recording->command_line;
}

static bool read_event_names(struct kp_recording *recording, struct kp_cursor in)
{
	uint32_t count = kp_cursor_u32(&in);
	uint32_t attr_size = kp_cursor_u32(&in);
	recording->event_names.count = 0;
	for (uint32_t i = 0; i < count; i++) {
		kp_cursor_take(&in, attr_size);
		uint64_t id_count = kp_cursor_u32(&in);
		const char *name = take_string(&in);
		if (!name)
			break;
		name = kp_intern(recording->strings, name);
		if (!name || !kp_vec_push(&recording->event_names, name))
			return false;
		kp_cursor_take(&in, id_count * sizeof(uint64_t));
	}
	return true;
}

/* Finds or adds the PMU of this name. Two features describe it, and may come in either order. Sets
 * *pmu to NULL if there are too many. False if memory ran out. */
static bool find_pmu(struct kp_recording *recording, const char *name, struct kp_recorded_pmu **pmu)
{
	*pmu = NULL;
	KP_EACH(known, &recording->pmus) {
		if (strcmp(known->name, name) == 0)
			*pmu = known;
	}
	if (*pmu || recording->pmus.count == MAX_PMUS)
		return true;
	struct kp_recorded_pmu added = { .name = kp_intern(recording->strings, name) };
	if (!added.name || !kp_vec_push(&recording->pmus, added))
		return false;
	*pmu = kp_vec_last(&recording->pmus);
	return true;
}

static bool read_pmu_types(struct kp_recording *recording, struct kp_cursor in)
{
	for (uint32_t left = KP_MIN(kp_cursor_u32(&in), (uint32_t)MAX_PMUS); left; left--) {
		uint32_t type = kp_cursor_u32(&in);
		const char *name = take_string(&in);
		struct kp_recorded_pmu *pmu;
		if (!name)
			break;
		if (!find_pmu(recording, name, &pmu))
			return false;
		if (pmu)
			pmu->type = type;
	}
	return true;
}

static bool read_core_kinds(struct kp_recording *recording, struct kp_cursor in)
{
	for (uint32_t left = KP_MIN(kp_cursor_u32(&in), (uint32_t)KP_MAX_CORE_KINDS); left;
	     left--) {
		const char *name = take_string(&in);
		const char *list = take_string(&in);
		struct kp_cpuset cpus = { 0 };
		struct kp_error ignored;
		struct kp_recorded_pmu *pmu;
		if (!name || !list || kp_cpuset_parse(&cpus, list, &ignored))
			continue;
		if (!find_pmu(recording, name, &pmu))
			return false;
		if (pmu) {
			pmu->first_cpu = kp_cpuset_next(&cpus, 0);
			pmu->cpu_count = kp_cpuset_count(&cpus);
		}
	}
	return true;
}

/* One instant on both clocks. Perf records it only if it was given --clockid. */
static bool read_clocks(struct kp_recording *recording, struct kp_cursor in)
{
	uint32_t version = kp_cursor_u32(&in);
	kp_cursor_u32(&in);
	uint64_t real = kp_cursor_u64(&in);
	uint64_t recorded = kp_cursor_u64(&in);
	if (version == 1 && !in.failed)
		recording->clock_offset = real - recorded;
	return true;
}

static bool (*const readers[])(struct kp_recording *recording, struct kp_cursor in) = {
	[2] = kp_recording_add_build_ids, /* HEADER_BUILD_ID */
	[3] = read_host,                  /* HEADER_HOSTNAME */
	[4] = read_release,               /* HEADER_OSRELEASE */
	[6] = read_machine,               /* HEADER_ARCH */
	[7] = read_cpu_count,             /* HEADER_NRCPUS */
	[11] = read_command_line,         /* HEADER_CMDLINE */
	[12] = read_event_names,          /* HEADER_EVENT_DESC */
	[16] = read_pmu_types,            /* HEADER_PMU_MAPPINGS */
	[29] = read_clocks,               /* HEADER_CLOCK_DATA */
	[30] = read_core_kinds,           /* HEADER_HYBRID_TOPOLOGY */
};

bool kp_recording_wants_feature(uint64_t number)
{
	return number < KP_COUNT(readers) && readers[number];
}

bool kp_recording_add_feature(struct kp_recording *recording, uint64_t number, struct kp_cursor in)
{
	return !kp_recording_wants_feature(number) || readers[number](recording, in);
}
