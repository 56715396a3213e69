/* sample_format.h - the positions of the fields in one event's records. Private to the decoder. */
#ifndef KP_CAPTURE_RING_SAMPLE_FORMAT_H
#define KP_CAPTURE_RING_SAMPLE_FORMAT_H

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "capture/sys/record.h"

/* The 1-based index of the u64 that holds a field, or 0 if the field is absent. In a sample it
 * counts forward from the header. In other records it counts back from the end. */
struct kp_field_index {
	uint8_t in_sample, in_trailer;
};

struct kp_sample_format {
	uint64_t fields;  /* PERF_SAMPLE_* */
	uint64_t trailer; /* the fields of the sample_id that ends every other record */
	uint64_t read_format, branch_format;
	uint64_t fixed_period;
	uint64_t user_registers, interrupt_registers;
	uint32_t event, source;
	uint8_t trailer_size;
	bool precise;
	struct kp_field_index id, time;
};

struct kp_sample_format kp_sample_format_make(const struct perf_event_attr *attr, uint32_t event,
					      uint32_t source);

/* Reads the task, time and CPU, which have the same layout in a sample and in a trailer. */
void kp_sample_format_read_id(struct kp_cursor *in, uint64_t fields, struct kp_record *record);

/* Reads the body of a sample. The mode is in the header, so the caller sets it. */
void kp_sample_format_read(struct kp_cursor *in, const struct kp_sample_format *format,
			   struct kp_record *record);

#endif
