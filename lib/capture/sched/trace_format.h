/* trace_format.h - where a tracepoint keeps its fields, as libtraceevent reads that from tracefs.
 */
#ifndef KP_CAPTURE_SCHED_TRACE_FORMAT_H
#define KP_CAPTURE_SCHED_TRACE_FORMAT_H

#include "capture/sys/record.h"

struct kp_trace_field {
	uint16_t offset, size;
	bool dynamic; /* it holds the place and the length of a string that follows the fields */
};

struct kp_trace_format {
	uint64_t id;                   /* the config of a perf event */
	struct kp_trace_field context; /* see below */
	struct kp_trace_field task;    /* the one that was running, by the kernel's own number */
	struct kp_trace_field subject;
};

/* The bits of the context that say that the CPU was not working for the task. */
enum {
	KP_IN_HARDIRQ = 0x08,
	KP_IN_SOFTIRQ = 0x10,
	KP_IN_NMI = 0x40,
};

/* Reads the format of a tracepoint such as "sched/sched_switch", under a descriptor from
 * kp_tracepoint_directory(). `subject` names one more field to find, or is NULL. */
int kp_trace_format_read(struct kp_trace_format *format, int directory, const char *tracepoint,
			 const char *subject, struct kp_error *err);

/* These give 0 and NULL if the sample is too short to hold the field. */
uint64_t kp_trace_number(const struct kp_sample *sample, struct kp_trace_field field);
const char *kp_trace_string(const struct kp_sample *sample, struct kp_trace_field field);

#endif
