/* missing_lines.c - the notes on hits that have no source line, if lines were asked for. */
#include "report/notes/notes.h"
#include "report/query/group_by.h"

enum {
	MAX_LISTED = 3
};

static bool lacks_line(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	return kp_is_zoomed_function(view, bin, unused) &&
	       kp_bin_site(view->profile, bin)->line == KP_NO_LINE;
}

static const char *remedy(const struct kp_module *module)
{
	switch (module->kind) {
	case KP_MODULE_FILE:
		return "Build it with -g, or give its debug file to --debug-file.";
	case KP_MODULE_KERNEL:
		return "Give a vmlinux that has DWARF to --debug-file.";
	case KP_MODULE_LOADED_CODE:
		/* A BPF program or a trampoline has no file. */
		return module->build_id.size ? "Give a .ko that has DWARF to --debug-file." : NULL;
	default:
		return NULL;
	}
}

void kp_notes_on_lines(struct kp_notes *notes, const struct kp_view *view)
{
	if (!view->options->by_line && !view->options->inlined)
		return;
	KP_AUTO(kp_groups_deinit) struct kp_groups modules;
	notes->failed |= !kp_groups_init_by(&modules, view, "module",
					    (struct kp_selection){ .test = lacks_line });
	for (size_t i = 0; i < modules.rows.count && i < MAX_LISTED; i++) {
		const struct kp_group *group = &modules.rows.items[i];
		const struct kp_module *module = kp_bin_module(view->profile, group->bin);
		if (group->percent >= KP_NOTABLE_PERCENT)
			kp_notes_add(notes, remedy(module), "%s of hits have no source line in %s.",
				     kp_format_percent(group->percent).text, module->name);
	}
}
