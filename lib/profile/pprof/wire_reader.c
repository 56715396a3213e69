#include "profile/pprof/wire_reader.h"

#include "base/macros.h"

enum {
	GZIP_ONLY = 16, /* added to zlib's window bits */
	CHUNK_SIZE = 64 << 10,
	MAX_HEADER_SIZE = 20, /* of a field: two varints */
};

bool kp_wire_reader_init(struct kp_wire_reader *reader, struct kp_input input)
{
	*reader = (struct kp_wire_reader){ .input = input };
	reader->stream.next_in = reader->compressed;
	reader->stream.avail_in = (uInt)input.head.left;
	if (input.head.left)
		kp_cursor_read(&input.head, reader->compressed, input.head.left);
	return inflateInit2(&reader->stream, MAX_WBITS + GZIP_ONLY) == Z_OK;
}

void kp_wire_reader_deinit(struct kp_wire_reader *reader)
{
	inflateEnd(&reader->stream);
	kp_vec_deinit(&reader->window);
}

static bool has_input(struct kp_wire_reader *reader)
{
	z_stream *stream = &reader->stream;
	if (!stream->avail_in) {
		stream->next_in = reader->compressed;
		stream->avail_in = (uInt)fread(reader->compressed, 1, sizeof reader->compressed,
					       reader->input.stream);
		if (ferror(reader->input.stream))
			reader->errnum = errno ?: EIO;
	}
	return stream->avail_in;
}

static enum kp_read_result decompress(struct kp_wire_reader *reader)
{
	z_stream *stream = &reader->stream;
	bool more = has_input(reader);
	if (reader->errnum || !kp_vec_reserve(&reader->window, CHUNK_SIZE))
		return KP_READ_ERROR;
	stream->next_out = reader->window.items + reader->window.count;
	stream->avail_out = CHUNK_SIZE;
	int status = inflate(stream, Z_NO_FLUSH);
	reader->window.count += CHUNK_SIZE - stream->avail_out;
	if (stream->total_out > KP_MAX_MESSAGE_SIZE)
		return KP_READ_TOO_MUCH;
	if (status == Z_BUF_ERROR && !more)
		return KP_READ_TRUNCATED;
	return status == Z_OK           ? KP_READ_FIELD
	       : status == Z_STREAM_END ? KP_READ_END
	       : status == Z_MEM_ERROR  ? KP_READ_ERROR
					: KP_READ_DAMAGE;
}

/* Returns the unparsed bytes: at least `size` of them, unless decompression has stopped. */
static struct kp_cursor peek(struct kp_wire_reader *reader, size_t size)
{
	if (reader->window.count - reader->used < size && reader->used) {
		reader->window.count -= reader->used;
		memmove(reader->window.items, reader->window.items + reader->used,
			reader->window.count);
		reader->used = 0;
	}
	while (reader->window.count - reader->used < size && reader->stop == KP_READ_FIELD)
		reader->stop = decompress(reader);
	return kp_cursor_make(reader->window.items ? reader->window.items + reader->used : NULL,
			      reader->window.count - reader->used);
}

/* A message that ends inside a field is damaged, even if its gzip checksum is right. */
static enum kp_read_result partial_field_result(const struct kp_wire_reader *reader)
{
	return reader->stop == KP_READ_END ? KP_READ_DAMAGE : reader->stop;
}

enum kp_read_result kp_wire_reader_next(struct kp_wire_reader *reader, struct kp_wire_field *field)
{
	struct kp_cursor in = peek(reader, MAX_HEADER_SIZE);
	size_t available = in.left;
	if (!available)
		return reader->stop;
	uint64_t tag = kp_cursor_varint(&in);
	*field = (struct kp_wire_field){ .id = tag >> KP_WIRE_TYPE_BITS,
					 .type = tag & ((1 << KP_WIRE_TYPE_BITS) - 1) };
	if (field->type == KP_WIRE_NUMBER || field->type == KP_WIRE_BYTES)
		field->number = kp_cursor_varint(&in);
	else if (field->type == KP_WIRE_64_BITS || field->type == KP_WIRE_32_BITS)
		kp_cursor_take(&in, field->type == KP_WIRE_64_BITS ? 8 : 4);
	else
		return KP_READ_DAMAGE;
	if (in.failed)
		return partial_field_result(reader);
	reader->used += available - in.left;
	if (field->type != KP_WIRE_BYTES)
		return KP_READ_FIELD;

	if (field->number > KP_MAX_FIELD_SIZE)
		return KP_READ_TOO_MUCH;
	in = peek(reader, field->number);
	if (in.left < field->number)
		return partial_field_result(reader);
	field->bytes = kp_cursor_make(in.at, field->number);
	reader->used += field->number;
	return KP_READ_FIELD;
}

bool kp_wire_reader_restart(struct kp_wire_reader *reader)
{
	if (reader->stop != KP_READ_END || !has_input(reader))
		return false;
	reader->stop = KP_READ_FIELD;
	return inflateReset(&reader->stream) == Z_OK;
}
