/* wire_writer.h - write a gzipped protobuf message, one top-level field at a time.
 *
 * The message is never whole in memory. A failure is remembered, and kp_wire_writer_finish()
 * reports it. Fields are given by their names in profile.proto.
 */
#ifndef KP_PROFILE_PPROF_WIRE_WRITER_H
#define KP_PROFILE_PPROF_WIRE_WRITER_H

#include <zlib.h>

#include "base/containers/idmap.h"
#include "profile/pprof/schema.h"

struct kp_wire_writer {
	gzFile file;
	struct kp_strings *pool;
	struct kp_idmap *indices; /* the id of each string, by its address in `pool` */
	uint64_t strings;
	uint64_t bytes, text, entries; /* totals, for the limits in schema.h */
	KP_VEC(uint8_t) packed;
	bool out_of_memory, too_large;
	int errnum; /* of the first write that failed, or 0 */
};

/* Writes the version field. The caller still owns the descriptor. */
int kp_wire_writer_init(struct kp_wire_writer *writer, int fd, struct kp_error *err);
void kp_wire_writer_deinit(struct kp_wire_writer *writer);
int kp_wire_writer_finish(struct kp_wire_writer *writer, struct kp_error *err);

/* Returns a string's index in the string table, and writes it if it is new. NULL counts as "". */
uint64_t kp_wire_writer_text(struct kp_wire_writer *writer, const char *text);

/* Counts text or code that a loader will copy against KP_MAX_TEXT. */
void kp_wire_writer_count_text(struct kp_wire_writer *writer, size_t size);

/* Sets the fields of a message from the members of an object. */
void kp_wire_writer_fill(struct kp_wire_writer *writer, const struct kp_member *members,
			 const void *object, ProtobufCMessage *message);

void kp_write_number(struct kp_wire_writer *writer, const char *field, uint64_t number);
void kp_write_message(struct kp_wire_writer *writer, const char *field,
		      const ProtobufCMessage *message);

#endif
