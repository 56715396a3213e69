/* runtime_notes.c - the notes on interpreters, and on generated code that has no names. */
#include "base/containers/hash.h"
#include "report/notes/notes.h"
#include "report/notes/runtimes.h"
#include "report/query/share.h"

enum {
	MAX_RUNTIMES = 2,
	MIN_INTERPRETER_PERCENT = 10,
};

static bool is_in_module(const struct kp_view *view, const struct kp_bin *bin, const void *module)
{
	return kp_bin_module(view->profile, bin) == module;
}

static uint64_t process_of(const struct kp_view *view, const struct kp_bin *bin)
{
	(void)view;
	return bin->key.process;
}

/* Returns a bin of the process that has the most of the selected hits. */
static const struct kp_bin *busiest(struct kp_notes *notes, const struct kp_view *view,
				    struct kp_selection selection, const struct kp_bin *fallback)
{
	KP_AUTO_VEC kp_shares processes = { 0 };
	notes->failed |= !kp_shares_by(&processes, view, process_of, selection);
	return processes.count ? processes.items->bin : fallback;
}

static void note_interpreters(struct kp_notes *notes, const struct kp_view *view)
{
	KP_EACH(module, &view->profile->catalog.modules) {
		if (!kp_is_interpreter(module))
			continue;
		const struct kp_selection selection = { is_in_module, .context = module };
		struct kp_share share = kp_share_of(view, selection);
		if (kp_share_percent(view, &share) < MIN_INTERPRETER_PERCENT)
			continue;
		const struct kp_runtime *runtime = kp_runtime_of_module(module);
		uint32_t process = busiest(notes, view, selection, share.bin)->key.process;
		kp_notes_add(notes, kp_runtime_advice(runtime, view, process),
			     "%s are in the %s interpreter, %s. The interpreter's functions do not "
			     "show which %s code ran.",
			     kp_share_format(view, &share, "hits").text, runtime->language,
			     module->name, runtime->language);
	}
}

bool kp_is_unnamed_jit(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	const struct kp_module *module = kp_bin_module(view->profile, bin);
	return module && module->kind == KP_MODULE_JIT && !kp_has_function(view, bin, unused);
}

static const char *advice_for_generated(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_module *module = kp_bin_module(view->profile, bin);
	const struct kp_runtime *runtime = kp_runtime_of_process(view, bin->key.process);
	if (module->remedy) {
		const char *more =
			runtime ? kp_runtime_advice_after_map(runtime, view, bin->key.process)
				: NULL;
		return more ? kp_internf(view->profile->catalog.strings, "%s\n%s", module->remedy,
					 more)
			    : module->remedy;
	}
	if (runtime && !runtime->interprets)
		return kp_runtime_advice(runtime, view, bin->key.process);
	return "For names, have its runtime write a perf map or a jitdump file.";
}

/* The text of a problem has a pid in it, so the remedy stands for the problem. */
static uint64_t cause_of(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_module *module = kp_bin_module(view->profile, bin);
	return kp_hash_mix(kp_hash_mix(kp_comm_field.identity(view, bin), !module->problem),
			   (uintptr_t)module->remedy);
}

static bool has_cause(const struct kp_view *view, const struct kp_bin *bin, const void *cause)
{
	return kp_is_unnamed_jit(view, bin, NULL) &&
	       cause_of(view, bin) == *(const uint64_t *)cause;
}

static void note_generated(struct kp_notes *notes, const struct kp_view *view)
{
	KP_AUTO_VEC kp_shares causes = { 0 };
	notes->failed |= !kp_shares_by(&causes, view, cause_of,
				       (struct kp_selection){ .test = kp_is_unnamed_jit });
	for (size_t i = 0; i < causes.count && i < MAX_RUNTIMES; i++) {
		const struct kp_share *share = &causes.items[i];
		if (!kp_share_is_notable(view, share))
			continue;
		uint64_t cause = cause_of(view, share->bin);
		const struct kp_bin *bin =
			busiest(notes, view, (struct kp_selection){ has_cause, .context = &cause },
				share->bin);
		const char *problem = kp_bin_module(view->profile, bin)->problem;
		kp_notes_add(notes, advice_for_generated(view, bin),
			     "%s are in generated code, [jit], that has no names. It belongs to "
			     "%s.%s%s%s",
			     kp_share_format(view, share, "hits").text,
			     kp_view_main_comm(view, bin),
			     problem ? " Names are missing because " : "", problem ?: "",
			     problem ? "." : "");
	}
}

void kp_notes_on_runtimes(struct kp_notes *notes, const struct kp_view *view)
{
	note_interpreters(notes, view);
	if (!view->options->no_functions)
		note_generated(notes, view);
}
