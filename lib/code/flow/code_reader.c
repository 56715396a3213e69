#include "code/flow/code_reader.h"

#include <unistd.h>

#include "base/macros.h"

struct kp_cursor kp_code_read(struct kp_code_reader *reader, uint64_t address)
{
	uint64_t offset;
	if (!kp_elf_offset_of(reader->elf, address, &offset))
		return kp_cursor_make(NULL, 0);

	size_t within = offset % KP_READER_PAGE_SIZE;
	struct kp_reader_page *page =
		&reader->pages[offset / KP_READER_PAGE_SIZE % KP_READER_PAGE_COUNT];
	if (page->elf != reader->elf || page->offset != offset - within) {
		page->elf = reader->elf;
		page->offset = offset - within;
		ssize_t got = pread(reader->elf->fd, page->bytes, sizeof page->bytes,
				    (off_t)page->offset);
		page->size = got > 0 ? (size_t)got : 0;
	}
	return kp_cursor_make(page->bytes + within,
			      KP_MIN(kp_sub_sat(page->size, within), (uint64_t)KP_CODE_REACH));
}

void kp_code_forget(struct kp_code_reader *reader)
{
	for (size_t i = 0; i < KP_COUNT(reader->pages); i++) {
		if (reader->pages[i].elf == reader->elf)
			reader->pages[i].elf = NULL;
	}
	reader->elf = NULL;
}
