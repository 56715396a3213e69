/* irqs_off.c - the notes on time that a timer cannot sample, because interrupts were off. */
#include "base/clock.h"
#include "base/text.h"
#include "report/notes/notes.h"
#include "report/query/kernel_functions.h"
#include "report/query/share.h"

enum {
	MIN_PERCENT = 20,
	MAX_SOURCES = 3,
};

const char *kp_describe_interrupt_sources(const struct kp_profile *profile)
{
	const char *text = "";
	double seconds = kp_seconds(profile->run.duration ?: 1);
	for (size_t i = 0; text && i < profile->system.sources.count && i < MAX_SOURCES; i++) {
		const struct kp_interrupt_source *source = &profile->system.sources.items[i];
		double rate = (double)source->count / seconds;
		if (rate >= 1)
			text = kp_internf(profile->catalog.strings, "%s%s%s %s/s", text,
					  i ? "; " : " Busiest interrupt sources: ", source->device,
					  kp_format_count(rate).text);
	}
	return text && *text ? kp_internf(profile->catalog.strings, "%s.", text) ?: "" : "";
}

/* Only on x86 is the counter's interrupt certain to be an NMI. */
const char *kp_advise_cycles(const struct kp_profile *profile)
{
	return profile->coverage.has_cycles && strcmp(profile->run.machine, "x86_64") == 0
		       ? "Run it again with -e cycles, which sees inside such code."
		       : NULL;
}

static bool is_notable(const struct kp_view *view, const struct kp_share *share)
{
	uint8_t event = kp_share_event(view, share);
	return share->hits >= KP_MIN_EVENT_HITS &&
	       kp_percent(share->weight[event], view->busy_weight_of[event]) >= MIN_PERCENT;
}

static size_t count_timers(const struct kp_profile *profile)
{
	size_t timers = 0;
	for (size_t i = 0; i < profile->event_count; i++)
		timers += kp_is_maskable_timer(profile, i);
	return timers;
}

/* Only timers have such hits. Where there are several timers, each may see a part of the time. */
static struct kp_share_text of_time(const struct kp_view *view, const struct kp_share *share)
{
	if (count_timers(view->profile) > 1)
		return kp_share_format(view, share, "time");
	struct kp_share_text result;
	snprintf(result.text, sizeof result.text, "%s of the time",
		 kp_format_percent(kp_share_percent(view, share)).text);
	return result;
}

static bool had_irqs_off(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	(void)unused;
	return kp_bin_had_irqs_off(view->profile, bin);
}

static void note_stretches(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_selection selection = { .test = had_irqs_off };
	struct kp_share total = kp_share_of(view, selection);
	if (!is_notable(view, &total))
		return;
	KP_AUTO_VEC kp_shares functions = { 0 };
	if (!kp_shares_by(&functions, view, kp_view_function_identity, selection)) {
		notes->failed = true;
		return;
	}
	const struct kp_bin *hottest = functions.items->bin;
	kp_notes_add(notes, kp_advise_cycles(view->profile),
		     "Interrupts were off for %s. kprof cannot sample while "
		     "they are off, so it counts that time under the function that turns them back "
		     "on: here, %s%s%s. %s.",
		     of_time(view, &total).text, kp_view_function_name(view, hottest),
		     kp_view_name_mark(view, hottest, KP_DEFAULT_MARK_ROOM),
		     functions.count > 1 ? " and others" : "",
		     kp_bin_meaning(view->profile, hottest) == KP_MEANS_UNLOCK
			     ? "The time belongs to the code that held the lock"
			     : "The slow code is there, or in a function called from there");
}

static bool is_in_handlers(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	(void)unused;
	return kp_bin_meaning(view->profile, bin) == KP_MEANS_IRQ_HANDLERS;
}

static void note_handlers(struct kp_notes *notes, const struct kp_view *view)
{
	struct kp_share handlers =
		kp_share_of(view, (struct kp_selection){ .test = is_in_handlers });
	if (is_notable(view, &handlers))
		kp_notes_add(
			notes, kp_advise_cycles(view->profile),
			"%s was spent in interrupt handlers. The timer cannot sample a handler, "
			"so the report cannot name its driver.%s",
			of_time(view, &handlers).text,
			kp_describe_interrupt_sources(view->profile));
}

void kp_notes_on_interrupts(struct kp_notes *notes, const struct kp_view *view)
{
	if (!count_timers(view->profile))
		return;
	note_stretches(notes, view);
	note_handlers(notes, view);
}
