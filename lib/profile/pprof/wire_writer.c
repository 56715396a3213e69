#include "profile/pprof/wire_writer.h"

#include <fcntl.h>

enum {
	MAX_VARINT_SIZE = 10
};

/* After a failure zlib discards its input, and gzclose() may still succeed. */
static void note_failure(struct kp_wire_writer *writer, int status)
{
	if (status != Z_ERRNO)
		writer->out_of_memory = true;
	else if (!writer->errnum)
		writer->errnum = errno;
}

static void put_bytes(struct kp_wire_writer *writer, const void *bytes, size_t size)
{
	writer->bytes += size;
	writer->too_large |= size > KP_MAX_FIELD_SIZE || writer->bytes > KP_MAX_MESSAGE_SIZE;
	if (!size || writer->too_large || gzwrite(writer->file, bytes, (unsigned int)size))
		return;
	int status;
	gzerror(writer->file, &status);
	note_failure(writer, status);
}

static void put_varint(struct kp_wire_writer *writer, uint64_t number)
{
	uint8_t bytes[MAX_VARINT_SIZE];
	size_t size = 0;
	for (; number >= 0x80; number >>= 7)
		bytes[size++] = (uint8_t)(number | 0x80);
	bytes[size++] = (uint8_t)number;
	put_bytes(writer, bytes, size);
}

/* `number` is the field's value, or its length. */
static void put_field(struct kp_wire_writer *writer, const char *field, enum kp_wire_type type,
		      uint64_t number)
{
	writer->too_large |= ++writer->entries > KP_MAX_ENTRIES;
	put_varint(writer, (uint64_t)kp_top_field(field)->id << KP_WIRE_TYPE_BITS | type);
	put_varint(writer, number);
}

void kp_write_number(struct kp_wire_writer *writer, const char *field, uint64_t number)
{
	put_field(writer, field, KP_WIRE_NUMBER, number);
}

void kp_write_message(struct kp_wire_writer *writer, const char *field,
		      const ProtobufCMessage *message)
{
	size_t size = protobuf_c_message_get_packed_size(message);
	if (!kp_vec_reserve(&writer->packed, size + 1)) {
		writer->out_of_memory = true;
		return;
	}
	put_field(writer, field, KP_WIRE_BYTES, size);
	put_bytes(writer, writer->packed.items,
		  protobuf_c_message_pack(message, writer->packed.items));
}

void kp_wire_writer_count_text(struct kp_wire_writer *writer, size_t size)
{
	writer->text += size;
	writer->too_large |= writer->text > KP_MAX_TEXT;
}

uint64_t kp_wire_writer_text(struct kp_wire_writer *writer, const char *text)
{
	const char *pooled = kp_intern(writer->pool, text ?: "");
	uint64_t *id = pooled ? kp_idmap_insert(writer->indices, (uintptr_t)pooled) : NULL;
	writer->out_of_memory |= !id;
	if (id && !*id) {
		*id = ++writer->strings;
		kp_wire_writer_count_text(writer, strlen(pooled));
		put_field(writer, "string_table", KP_WIRE_BYTES, strlen(pooled));
		put_bytes(writer, pooled, strlen(pooled));
	}
	return id ? *id - 1 : 0;
}

static uint64_t read_number(const void *address, size_t size)
{
	switch (size) {
	case sizeof(uint8_t):
		return *(const uint8_t *)address;
	case sizeof(uint16_t):
		return *(const uint16_t *)address;
	case sizeof(uint32_t):
		return *(const uint32_t *)address;
	default:
		return *(const uint64_t *)address;
	}
}

static uint64_t value_of(struct kp_wire_writer *writer, const struct kp_member *member,
			 const void *address)
{
	switch (member->kind) {
	case KP_MEMBER_TEXT:
	case KP_MEMBER_OPTIONAL_TEXT:
		return kp_wire_writer_text(writer, *(const char *const *)address);
	case KP_MEMBER_OWNED_TEXT:
	case KP_MEMBER_OPTIONAL_OWNED_TEXT:
		kp_wire_writer_count_text(writer, strlen(*(const char *const *)address ?: ""));
		return kp_wire_writer_text(writer, *(const char *const *)address);
	case KP_MEMBER_CHARACTERS:
		return kp_wire_writer_text(writer, address);
	case KP_MEMBER_OPTIONAL_INDEX:
		return (uint32_t)(read_number(address, member->size) + 1);
	default:
		return read_number(address, member->size);
	}
}

void kp_wire_writer_fill(struct kp_wire_writer *writer, const struct kp_member *members,
			 const void *object, ProtobufCMessage *message)
{
	for (const struct kp_member *member = members; member->size; member++) {
		const void *address = (const char *)object + member->offset;
		void *field = (char *)message + member->field;
		if (member->kind == KP_MEMBER_SHARE)
			*(double *)field = *(const double *)address;
		else
			*(uint64_t *)field = value_of(writer, member, address);
	}
}

int kp_wire_writer_init(struct kp_wire_writer *writer, int fd, struct kp_error *err)
{
	*writer = (struct kp_wire_writer){ .pool = kp_strings_create(),
					   .indices = kp_idmap_create(sizeof(uint64_t)) };
	KP_AUTO_CLOSE int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (copy < 0)
		return kp_fail(err, errno, "it cannot be written");
	writer->file = gzdopen(copy, "w");
	if (writer->file)
		kp_take_fd(&copy);
	if (!writer->file || !writer->pool || !writer->indices)
		return kp_no_memory(err);
	kp_write_number(writer, "version", KP_FORMAT_VERSION);
	kp_wire_writer_text(writer, "");
	return 0;
}

int kp_wire_writer_finish(struct kp_wire_writer *writer, struct kp_error *err)
{
	kp_write_number(writer, "end", 1);
	int status = gzclose(KP_TAKE(writer->file));
	if (status != Z_OK)
		note_failure(writer, status);
	if (writer->errnum)
		return kp_fail(err, writer->errnum, "it cannot be written");
	if (writer->out_of_memory)
		return kp_no_memory(err);
	if (!writer->too_large)
		return 0;
	kp_error_set(err, 0, "it is beyond the limits of the format");
	kp_hint(err, "Lower --bin-memory. kprof-limits(7) has the limits.");
	return -1;
}

void kp_wire_writer_deinit(struct kp_wire_writer *writer)
{
	if (writer->file)
		gzclose(writer->file);
	kp_idmap_destroy(writer->indices);
	kp_strings_destroy(writer->pool);
	kp_vec_deinit(&writer->packed);
}
