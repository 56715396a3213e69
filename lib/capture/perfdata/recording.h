/* recording.h - the metadata of a perf.data file: its machine, events and build ids.
 *
 * A regular perf.data file has the metadata in sections, which are read first. In pipe format it
 * comes among the records, so the struct is filled in as they are read. Anything absent is NULL or
 * 0.
 */
#ifndef KP_CAPTURE_PERFDATA_RECORDING_H
#define KP_CAPTURE_PERFDATA_RECORDING_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/containers/idmap.h"
#include "base/containers/intern.h"
#include "base/containers/vec.h"
#include "base/cursor.h"
#include "capture/events/event.h"
#include "capture/sys/record.h"

/* Perf's name for the core kernel. A loadable module is "[ext4]". */
#define KP_RECORDED_KERNEL "[kernel.kallsyms]"

struct kp_recorded_event {
	struct perf_event_attr attr;
	const char *name; /* if a record gave one; see kp_recording_name_event() */
	uint64_t lost;
	uint64_t throttles, throttled;
};

/* Perf adds a dummy event to receive the fork, comm and mmap records. It takes no samples. */
static inline bool kp_recorded_event_is_dummy(const struct kp_recorded_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

struct kp_recorded_module {
	const char *name; /* as the kernel spells it, with no brackets */
	uint64_t start, end;
	bool is_library; /* by the directory of its file */
};

struct kp_recorded_kernel {
	const char *ref_symbol; /* the symbol that gives the KASLR offset: "_text" or "_stext" */
	uint64_t start;         /* that symbol's address; 0 if it was hidden from perf */
	uint64_t end;
	KP_VEC(struct kp_recorded_module) modules;
};

struct kp_recorded_pmu {
	const char *name;
	uint32_t type;
	uint32_t first_cpu, cpu_count; /* only for a kind of core of a hybrid CPU */
};

struct kp_recording {
	struct kp_strings *strings;
	const char *host, *release, *arch, *command_line;
	uint32_t cpu_count;
	uint32_t ring_count; /* of the ring buffers that perf read */
	KP_VEC(struct kp_recorded_event) events;
	struct kp_recorded_kernel kernel;

	uint64_t first_sample, last_sample; /* on the clock of the records */
	uint64_t clock_offset;              /* add this to get CLOCK_REALTIME */
	uint64_t mtime;                     /* the file's mtime; 0 for a pipe */
	uid_t owner;                        /* of the file */

	bool has_auxtrace; /* it has a hardware trace (auxtrace), which kprof does not decode */
	bool is_stat;      /* it was made by perf stat */
	KP_VEC(const char *) warnings;

	/* Use these only through the functions below. */
	struct kp_idmap *build_ids;   /* by the address of an interned path */
	struct kp_idmap *tracepoints; /* names, by number */
	KP_VEC(const char *) event_names;
	KP_VEC(struct kp_recorded_pmu) pmus;
};

/* False if memory ran out. */
bool kp_recording_init(struct kp_recording *recording);
void kp_recording_deinit(struct kp_recording *recording); /* accepts a zeroed recording */

/* The build id of a mapped path. It is empty if perf gave none, or two that differ. */
struct kp_build_id kp_recording_build_id(const struct kp_recording *recording, const char *path);

/* Perf's name for an event, or else a name made from its attributes. NULL if memory ran out. */
const char *kp_recording_name_event(const struct kp_recording *recording, size_t event);

/* The modes of an event, and its CPUs if it is for one kind of core and perf listed them. */
struct kp_event_scope kp_recording_event_scope(const struct kp_recording *recording, size_t event);

/* True unless the recording names a different host. */
bool kp_recording_may_be_local(const struct kp_recording *recording);

/* An upper bound on the time of the last sample read so far, on CLOCK_REALTIME. */
uint64_t kp_recording_end(const struct kp_recording *recording);

/* The functions below are for the reader. They skip malformed data; false means no memory. */

bool kp_recording_warn(struct kp_recording *recording, const char *format, ...) KP_PRINTF(2, 3);

/* Feature sections, by perf's HEADER_* numbers. These two are in features.c. */
bool kp_recording_wants_feature(uint64_t number);
bool kp_recording_add_feature(struct kp_recording *recording, uint64_t number, struct kp_cursor in);

/* Takes any number of build id records, with their headers. */
bool kp_recording_add_build_ids(struct kp_recording *recording, struct kp_cursor in);

/* Takes the event types table, in which old recordings name their tracepoints. */
bool kp_recording_add_event_types(struct kp_recording *recording, struct kp_cursor in);

bool kp_recording_add_kernel_map(struct kp_recording *recording, const struct kp_mmap_event *map);

#endif
