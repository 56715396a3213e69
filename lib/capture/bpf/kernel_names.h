/* kernel_names.h - the symbol at an address of the core kernel, from BPF or from kallsyms.
 *
 * BPF (ksym.h) is used if possible, since reading kallsyms costs more than the rest of a run. Both
 * give the same answers, so an address has one name here: the first that kallsyms lists. The other
 * names are in kp_kernel_names_table(). Results live as long as the struct.
 */
#ifndef KP_CAPTURE_BPF_KERNEL_NAMES_H
#define KP_CAPTURE_BPF_KERNEL_NAMES_H

#include "capture/bpf/ksym.h"
#include "code/symbols/kallsyms.h"

struct kp_kernel_names;

/* The names of the running kernel. With `whole_table`, kallsyms is read at once. If the addresses
 * are hidden, the error has a hint. */
struct kp_kernel_names *kp_kernel_names_open(bool whole_table, struct kp_error *err);

/* Takes ownership of a table. NULL if the table is NULL, or if memory ran out. */
struct kp_kernel_names *kp_kernel_names_from(struct kp_kallsyms *table);
void kp_kernel_names_close(struct kp_kernel_names *names); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_kernel_names, kp_kernel_names_close)

/* From _stext to _etext. */
struct kp_range kp_kernel_names_text(const struct kp_kernel_names *names);

/* The extent is empty if the address is outside the text, if `names` is NULL, or if memory ran out.
 */
const struct kp_kernel_extent *kp_kernel_names_at(struct kp_kernel_names *names, uint64_t address);

/* The name to show for a function: its first name, unless that is for 32-bit programs, for the
 * early boot code or for an array of thunks, and the usual name is at the same address. */
const char *kp_kernel_names_usual(struct kp_kernel_names *names,
				  const struct kp_kernel_extent *function);

/* The address of a symbol of the core kernel, or 0. Use it sparingly: it may take milliseconds. */
uint64_t kp_kernel_names_address(struct kp_kernel_names *names, const char *name);

/* kp_kallsyms_move_core(). Call it before kp_kernel_names_at(). */
void kp_kernel_names_move(struct kp_kernel_names *names, uint64_t from, uint64_t to);

/* All of kallsyms, which is read at the first call. NULL if that fails, or if `names` is NULL. */
const struct kp_kallsyms *kp_kernel_names_table(struct kp_kernel_names *names);

/* NULL if kallsyms was read at the start instead. */
struct kp_ksym *kp_kernel_names_bpf(const struct kp_kernel_names *names);

#endif
