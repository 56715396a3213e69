/* wire_reader.h - decompress a message one field at a time, so that it is never whole in memory. */
#ifndef KP_PROFILE_PPROF_WIRE_READER_H
#define KP_PROFILE_PPROF_WIRE_READER_H

#include <zlib.h>

#include "capture/perfdata/file.h"
#include "profile/pprof/schema.h"

enum kp_read_result {
	KP_READ_FIELD,
	KP_READ_END, /* of one gzip member, whose checksum is right */
	KP_READ_TRUNCATED,
	KP_READ_DAMAGE,
	KP_READ_TOO_MUCH, /* beyond a limit in schema.h */
	KP_READ_SECOND,   /* a second profile starts in the same gzip member */
	KP_READ_ERROR,    /* of reading, if the reader has an errnum; or else of memory */
};

struct kp_wire_field {
	uint64_t id;
	enum kp_wire_type type;
	uint64_t number;
	struct kp_cursor bytes; /* valid until the next field is read */
};

struct kp_wire_reader {
	struct kp_input input;
	z_stream stream;
	uint8_t compressed[1 << 16];
	KP_VEC(uint8_t) window;
	size_t used;              /* of the window */
	enum kp_read_result stop; /* why no more can be decompressed; KP_READ_FIELD if it can */
	int errnum;               /* of a read that failed, or 0 */
};

bool kp_wire_reader_init(struct kp_wire_reader *reader,
			 struct kp_input input); /* false: no memory */
void kp_wire_reader_deinit(struct kp_wire_reader *reader);

enum kp_read_result kp_wire_reader_next(struct kp_wire_reader *reader, struct kp_wire_field *field);

/* After KP_READ_END: moves on to the next member. False if the input has no more, or
 * errnum has been set. */
bool kp_wire_reader_restart(struct kp_wire_reader *reader);

#endif
