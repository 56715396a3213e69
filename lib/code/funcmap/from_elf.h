/* from_elf.h - build the function map of one ELF file. Call this only in the worker.
 *
 * It collects candidates from each source in code/symbols/, and passes them to funcmap.h.
 */
#ifndef KP_CODE_FUNCMAP_FROM_ELF_H
#define KP_CODE_FUNCMAP_FROM_ELF_H

#include "code/funcmap/funcmap.h"

struct kp_binary {
	struct kp_funcmap *map;
	bool stripped;      /* no full table of functions was found */
	const char *damage; /* what is wrong with the file, or NULL */
};

/* `debug` is a debug file of the same build, or NULL. The map keeps one name for each function; if
 * `symbols` is not NULL, every alias is appended to it. The names live as long as the map. On
 * failure *binary is zeroed. */
int kp_binary_init(struct kp_binary *binary, struct kp_elf *elf, const struct kp_elf *debug,
		   kp_candidate_list *symbols, struct kp_error *err);
void kp_binary_deinit(struct kp_binary *binary);

#endif
