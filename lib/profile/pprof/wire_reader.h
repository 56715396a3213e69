/* wire_reader.h - read the top-level fields of a gzipped protobuf message, one at a time.
 *
 * The message is never whole in memory: only a window of it is decompressed.
 */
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
	KP_READ_ERROR,    /* a read failed, if the reader has an errnum; else memory ran out */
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
	size_t used;              /* the bytes of the window that have been parsed */
	enum kp_read_result stop; /* why decompression has stopped; KP_READ_FIELD until then */
	int errnum;               /* of a read that failed, or 0 */
};

/* False if memory ran out. */
bool kp_wire_reader_init(struct kp_wire_reader *reader, struct kp_input input);
void kp_wire_reader_deinit(struct kp_wire_reader *reader);

enum kp_read_result kp_wire_reader_next(struct kp_wire_reader *reader, struct kp_wire_field *field);

/* After KP_READ_END, moves to the next gzip member. False at the end of the input, or on error. */
bool kp_wire_reader_restart(struct kp_wire_reader *reader);

#endif
