#include "base/decompress.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"

enum {
	MAX_OUTPUT = 256 << 20,
	CHUNK_SIZE = 64 << 10,
	GZIP_ONLY = 16, /* added to zlib's window bits */
};

static bool append(int fd, const uint8_t *chunk, size_t size)
{
	return kp_write_all(fd, chunk, size) && lseek(fd, 0, SEEK_CUR) <= MAX_OUTPUT;
}

static bool decompress_xz(struct kp_cursor in, int fd)
{
	KP_AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_OUTPUT, 0);
	stream.next_in = in.at;
	stream.avail_in = in.left;
	while (status == LZMA_OK) {
		uint8_t chunk[CHUNK_SIZE];
		stream.next_out = chunk;
		stream.avail_out = sizeof chunk;
		status = lzma_code(&stream, LZMA_FINISH);
		if (!append(fd, chunk, sizeof chunk - stream.avail_out))
			return false;
	}
	return status == LZMA_STREAM_END;
}

static bool decompress_gzip(struct kp_cursor in, int fd)
{
	KP_AUTO(inflateEnd) z_stream stream = { .next_in = in.at, .avail_in = (uInt)in.left };
	int status = inflateInit2(&stream, MAX_WBITS + GZIP_ONLY);
	while (status == Z_OK) {
		uint8_t chunk[CHUNK_SIZE];
		stream.next_out = chunk;
		stream.avail_out = sizeof chunk;
		status = inflate(&stream, Z_NO_FLUSH);
		if (!append(fd, chunk, sizeof chunk - stream.avail_out))
			return false;
	}
	return status == Z_STREAM_END;
}

KP_DEFINE_CLEANUP(ZSTD_DStream, ZSTD_freeDStream)

static bool decompress_zstd(struct kp_cursor in, int fd)
{
	KP_AUTO(ZSTD_freeDStream_p) ZSTD_DStream *stream = ZSTD_createDStream();
	ZSTD_inBuffer input = { in.at, in.left, 0 };
	while (stream) {
		uint8_t chunk[CHUNK_SIZE];
		ZSTD_outBuffer output = { chunk, sizeof chunk, 0 };
		size_t wanted = ZSTD_decompressStream(stream, &output, &input);
		if (ZSTD_isError(wanted) || !append(fd, chunk, output.pos))
			return false;
		if (!wanted || (input.pos == input.size && !output.pos))
			return !wanted;
	}
	return false;
}

int kp_decompress(struct kp_cursor input)
{
	static const struct {
		uint8_t magic[2];
		bool (*decompress)(struct kp_cursor in, int fd);
	} formats[] = { { { 0xfd, '7' }, decompress_xz },
			{ { 0x1f, 0x8b }, decompress_gzip },
			{ { 0x28, 0xb5 }, decompress_zstd } };
	for (size_t i = 0; i < KP_COUNT(formats) && input.left >= sizeof formats->magic; i++) {
		if (memcmp(input.at, formats[i].magic, sizeof formats->magic) != 0)
			continue;
		KP_AUTO_CLOSE int fd = kp_memfd_from(NULL, 0);
		return fd >= 0 && formats[i].decompress(input, fd) ? kp_take_fd(&fd) : -1;
	}
	return -1;
}
