/* irq_enable_sites.h - find where a kernel function enables interrupts.
 *
 * A sampling interrupt that became pending while interrupts were disabled is delivered there.
 */
#ifndef KP_CODE_FUNCMAP_IRQ_ENABLE_SITES_H
#define KP_CODE_FUNCMAP_IRQ_ENABLE_SITES_H

#include "code/funcmap/clues.h"
#include "code/isa/disassembler.h"

/* Emits a KP_CLUE_IRQ_ENABLE for each such address, with the address in `number`. */
void kp_find_irq_enable_sites(struct kp_disassembler *disassembler,
			      const struct kp_function *function, uint32_t index,
			      kp_clue_handler *handle, void *context);

#endif
