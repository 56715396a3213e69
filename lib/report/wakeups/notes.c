/* notes.c - the notes of kprof wakeups: lost waits, unwatched threads and unnamed frames. */
#include "report/wakeups/rows.h"

enum {
	MAX_MODULES_NOTED = 3
};

static void note_losses(struct kp_notes *notes, const struct kp_waits *waits)
{
	struct kp_number_text lost = kp_counted(waits->lost, "wait");
	const char *verb = waits->lost == 1 ? "was" : "were";
	if (waits->gaps)
		kp_notes_alert(
			notes,
			"Choose threads with --tid, or give kprof a higher priority with nice.",
			"%s %s lost, because kprof could not keep up. A wait that spans "
			"a loss counts only from its end.",
			lost.text, verb);
	else if (waits->lost)
		kp_notes_alert(notes, NULL, "%s %s lost, though no buffer was full.", lost.text,
			       verb);
	if (waits->partial && !waits->gaps)
		kp_notes_add(notes, NULL,
			     "%s began before kprof was watching, and count%s only from then.",
			     kp_counted(waits->partial, "wait").text,
			     waits->partial == 1 ? "s" : "");
	if (waits->inferred)
		kp_notes_add(notes, NULL,
			     "The kernel did not record %s. A time-out was due, so each "
			     "counts as [timer], from that moment.",
			     kp_counted(waits->inferred, "wakeup").text);
	if (waits->unexplained)
		kp_notes_add(notes, NULL,
			     "The waker of %s was not seen, and shows as " KP_UNKNOWN ".",
			     kp_counted(waits->unexplained, "wait").text);
	if (waits->incomplete_stacks)
		kp_notes_add(notes, NULL,
			     "In %s a user stack was not copied, and is marked " KP_TRUNCATED_NAME
			     ": the wait began before the run, its thread was new, or wakeups came "
			     "too fast. The counts are not affected.",
			     kp_counted(waits->incomplete_stacks, "wait").text);
}

static void note_unwatched(struct kp_notes *notes, const struct kp_waits *waits,
			   const struct kp_profile *profile)
{
	const struct kp_coverage *coverage = &profile->coverage;
	if (coverage->others_denied)
		kp_notes_alert(notes, "Run kprof with sudo.",
			       "Some processes of the target may not be watched by this user.");
	if (coverage->out_of_descriptors)
		kp_notes_alert(notes,
			       "Raise the limit with ulimit -n, or choose threads with --tid.",
			       "There were too few descriptors to watch every thread.");
	if (!profile->run.duration)
		kp_notes_add(notes, NULL, "The run ended during the delay, before watching began.");
	else if (!waits->rows.count && !waits->too_short && !waits->gaps &&
		 !coverage->name_not_found)
		kp_notes_add(notes, NULL, "No thread of the target blocked.");
}

/* Returns true if the module's only problem is that some of its frames have no symbol. */
static bool note_module(struct kp_notes *notes, const struct kp_profile *profile, uint32_t index,
			size_t *noted)
{
	const struct kp_module *module = &profile->catalog.modules.items[index];
	bool unnamed = false;
	KP_EACH(site, &profile->sites) {
		if (site->module != index || site->function == KP_NONE)
			continue;
		unnamed |= !kp_function_is_named(&profile->functions.items[site->function]);
	}
	if (module->problem && ++*noted <= MAX_MODULES_NOTED)
		kp_notes_add(notes, module->remedy, "Frames in %s have no name: %s.",
			     *module->path ? module->path : module->name, module->problem);
	return module->kind == KP_MODULE_FILE && !module->problem && unnamed;
}

static void note_modules(struct kp_notes *notes, const struct kp_profile *profile)
{
	size_t noted = 0;
	size_t stripped = 0;
	const char *first = NULL;
	for (uint32_t i = 0; i < profile->catalog.modules.count; i++) {
		if (note_module(notes, profile, i, &noted) && stripped++ == 0)
			first = profile->catalog.modules.items[i].name;
	}
	char others[64] = "";
	if (stripped > 1)
		snprintf(others, sizeof others, " and %zu other module%s", stripped - 1,
			 kp_plural(stripped - 1));
	if (stripped)
		kp_notes_add(notes, KP_DEBUG_FILE_ADVICE, "Some frames in %s%s have no symbol.",
			     first, others);
}

void kp_notes_on_waits(struct kp_notes *notes, const struct kp_waits *waits,
		       const struct kp_profile *profile)
{
	note_losses(notes, waits);
	note_unwatched(notes, waits, profile);
	kp_notes_on_coverage(notes, profile);
	kp_notes_on_warnings(notes, profile);
	if (waits->options->stacks)
		note_modules(notes, profile);
}
