/* empty_results.c - the notes on a zoom that matches nothing, and on a key that has no values. */
#include "base/text.h"
#include "report/notes/notes.h"
#include "report/output/shorten.h"
#include "report/query/share.h"

enum {
	MAX_MODULES = 40,
	MAX_FUNCTIONS = 5,
	MAX_NAME_WIDTH = 48,
};

static bool is_function_of_module(const struct kp_view *view, const struct kp_bin *bin,
				  const void *zoom)
{
	struct kp_zoom whole = *(const struct kp_zoom *)zoom;
	whole.function = NULL;
	return kp_bin_function(view->profile, bin) && kp_zoom_has_bin(&whole, view->profile, bin);
}

static bool has_driver(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	(void)unused;
	return kp_bin_driver(view->profile, bin);
}

typedef const char *namer(const struct kp_view *view, const struct kp_bin *bin);

static void put_modules(const struct kp_view *view, const kp_shares *modules, namer *name_of,
			const char *lead, FILE *out)
{
	for (size_t i = 0; i < modules->count && i < MAX_MODULES; i++)
		fprintf(out, "%s %s", i ? "," : lead, name_of(view, modules->items[i].bin));
	if (modules->count > MAX_MODULES)
		fprintf(out, ", and %zu more", modules->count - MAX_MODULES);
	fputs(modules->count ? "." : "", out);
}

static void put_functions(const struct kp_view *view, const kp_shares *functions, FILE *out)
{
	for (size_t i = 0; i < functions->count && i < MAX_FUNCTIONS; i++) {
		fputs(i ? ", " : " The hottest functions there: ", out);
		kp_put_shortened(kp_view_function_name(view, functions->items[i].bin),
				 kp_shorten_name, MAX_NAME_WIDTH, out);
		fputs(kp_view_name_mark(view, functions->items[i].bin, MAX_NAME_WIDTH), out);
	}
}

/* Suggests functions if the zoom's module matches, and otherwise modules. */
static char *describe_empty_zoom(const struct kp_view *view, const struct kp_zoom *zoom)
{
	KP_AUTO_VEC kp_shares modules = { 0 };
	KP_AUTO_VEC kp_shares functions = { 0 };
	KP_AUTO_VEC kp_shares drivers = { 0 };
	char *text;
	size_t size;
	if (!kp_shares_by(&modules, view, kp_view_module_identity, (struct kp_selection){ 0 }) ||
	    !kp_shares_by(&drivers, view, kp_code_field.identity,
			  (struct kp_selection){ .test = has_driver }) ||
	    !kp_shares_by(&functions, view, kp_view_function_identity,
			  (struct kp_selection){ .test = is_function_of_module, .context = zoom }))
		return NULL;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;

	fprintf(out, "-z %s matches nothing that had hits.", zoom->text);
	if (functions.count) {
		put_functions(view, &functions, out);
	} else {
		put_modules(view, &modules, kp_view_module_name, " Modules with hits:", out);
		put_modules(view, &drivers, kp_view_code_name, " Drivers:", out);
	}
	return kp_close_memstream(out, &text);
}

static void note_zoom(struct kp_notes *notes, const struct kp_view *view,
		      const struct kp_zoom *zoom)
{
	KP_EACH(bin, &view->profile->bins) {
		struct kp_bin frame = *bin;
		do {
			if (kp_view_has_bin(view, bin) &&
			    kp_zoom_has_bin(zoom, view->profile, &frame))
				return;
		} while (kp_bin_has_stack(view->profile, bin) &&
			 kp_bin_to_caller(view->profile, &frame));
	}
	KP_AUTO_FREE char *text = describe_empty_zoom(view, zoom);
	if (text)
		kp_notes_add(notes, NULL, "%s", text);
	notes->failed |= !text;
}

static void note_no_callchains(struct kp_notes *notes, const struct kp_profile *profile)
{
	KP_EACH(bin, &profile->bins) {
		if (bin->key.callers != KP_NONE && kp_context_is_kernel_mode(bin->key.context))
			return;
	}
	kp_notes_add(notes, profile->run.imported ? "Record with perf record -g." : NULL,
		     "System calls are found in the callers of kernel hits, and this profile has "
		     "none.");
}

static void note_no_commands(struct kp_notes *notes, const struct kp_profile *profile)
{
	KP_EACH(process, &profile->catalog.processes) {
		if (process->command)
			return;
	}
	kp_notes_add(
		notes, NULL,
		"This profile has no command lines. They are read and saved only by a run "
		"with --by command, from processes that are still running at their first hit.");
}

void kp_notes_on_empty_results(struct kp_notes *notes, const struct kp_view *view)
{
	KP_EACH(zoom, &view->options->zooms)
		note_zoom(notes, view, zoom);
	if (view->options->by_syscall && view->busy_hits)
		note_no_callchains(notes, view->profile);
	if (view->options->by_command && view->busy_hits)
		note_no_commands(notes, view->profile);
}
