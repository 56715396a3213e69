/* wire_writer.h - compress a message one field at a time, so that it is never whole in memory.
 *
 * A failure is remembered, and told at the end.
 */
#ifndef KP_PROFILE_PPROF_WIRE_WRITER_H
#define KP_PROFILE_PPROF_WIRE_WRITER_H

#include <zlib.h>

#include "base/containers/idmap.h"
#include "profile/pprof/schema.h"

struct kp_wire_writer {
	gzFile file;
	struct kp_strings *pool;
	struct kp_idmap *indices; /* in the string table, by the address of a pooled string */
	uint64_t strings;
	uint64_t bytes, text, entries; /* so far, for the limits */
	KP_VEC(uint8_t) packed;
	bool out_of_memory, too_large;
	int errnum; /* of the first write that failed, or 0 */
};

/* Writes the version. The descriptor stays the caller's. */
int kp_wire_writer_init(struct kp_wire_writer *writer, int fd, struct kp_error *err);
void kp_wire_writer_deinit(struct kp_wire_writer *writer);
int kp_wire_writer_finish(struct kp_wire_writer *writer, struct kp_error *err);

/* The index of a string, which is written now if it is new. NULL counts as "". */
uint64_t kp_wire_writer_text(struct kp_wire_writer *writer, const char *text);

/* Counts towards the limit some text or code that a loader will keep a copy of. */
void kp_wire_writer_count_text(struct kp_wire_writer *writer, size_t size);

/* Sets the fields of a message from the members of an object. */
void kp_wire_writer_fill(struct kp_wire_writer *writer, const struct kp_member *members,
			 const void *object, ProtobufCMessage *message);

void kp_write_number(struct kp_wire_writer *writer, const char *field, uint64_t number);
void kp_write_message(struct kp_wire_writer *writer, const char *field,
		      const ProtobufCMessage *message);

#endif
