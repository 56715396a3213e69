/* irq_enable_sites.h - where an interrupt lands that has had to wait for a function to turn them
 * back on. */
#ifndef KP_CODE_FUNCMAP_IRQ_ENABLE_SITES_H
#define KP_CODE_FUNCMAP_IRQ_ENABLE_SITES_H

#include "code/funcmap/clues.h"
#include "code/isa/disassembler.h"

/* Gives a KP_CLUE_IRQ_ENABLE for each such address of a kernel's function. `index` goes in each. */
void kp_find_irq_enable_sites(struct kp_disassembler *disassembler,
			      const struct kp_function *function, uint32_t index,
			      kp_clue_handler *handle, void *context);

#endif
