/* classify.h - decide from its contents what kind of code a mapping holds.
 *
 * The code at an address is one of these:
 *   - the code of the mapped ELF file;
 *   - the code of an ELF file inside the mapped file (embedded_elf.h);
 *   - a copy of an ELF file's code, in the place of the original (moved_text.h);
 *   - generated code, in anonymous memory or in any other file.
 * A part of a file is examined at its first hit, and the result is kept with the mapped file.
 */
#ifndef KP_SPACE_FILES_CLASSIFY_H
#define KP_SPACE_FILES_CLASSIFY_H

#include "space/files/mapped_files.h"

/* Sets *code to the mapping that `address` would be in, had its code been mapped straight from an
 * ELF file. code->file is borrowed, and NULL for generated code. False if memory ran out. */
bool kp_classify(const struct kp_mapping *mapping, pid_t pid, pid_t tid, uint64_t address,
		 struct kp_mapping *code);

/* Call this for each old mapping that a new mapping overlaps. False if memory ran out. */
bool kp_mapping_replaces(struct kp_mapping *mapping, const struct kp_mapping *old);

#endif
