/* moved_text.h - find the ELF file whose code a live process has replaced with a copy.
 *
 * To run on huge pages, a program copies its code to anonymous memory or to a hugetlbfs file, and
 * maps that at the old address. The other segments of the ELF file stay mapped nearby, and show
 * where its code was. A page counts as that code only if its bytes equal the file's.
 */
#ifndef KP_SPACE_FILES_MOVED_TEXT_H
#define KP_SPACE_FILES_MOVED_TEXT_H

#include "base/file.h"
#include "capture/sys/record.h"
#include "code/elf/elf.h"

/* The private file mappings of the process that was last searched. Zeroed, it holds none. */
struct kp_text_finder {
	pid_t pid; /* set it to 0 when the mappings may have changed */
	char *text;
	KP_VEC(struct kp_mmap_event) mappings; /* by address; the paths point into `text` */
	struct kp_path program;
};

/* A file whose code may have been at some addresses. */
struct kp_text_origin {
	struct kp_mmap_event mapping;
	uint64_t code_start; /* for the program, which may have no mapping left; otherwise 0 */
};

struct kp_text_origins {
	struct kp_text_origin items[3]; /* the files below and above, and the program */
	size_t count;
};

struct kp_moved_text {
	struct kp_range addresses;
	uint64_t offset; /* of their start, in the ELF file */
	struct kp_segment segment;
};

typedef KP_VEC(struct kp_moved_text) kp_moved_texts;

void kp_text_finder_deinit(struct kp_text_finder *finder);

/* Lists the candidates for an address, other than the file `own` that is mapped there. They are
 * valid until the next call. False if the process cannot be read. */
bool kp_find_text_origins(struct kp_text_finder *finder, pid_t pid, pid_t tid, uint64_t address,
			  const struct kp_file_id *own, struct kp_text_origins *origins);

/* Appends the parts of `window` that hold the code of `elf`, which is the origin's loaded file.
 * False if the process cannot be read, or memory ran out. */
bool kp_compare_text(const struct kp_text_origin *origin, const struct kp_elf *elf, pid_t tid,
		     struct kp_range window, kp_moved_texts *equal);

#endif
