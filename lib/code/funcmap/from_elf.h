/* from_elf.h - gather the evidence about one ELF file into its function map. This is for a worker.
 */
#ifndef KP_CODE_FUNCMAP_FROM_ELF_H
#define KP_CODE_FUNCMAP_FROM_ELF_H

#include "code/funcmap/funcmap.h"

struct kp_binary {
	struct kp_funcmap *map;
	bool stripped;      /* no full table of its functions was found */
	const char *damage; /* what is wrong with the file, or NULL */
};

/* `debug_fd` is a separate debug file that is known to be of the same build, or -1.
 * On failure *binary is left zeroed. */
int kp_binary_init(struct kp_binary *binary, int fd, int debug_fd, struct kp_error *err);
void kp_binary_deinit(struct kp_binary *binary);

/* The same, and appends to *symbols every name that was found, where the map keeps one for each
 * function. The names live as long as the map. */
int kp_binary_init_listing(struct kp_binary *binary, int fd, int debug_fd,
			   kp_candidate_list *symbols, struct kp_error *err);

#endif
