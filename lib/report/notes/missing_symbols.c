/* missing_symbols.c - the notes on hits that have no function name: the cause and the remedy. */
#include "base/macros.h"
#include "report/notes/notes.h"

enum {
	MAX_PROBLEMS = 5,
	MAX_STRIPPED = 3,
};

struct share {
	const struct kp_module *module;
	double unnamed, assumed; /* percent */
};

typedef KP_VEC(struct share) shares;

static int by_unnamed(const void *first, const void *second)
{
	const struct share *a = first;
	const struct share *b = second;
	return KP_COMPARE(b->unnamed, a->unnamed) ?: KP_COMPARE(a->module, b->module);
}

/* With several events, a module's share is its mean share. */
static bool sum_shares(const struct kp_view *view, shares *list)
{
	const struct kp_profile *profile = view->profile;
	KP_EACH(module, &profile->catalog.modules) {
		if (!kp_vec_push(list, (struct share){ .module = module }))
			return false;
	}
	KP_EACH(bin, &profile->bins) {
		kp_bins_prefetch(profile, &profile->bins, bin);
		const struct kp_site *site = kp_bin_site(profile, bin);
		if (site->module >= list->count || site->address == KP_ANY_ADDRESS ||
		    bin->key.context == KP_CONTEXT_IDLE)
			continue;
		const struct kp_function *function = kp_bin_function(profile, bin);
		double percent =
			kp_percent(bin->value.weight, view->totals[bin->key.event].weight) /
			(double)profile->event_count;
		if (!function || !kp_function_is_named(function))
			list->items[site->module].unnamed += percent;
		else if (function->bounded_by == KP_BOUNDS_ASSUMED)
			list->items[site->module].assumed += percent;
	}
	kp_vec_sort(list, by_unnamed);
	return true;
}

static void note_problems(struct kp_notes *notes, const shares *list)
{
	size_t count = 0;
	double rest = 0;
	KP_EACH(share, list) {
		const struct kp_module *module = share->module;
		if (!module->problem)
			continue;
		if (++count > MAX_PROBLEMS)
			rest += share->unnamed;
		else
			kp_notes_add(notes, module->remedy, "%s of hits have no name in %s: %s.",
				     kp_format_percent(share->unnamed).text,
				     *module->path ? module->path : module->name, module->problem);
	}
	if (count > MAX_PROBLEMS)
		kp_notes_add(notes, NULL,
			     "%s of hits have no name in %zu more modules that could not be read.",
			     kp_format_percent(rest).text, count - MAX_PROBLEMS);
}

static void note_stripped(struct kp_notes *notes, const shares *list)
{
	size_t count = 0;
	KP_EACH(share, list) {
		const struct kp_module *module = share->module;
		if (module->kind != KP_MODULE_FILE || module->problem ||
		    share->unnamed < KP_NOTABLE_PERCENT || count++ >= MAX_STRIPPED)
			continue;
		struct kp_number_text percent = kp_format_percent(share->unnamed);
		const char *state = module->stripped ? "is stripped" : "lacks some symbols";
		if (module->package)
			kp_notes_add(notes, NULL,
				     "%s %s, so %s of hits have no name. For names, install "
				     "%s-dbgsym or %s-dbg, or set DEBUGINFOD_URLS.",
				     module->name, state, percent.text, module->package,
				     module->package);
		else
			kp_notes_add(notes, NULL,
				     "%s %s, so %s of hits have no name. For names, give "
				     "--debug-file or --debug-dir, or set DEBUGINFOD_URLS.",
				     module->name, state, percent.text);
	}
}

static struct share sum_of_kind(const shares *list, enum kp_module_kind kind)
{
	struct share sum = { 0 };
	KP_EACH(share, list) {
		if (share->module->kind == kind) {
			sum.unnamed += share->unnamed;
			sum.assumed += share->assumed;
		}
	}
	return sum;
}

void kp_note_assumed_kernel(struct kp_notes *notes)
{
	kp_notes_add(notes, NULL,
		     "[kernel] names are assumed: there is no /proc/kcore or vmlinux to check them "
		     "by.");
}

static void note_kinds(struct kp_notes *notes, const shares *list)
{
	double generated = sum_of_kind(list, KP_MODULE_JIT).unnamed;
	if (generated >= KP_NOTABLE_PERCENT)
		kp_notes_add(notes,
			     "Runtimes name it in a perf map:\n"
			     "  node --perf-basic-prof\n"
			     "  java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit\n"
			     "  jcmd PID Compiler.perfmap",
			     "%s of hits are in generated code, [jit], that has no names.",
			     kp_format_percent(generated).text);

	double unmapped = sum_of_kind(list, KP_MODULE_UNKNOWN).unnamed;
	if (unmapped >= KP_NOTABLE_PERCENT)
		kp_notes_add(notes, NULL,
			     "%s of hits are in no module that kprof could see: in a guest, in "
			     "another pid namespace, or in code whose mapping was missed.",
			     kp_format_percent(unmapped).text);

	if (sum_of_kind(list, KP_MODULE_KERNEL).assumed >= KP_NOTABLE_PERCENT)
		kp_note_assumed_kernel(notes);
	double hidden = sum_of_kind(list, KP_MODULE_LOADED_CODE).unnamed;
	if (hidden >= KP_NOTABLE_PERCENT)
		kp_notes_add(notes, NULL,
			     "%s of hits are in code of loadable modules that has no symbol. For "
			     "names, give the unstripped .ko to --debug-file.",
			     kp_format_percent(hidden).text);
	if (sum_of_kind(list, KP_MODULE_LOADED_CODE).assumed >= KP_NOTABLE_PERCENT)
		kp_notes_add(
			notes, NULL,
			"Names in loadable modules are assumed, and marked so: if the module was "
			"stripped, the hits may be in an unnamed function that follows.");
}

void kp_notes_on_names(struct kp_notes *notes, const struct kp_view *view)
{
	KP_AUTO_VEC shares list = { 0 };
	if (!sum_shares(view, &list)) {
		notes->failed = true;
		return;
	}
	note_problems(notes, &list);
	note_stripped(notes, &list);
	note_kinds(notes, &list);
}
