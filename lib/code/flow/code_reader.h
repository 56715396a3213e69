/* code_reader.h - read the code of ELF files by link-time address, through a small page cache.
 *
 * It uses pread(), so a file that shrinks gives no bytes and not SIGBUS.
 */
#ifndef KP_CODE_FLOW_CODE_READER_H
#define KP_CODE_FLOW_CODE_READER_H

#include "code/elf/elf.h"
#include "code/flow/operation.h"

enum {
	KP_READER_PAGE_SIZE = 4096,
	KP_READER_PAGE_COUNT = 32,
	KP_CODE_REACH = 32, /* the bytes that can be read at once */
};

/* Starts zeroed. Set `elf` and `decode` before each use. */
struct kp_code_reader {
	const struct kp_elf *elf;
	kp_operation_decoder *decode;
	struct kp_reader_page {
		const struct kp_elf *elf;
		uint64_t offset;
		size_t size;
		uint8_t bytes[KP_READER_PAGE_SIZE + KP_CODE_REACH];
	} pages[KP_READER_PAGE_COUNT];
};

/* Returns up to KP_CODE_REACH bytes, valid until the next call. Empty outside executable segments.
 */
struct kp_cursor kp_code_read(struct kp_code_reader *reader, uint64_t address);

/* Drops what has been read of reader->elf. Call this if the file will not outlive the reader. */
void kp_code_forget(struct kp_code_reader *reader);

static inline struct kp_operation kp_code_decode(struct kp_code_reader *reader, uint64_t address)
{
	return reader->decode(kp_code_read(reader, address), address);
}

#endif
