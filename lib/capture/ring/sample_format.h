/* sample_format.h - where the records of one event keep their fields. For the decoder alone. */
#ifndef KP_CAPTURE_RING_SAMPLE_FORMAT_H
#define KP_CAPTURE_RING_SAMPLE_FORMAT_H

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "capture/sys/record.h"

/* Which word holds a field, counting from 1; or 0 if it is not there. A sample's words are counted
 * from its header on, and those of any other record from its end back. */
struct kp_field_index {
	uint8_t in_sample, in_trailer;
};

struct kp_sample_format {
	uint64_t fields;  /* PERF_SAMPLE_* */
	uint64_t trailer; /* those that end every record but a sample */
	uint64_t read_format, branch_format;
	uint64_t fixed_period;
	uint64_t user_registers, interrupt_registers;
	uint32_t event, source;
	uint8_t trailer_size;
	struct kp_field_index id, time;
};

struct kp_sample_format kp_sample_format_make(const struct perf_event_attr *attr, uint32_t event,
					      uint32_t source);

/* Who, when and where: the same run of fields in a sample and in a trailer. */
void kp_read_sample_id(struct kp_cursor *in, uint64_t fields, struct kp_record *record);

/* Reads all that follows the header of a sample, but for its mode. */
void kp_read_sample(struct kp_cursor *in, const struct kp_sample_format *layout,
		    struct kp_record *record);

#endif
