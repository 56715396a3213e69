/* embedded_elf.h - find an ELF file that is stored, uncompressed, inside another file.
 *
 * A loader can map a library straight from a zip archive, or from any other file. The search needs
 * no index: it looks backwards from the code for ELF headers whose code segment reaches that far.
 */
#ifndef KP_SPACE_FILES_EMBEDDED_ELF_H
#define KP_SPACE_FILES_EMBEDDED_ELF_H

#include "base/file.h"
#include "code/elf/elf.h"

struct kp_embedded_search {
	int fd;
	uint64_t lowest;         /* the least offset at which a file may start */
	struct kp_range *no_elf; /* offsets that have no ELF header; the search updates the range */
};

/* Finds the part of the file that is an ELF file with code at `offset`. Empty if there is none. */
struct kp_range kp_find_embedded_elf(struct kp_embedded_search search, uint64_t offset);

/* "app.apk!/lib/libz.so" for a member of a zip or tar archive, and otherwise "app.bin@0x4000". */
struct kp_path kp_embedded_path(int fd, const char *outer_path, uint64_t start);

#endif
