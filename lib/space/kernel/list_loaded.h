/* list_loaded.h - list the code that is now loaded outside the core kernel.
 *
 * Each function appends regions, interns their names in `names`, and returns false if memory ran
 * out. Whatever the kernel hides from this user is omitted.
 */
#ifndef KP_SPACE_KERNEL_LIST_LOADED_H
#define KP_SPACE_KERNEL_LIST_LOADED_H

#include "capture/bpf/ksym.h"
#include "code/symbols/kallsyms.h"
#include "space/kernel/regions.h"

/* A module that is still initialising has a second region, for its init code. */
bool kp_list_modules(struct kp_strings *names, kp_region_list *list);

/* Lists the functions of BPF programs, with exact lengths and load times. Needs CAP_SYS_ADMIN, and
 * no seccomp filter. A name is truncated unless `bpf` or else `symbols` has it. */
bool kp_list_programs(struct kp_ksym *bpf, const struct kp_kallsyms *symbols,
		      struct kp_strings *names, kp_region_list *list);

/* Lists the BPF programs and trampolines in kallsyms, which gives no lengths. */
bool kp_list_generated(const struct kp_kallsyms *symbols, struct kp_strings *names,
		       kp_region_list *list);

/* Tells a BPF program from a trampoline by its symbol name. */
enum kp_region_kind kp_generated_kind(const char *name);

#endif
