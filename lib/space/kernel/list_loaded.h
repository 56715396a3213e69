/* list_loaded.h - ask the kernel what code it has now outside its core.
 *
 * Each function appends regions, whose names it puts in `names`. What the kernel will not tell this
 * user is left out. Each returns false if memory ran out.
 */
#ifndef KP_SPACE_KERNEL_LIST_LOADED_H
#define KP_SPACE_KERNEL_LIST_LOADED_H

#include "code/symbols/kallsyms.h"
#include "space/kernel/regions.h"

/* A module that is still starting has a second region, for its init code. */
bool kp_list_modules(struct kp_strings *names, kp_region_list *list);

/* The functions of BPF programs, with their true lengths and when their loading began; this takes
 * CAP_SYS_ADMIN, and no seccomp filter. Their names are cut short unless `symbols` has them. */
bool kp_list_programs(const struct kp_kallsyms *symbols, struct kp_strings *names,
		      kp_region_list *list);

/* The programs and trampolines in kallsyms, which has no lengths. */
bool kp_list_generated(const struct kp_kallsyms *symbols, struct kp_strings *names,
		       kp_region_list *list);

/* What a piece of generated code is, by its name. */
enum kp_region_kind kp_generated_kind(const char *name);

#endif
