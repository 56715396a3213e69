/* module_symbols.h - list the symbols in the code of one loaded module, through BPF. */
#ifndef KP_SPACE_KERNEL_MODULE_SYMBOLS_H
#define KP_SPACE_KERNEL_MODULE_SYMBOLS_H

#include "capture/bpf/ksym.h"
#include "space/kernel/regions.h"

/* Walks from the symbol at `address` to both ends of the module's code. The caller owns the result.
 * NULL if only kallsyms can give the symbols, or gives them sooner. */
struct kp_kallsyms *kp_ask_module_symbols(struct kp_ksym *bpf, const struct kp_region *module,
					  uint64_t address);

#endif
