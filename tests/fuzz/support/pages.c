/* pages.c - poison the rest of a mapped file's last page, so that AddressSanitizer catches a read
 * past the end of the file, which would otherwise succeed. */
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "fuzz.h"

static size_t rest_of_page(size_t size)
{
	return -size % (size_t)getpagesize();
}

MOCK(mmap64, void *)(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	char *bytes = __real_mmap64(address, size, protection, flags, fd, offset);
	if (bytes != MAP_FAILED && fd >= 0)
		ASAN_POISON_MEMORY_REGION(bytes + size, rest_of_page(size));
	return bytes;
}

MOCK(munmap, int)(void *bytes, size_t size)
{
	ASAN_UNPOISON_MEMORY_REGION(bytes, size + rest_of_page(size));
	return __real_munmap(bytes, size);
}
