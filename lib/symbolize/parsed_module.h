/* parsed_module.h - what the worker has parsed of a module's files, which a later lookup may reuse.
 */
#ifndef KP_SYMBOLIZE_PARSED_MODULE_H
#define KP_SYMBOLIZE_PARSED_MODULE_H

#include "code/debuginfo/linetable.h"
#include "code/funcmap/from_elf.h"

/* It starts zeroed, and each part is filled when it is first needed. */
struct kp_parsed_module {
	struct kp_binary binary;
	struct kp_candidates vmlinux; /* its symbols */
	struct kp_kmod_layout layout;
	struct kp_line_table *lines;
	struct kp_error no_lines; /* why `lines` does without DWARF, or empty */
};

static inline void kp_parsed_module_close_lines(struct kp_parsed_module *parsed)
{
	kp_line_table_close(KP_TAKE(parsed->lines));
	kp_kmod_layout_deinit(&parsed->layout);
	parsed->layout = (struct kp_kmod_layout){ 0 };
}

static inline void kp_parsed_module_deinit(struct kp_parsed_module *parsed)
{
	kp_parsed_module_close_lines(parsed);
	kp_binary_deinit(&parsed->binary);
	kp_candidates_deinit(&parsed->vmlinux);
}

#endif
