/* missing_lines.c - the notes on source lines and inlined calls that were asked for and could not
 * be had: the cause and the remedy, for each module with a notable share of such hits. */
#include "report/notes/notes.h"
#include "report/query/share.h"

enum {
	MAX_LISTED = 5
};

static bool lacks_line(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	const struct kp_module *module = kp_bin_module(view->profile, bin);
	const struct kp_site *site = kp_bin_site(view->profile, bin);
	/* Other notes explain the hits in no module, and those that lost their address. */
	return kp_is_zoomed_function(view, bin, unused) && site->line == KP_NO_LINE && module &&
	       module->kind != KP_MODULE_UNKNOWN && site->address != KP_ANY_ADDRESS;
}

static const char *how_to_get_dwarf(const struct kp_module *module)
{
	switch (module->kind) {
	case KP_MODULE_FILE:
		return "Build it with -g, install its debug package, or give its debug file to "
		       "--debug-file.";
	case KP_MODULE_KERNEL:
		return "Give a vmlinux that has DWARF to --debug-file.";
	case KP_MODULE_LOADED_CODE:
		return "Give a .ko that has DWARF to --debug-file.";
	default:
		return NULL;
	}
}

static struct kp_explanation explain(const struct kp_module *module)
{
	if (module->no_lines.cause)
		return module->no_lines;
	/* A BPF program or a trampoline has no file, and so no build id. */
	if (module->kind == KP_MODULE_JIT ||
	    (module->kind == KP_MODULE_LOADED_CODE && !module->build_id.size &&
	     module->debug_info != KP_DEBUG_INFO_PRESENT))
		return (struct kp_explanation){ "it is generated code", NULL };
	if (module->debug_info == KP_DEBUG_INFO_PRESENT)
		return (struct kp_explanation){
			"its debug information does not cover that code",
			"Build all of it with -g, including assembly and static libraries."
		};
	if (module->debug_info == KP_DEBUG_INFO_ABSENT)
		return (struct kp_explanation){ kp_module_is_kernel_code(module)
							? "no file with its DWARF was found"
							: "it has no debug information",
						how_to_get_dwarf(module) };
	if (module->problem)
		return (struct kp_explanation){ module->problem, module->remedy };
	return (struct kp_explanation){ "the saved profile holds none", how_to_get_dwarf(module) };
}

static void note_lines(struct kp_notes *notes, const struct kp_view *view)
{
	KP_AUTO_VEC kp_shares modules = { 0 };
	notes->failed |= !kp_shares_by(&modules, view, kp_view_module_index,
				       (struct kp_selection){ .test = lacks_line });
	size_t listed = 0;
	KP_EACH(share, &modules) {
		const struct kp_module *module = kp_bin_module(view->profile, share->bin);
		/* Annotation is of use without lines, so only debug information that failed is
		 * news. */
		bool asked =
			view->options->by_line || view->options->inlined || module->no_lines.cause;
		if (!asked || !kp_share_is_notable(view, share) || listed++ >= MAX_LISTED)
			continue;
		struct kp_explanation why = explain(module);
		kp_notes_add(notes, why.remedy, "%s have no source line%s in %s: %s.",
			     kp_share_format(view, share, "hits").text,
			     view->options->inlined ? " or inlined calls" : "", module->name,
			     why.cause);
	}
}

/* A site whose inlined calls are unknown. */
struct unknown_inlining {
	uint32_t module; /* KP_NONE if there is no such site */
	struct kp_explanation why;
};

/* Finds the innermost such site that the report would have expanded. */
static struct unknown_inlining find_unknown(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_profile *profile = view->profile;
	struct kp_bin frame = *bin;
	do {
		const struct kp_site *site = kp_bin_site(profile, &frame);
		const struct kp_line *line = kp_lines_at(&profile->lines, site->line);
		if (line && line->no_inlining.cause && site->module != KP_NONE)
			return (struct unknown_inlining){ site->module, line->no_inlining };
	} while (view->options->inlined && kp_bin_to_caller(profile, &frame));
	return (struct unknown_inlining){ .module = KP_NONE };
}

static uint64_t unknown_module(const struct kp_view *view, const struct kp_bin *bin)
{
	return find_unknown(view, bin).module;
}

static uint64_t unknown_cause(const struct kp_view *view, const struct kp_bin *bin)
{
	return (uintptr_t)find_unknown(view, bin).why.cause;
}

/* `module` is the index of the one module to select, or NULL. */
static bool lacks_inlining(const struct kp_view *view, const struct kp_bin *bin, const void *module)
{
	uint32_t found = find_unknown(view, bin).module;
	return found != KP_NONE && (!module || found == *(const uint32_t *)module) &&
	       kp_is_zoomed_function(view, bin, NULL);
}

static void note_inlining_of(struct kp_notes *notes, const struct kp_view *view,
			     const struct kp_share *share)
{
	uint32_t module = find_unknown(view, share->bin).module;
	KP_AUTO_VEC kp_shares causes = { 0 };
	notes->failed |= !kp_shares_by(&causes, view, unknown_cause,
				       (struct kp_selection){ lacks_inlining, .context = &module });
	if (!causes.count)
		return;
	char others[64] = "";
	if (causes.count > 1)
		snprintf(others, sizeof others, " %zu more of its units %s theirs too.",
			 causes.count - 1, causes.count > 2 ? "lack" : "lacks");
	struct kp_explanation why = find_unknown(view, causes.items->bin).why;
	kp_notes_add(notes, why.remedy, "Inlined calls in %s are unknown for %s: %s.%s",
		     view->profile->catalog.modules.items[module].name,
		     kp_share_format(view, share, "hits").text, why.cause, others);
}

static void note_inlining(struct kp_notes *notes, const struct kp_view *view)
{
	KP_AUTO_VEC kp_shares modules = { 0 };
	notes->failed |= !kp_shares_by(&modules, view, unknown_module,
				       (struct kp_selection){ .test = lacks_inlining });
	for (size_t i = 0; i < modules.count && i < MAX_LISTED; i++) {
		if (kp_share_is_notable(view, &modules.items[i]))
			note_inlining_of(notes, view, &modules.items[i]);
	}
}

void kp_notes_on_lines(struct kp_notes *notes, const struct kp_view *view)
{
	bool shows_inlining = view->options->inlined || view->options->annotate;
	if (shows_inlining || view->options->by_line)
		note_lines(notes, view);
	if (shows_inlining)
		note_inlining(notes, view);
}
