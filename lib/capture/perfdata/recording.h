/* recording.h - what a perf.data file says of itself: the machine, the events, and the files.
 *
 * A file on disk says it all at the start. One that was written to a pipe says it among its
 * records, so the description grows as they are read. Whatever it does not say is NULL or 0.
 */
#ifndef KP_CAPTURE_PERFDATA_RECORDING_H
#define KP_CAPTURE_PERFDATA_RECORDING_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/containers/idmap.h"
#include "base/containers/intern.h"
#include "base/containers/vec.h"
#include "base/cursor.h"
#include "capture/sys/record.h"

/* Perf's name for the core kernel. A loadable module is "[ext4]". */
#define KP_RECORDED_KERNEL "[kernel.kallsyms]"

struct kp_recorded_event {
	struct perf_event_attr attr;
	const char *name; /* if a record gave one; see kp_recording_name_event() */
	uint64_t lost;
	uint64_t throttles, throttled;
};

/* Perf adds such an event to be told of processes and mappings. It takes no samples. */
static inline bool kp_recorded_event_is_dummy(const struct kp_recorded_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

struct kp_recorded_module {
	const char *name; /* as the kernel has it, with no brackets */
	uint64_t start, end;
};

struct kp_recorded_kernel {
	const char *anchor; /* the symbol that shows where KASLR put it: "_text" or "_stext" */
	uint64_t start;     /* the anchor's address; 0 if that was hidden from perf */
	uint64_t end;
	KP_VEC(struct kp_recorded_module) modules;
};

struct kp_recording {
	struct kp_strings *strings;
	const char *host, *release, *machine, *command_line;
	uint32_t cpu_count;
	KP_VEC(struct kp_recorded_event) events;
	struct kp_recorded_kernel kernel;

	uint64_t first_sample, last_sample; /* in the time of the records */
	uint64_t clock_offset;              /* from that to CLOCK_REALTIME */
	uint64_t written;                   /* on CLOCK_REALTIME; 0 if it comes through a pipe */
	uid_t owner;                        /* of the file */

	bool has_trace;    /* of the processor, which kprof does not decode */
	bool has_counts;   /* it was made by perf stat */
	bool is_scattered; /* its records are in other files */
	KP_VEC(const char *) warnings;

	/* These are reached through the functions below. */
	struct kp_idmap *build_ids;   /* by the address of an interned path */
	struct kp_idmap *tracepoints; /* names, by number */
	KP_VEC(const char *) event_names;
};

/* False if memory ran out. */
bool kp_recording_init(struct kp_recording *recording);
void kp_recording_deinit(struct kp_recording *recording); /* accepts a zeroed one */

/* The build id of a file, by the path that it was mapped from. None if perf gave none, or two. */
struct kp_build_id kp_recording_build_id(const struct kp_recording *recording, const char *path);

/* The name that perf gave an event, or else one made from its numbers. NULL if memory ran out. */
const char *kp_recording_name_event(const struct kp_recording *recording, size_t event);

/* True unless it names a host that is not this one. */
bool kp_recording_may_be_local(const struct kp_recording *recording);

/* The latest that its last sample so far can have been taken, on CLOCK_REALTIME. */
uint64_t kp_recording_end(const struct kp_recording *recording);

/* The rest are for its reader. Each leaves out what is malformed, and returns false if memory ran
 * out. */

bool kp_recording_warn(struct kp_recording *recording, const char *format, ...) KP_PRINTF(2, 3);

/* The sections that perf calls features, by its numbers for them. */
bool kp_recording_wants_feature(uint64_t number);
bool kp_recording_add_feature(struct kp_recording *recording, uint64_t number, struct kp_cursor in);

/* Takes any number of build id records, with their headers. */
bool kp_recording_add_build_ids(struct kp_recording *recording, struct kp_cursor in);

/* Takes the names that old recordings give to tracepoints. */
bool kp_recording_add_event_types(struct kp_recording *recording, struct kp_cursor in);

bool kp_recording_add_kernel_map(struct kp_recording *recording, const struct kp_mmap_event *map);

#endif
