#include "base/process/relocations.h"

#include <link.h>
#include <stddef.h>
#include <sys/mman.h>

enum {
	MIN_SIZE = 256 << 10
};

/* The tables are in the first segment. One with code is left alone: it may have breakpoints. */
static int drop_first_segment(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)size, (void)context;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		void *start = (void *)(object->dlpi_addr + segment->p_vaddr);
		if (segment->p_type == PT_LOAD && segment->p_offset == 0 &&
		    segment->p_flags == PF_R && segment->p_filesz >= MIN_SIZE)
			madvise(start, segment->p_filesz, MADV_DONTNEED);
	}
	return 0;
}

void kp_drop_relocations(void)
{
	dl_iterate_phdr(drop_first_segment, NULL);
}
