/* missing_symbols.c - the notes on hits that have no function name: the cause and the remedy. */
#include "code/debuginfo/dpkg.h"
#include "report/notes/notes.h"
#include "report/notes/runtimes.h"
#include "report/query/share.h"

enum {
	MAX_PROBLEMS = 5,
	MAX_STRIPPED = 3,
};

#define UNNAMED "%s %s, so %s have no name. Their functions show as sub_ADDRESS."

static struct kp_share_text of_hits(const struct kp_view *view, const struct kp_share *share)
{
	return kp_share_format(view, share, "hits");
}

static bool is_unnamed(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	return kp_is_busy(view, bin, unused) && kp_bin_module(view->profile, bin) &&
	       kp_bin_site(view->profile, bin)->address != KP_ANY_ADDRESS &&
	       (!function || !kp_function_is_named(function));
}

static void note_problems(struct kp_notes *notes, const struct kp_view *view,
			  const kp_shares *unnamed)
{
	size_t listed = 0;
	size_t count = 0;
	struct kp_share rest = { 0 };
	KP_EACH(share, unnamed) {
		const struct kp_module *module = kp_bin_module(view->profile, share->bin);
		if (!module->problem || module->kind == KP_MODULE_JIT)
			continue;
		if (listed == MAX_PROBLEMS || !kp_share_is_notable(view, share)) {
			kp_share_merge(&rest, share);
			count++;
			continue;
		}
		listed++;
		kp_notes_add(notes, module->remedy, "%s have no name in %s: %s.",
			     of_hits(view, share).text, *module->path ? module->path : module->name,
			     module->problem);
	}
	if (kp_share_is_notable(view, &rest))
		kp_notes_add(notes, NULL,
			     "%s have no name in %zu %smodules that could not be read.",
			     of_hits(view, &rest).text, count, listed ? "more " : "");
}

static void note_stripped(struct kp_notes *notes, const struct kp_view *view,
			  const kp_shares *unnamed)
{
	size_t count = 0;
	KP_EACH(share, unnamed) {
		const struct kp_module *module = kp_bin_module(view->profile, share->bin);
		if (module->kind != KP_MODULE_FILE || module->problem ||
		    !kp_share_is_notable(view, share) || kp_is_interpreter(module) ||
		    count++ >= MAX_STRIPPED)
			continue;
		struct kp_share_text percent = of_hits(view, share);
		const char *state = module->stripped ? "is stripped" : "lacks some symbols";
		if (module->package)
			kp_notes_add(notes, module->remedy, UNNAMED " For names, install %s-%s.",
				     module->name, state, percent.text, module->package,
				     kp_debug_package_suffix(module->package));
		else
			kp_notes_add(notes, KP_DEBUG_FILE_ADVICE, UNNAMED, module->name, state,
				     percent.text);
	}
}

static const char *whereabouts_of_unmapped(const struct kp_view *view, const struct kp_bin *bin)
{
	if (bin->key.context == KP_CONTEXT_GUEST)
		return "in a virtual machine. For names, run kprof inside the virtual machine";
	if (kp_context_is_kernel_mode(bin->key.context))
		return "in code that the kernel generated and does not list, such as a "
		       "seccomp filter or a socket filter";
	if (!kp_task_id_cell(&view->profile->catalog.processes, bin->key.process).number)
		return "in processes outside kprof's pid namespace. For names, run kprof on the "
		       "host";
	return "in no module that kprof could see, because it missed how that code was mapped";
}

static uint64_t whereabouts_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	return (uintptr_t)whereabouts_of_unmapped(view, bin);
}

static bool is_unmapped(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	(void)unused;
	const struct kp_module *module = kp_bin_module(view->profile, bin);
	return module && module->kind == KP_MODULE_UNKNOWN;
}

static void note_unmapped(struct kp_notes *notes, const struct kp_view *view)
{
	KP_AUTO_VEC kp_shares places = { 0 };
	notes->failed |= !kp_shares_by(&places, view, whereabouts_identity,
				       (struct kp_selection){ .test = is_unmapped });
	KP_EACH(share, &places) {
		if (kp_share_is_notable(view, share))
			kp_notes_add(notes, NULL, "%s are %s.", of_hits(view, share).text,
				     whereabouts_of_unmapped(view, share->bin));
	}
}

static bool is_assumed_in(const struct kp_view *view, const struct kp_bin *bin, const void *kind)
{
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	return function && function->bounded_by == KP_BOUNDS_ASSUMED &&
	       kp_function_is_named(function) && kp_is_busy(view, bin, NULL) &&
	       kp_bin_module(view->profile, bin)->kind == *(const enum kp_module_kind *)kind;
}

static bool is_much_assumed(const struct kp_view *view, enum kp_module_kind kind)
{
	struct kp_share share =
		kp_share_of(view, (struct kp_selection){ is_assumed_in, .context = &kind });
	return kp_share_is_notable(view, &share);
}

/* kallsyms lists almost all of the core kernel, so only exact bounds and code are missing. */
static bool shows_kernel_in_detail(const struct kp_view *view)
{
	KP_EACH(module, &view->profile->catalog.modules) {
		KP_EACH(zoom, &view->options->zooms) {
			if (module->kind == KP_MODULE_KERNEL &&
			    kp_zoom_reaches(zoom, &view->profile->catalog, module))
				return true;
		}
	}
	return false;
}

static void note_kernel(struct kp_notes *notes, const struct kp_view *view,
			const kp_shares *unnamed)
{
	if (shows_kernel_in_detail(view) && is_much_assumed(view, KP_MODULE_KERNEL))
		kp_notes_add(
			notes, NULL,
			"The sizes of kernel functions are assumed: there is no /proc/kcore or "
			"vmlinux to check them by.");
	KP_EACH(share, unnamed) {
		const struct kp_module *module = kp_bin_module(view->profile, share->bin);
		if (module->kind == KP_MODULE_LOADED_CODE && !module->problem &&
		    kp_share_is_notable(view, share))
			kp_notes_add(notes, NULL,
				     UNNAMED " For names, add --debug-file FILE, where FILE is its "
					     "unstripped .ko.",
				     module->name, "lacks some symbols", of_hits(view, share).text);
	}
	if (is_much_assumed(view, KP_MODULE_LOADED_CODE))
		kp_notes_add(notes, NULL,
			     "A name that is marked (assumed) could not be checked against its "
			     "module's code. If the module was stripped, the hits may be in an "
			     "unnamed function that follows it.");
}

void kp_notes_on_names(struct kp_notes *notes, const struct kp_view *view)
{
	if (!view->options->no_functions) {
		KP_AUTO_VEC kp_shares unnamed = { 0 };
		notes->failed |= !kp_shares_by(&unnamed, view, kp_view_module_index,
					       (struct kp_selection){ .test = is_unnamed });
		note_problems(notes, view, &unnamed);
		note_stripped(notes, view, &unnamed);
		note_kernel(notes, view, &unnamed);
	}
	kp_notes_on_runtimes(notes, view);
	note_unmapped(notes, view);
}
