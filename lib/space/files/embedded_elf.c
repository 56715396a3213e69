#include "space/files/embedded_elf.h"

#include <inttypes.h>
#include <tar.h>

#include "base/macros.h"

#define ZIP_MAGIC "PK\3\4"

enum {
	BLOCK_SIZE = 4096,

	/* How far before its code a header is searched for: at any offset, and at whole blocks. */
	MAX_UNALIGNED_DISTANCE = 4 << 20,
	MAX_DISTANCE = 128 << 20,
	MAX_HEADERS = 64,

	ZIP_LENGTHS_OFFSET = 26, /* of the name and of the extra field, in a local file header */
	ZIP_HEADER_SIZE = 30,
	MAX_ZIP_HEADER_SIZE = ZIP_HEADER_SIZE + 2 * UINT16_MAX,

	TAR_NAME_SIZE = 100,
	TAR_MAGIC_OFFSET = 257,
	TAR_HEADER_SIZE = 512,
};

/* The size of the ELF file at `start`, if it has code at `offset`; otherwise 0. */
static uint64_t size_if_code_at(int fd, uint64_t start, uint64_t offset)
{
	KP_AUTO(kp_elf_unload) struct kp_elf elf = { .fd = fd };
	uint64_t size = kp_elf_load_embedded(&elf, start);
	KP_EACH(segment, &elf.segments) {
		if (kp_segment_is_code(segment) && offset - start - segment->offset < segment->size)
			return size;
	}
	return 0;
}

/* Tries each header that starts in the first `size` bytes of a block, and counts the headers. */
static struct kp_range search_block(int fd, uint64_t block, size_t size, uint64_t offset,
				    unsigned int *headers)
{
	char bytes[BLOCK_SIZE + SELFMAG - 1];
	ssize_t got = pread(fd, bytes, size + SELFMAG - 1, (off_t)block);
	const char *end = bytes + (got > 0 ? got : 0);
	for (const char *at = bytes;
	     *headers < MAX_HEADERS && (at = memmem(at, (size_t)(end - at), ELFMAG, SELFMAG));
	     at++) {
		uint64_t start = block + (uint64_t)(at - bytes);
		uint64_t found = start <= offset ? size_if_code_at(fd, start, offset) : 0;
		if (found)
			return (struct kp_range){ start, start + found };
		++*headers;
	}
	return (struct kp_range){ 0 };
}

struct kp_range kp_find_embedded_elf(struct kp_embedded_search search, uint64_t offset)
{
	uint64_t lowest = KP_MAX(search.lowest, kp_sub_sat(offset, MAX_DISTANCE));
	uint64_t end = offset - offset % BLOCK_SIZE + BLOCK_SIZE;
	uint64_t reached = end;
	unsigned int headers = 0;
	while (reached > lowest && headers < MAX_HEADERS) {
		if (kp_range_has(*search.no_elf, reached - 1)) {
			reached = search.no_elf->start;
			end = KP_MAX(end, search.no_elf->end);
			continue;
		}
		reached -= BLOCK_SIZE;
		size_t size = offset - reached < MAX_UNALIGNED_DISTANCE ? BLOCK_SIZE : 1;
		struct kp_range found = search_block(search.fd, reached, size, offset, &headers);
		if (found.end)
			return found;
	}
	if (!headers)
		*search.no_elf = (struct kp_range){ reached, end };
	return (struct kp_range){ 0 };
}

/* `before` is what precedes the member. A zip member follows its header, name and extra field. */
static struct kp_cursor zip_name(struct kp_cursor before)
{
	for (size_t size = ZIP_HEADER_SIZE; size <= before.left; size++) {
		struct kp_cursor header = kp_cursor_make(before.at + before.left - size, size);
		if (memcmp(header.at, ZIP_MAGIC, strlen(ZIP_MAGIC)) != 0)
			continue;
		kp_cursor_take(&header, ZIP_LENGTHS_OFFSET);
		uint64_t name_size = kp_cursor_number(&header, sizeof(uint16_t), false);
		uint64_t extra_size = kp_cursor_number(&header, sizeof(uint16_t), false);
		if (name_size + extra_size == header.left)
			return kp_cursor_make(header.at, name_size);
	}
	return (struct kp_cursor){ 0 };
}

static struct kp_cursor tar_name(struct kp_cursor before)
{
	if (before.left < TAR_HEADER_SIZE)
		return (struct kp_cursor){ 0 };
	const uint8_t *header = before.at + before.left - TAR_HEADER_SIZE;
	bool is_tar = memcmp(header + TAR_MAGIC_OFFSET, TMAGIC, strlen(TMAGIC)) == 0;
	return kp_cursor_make(header, is_tar ? strnlen((const char *)header, TAR_NAME_SIZE) : 0);
}

struct kp_path kp_embedded_path(int fd, const char *outer_path, uint64_t start)
{
	size_t size = KP_MIN(start, (uint64_t)MAX_ZIP_HEADER_SIZE);
	KP_AUTO_FREE uint8_t *bytes = malloc(size + 1);
	bool was_read = bytes && pread(fd, bytes, size, (off_t)(start - size)) == (ssize_t)size;
	struct kp_cursor before = kp_cursor_make(bytes, was_read ? size : 0);
	struct kp_cursor name = zip_name(before);
	if (!name.left)
		name = tar_name(before);

	struct kp_path path;
	if (name.left && name.at[name.left - 1] != '/' && !memchr(name.at, '\0', name.left))
		snprintf(path.text, sizeof path.text, "%s!/%.*s", outer_path, (int)name.left,
			 (const char *)name.at);
	else
		snprintf(path.text, sizeof path.text, "%s@%#" PRIx64, outer_path, start);
	return path;
}
