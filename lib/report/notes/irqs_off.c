/* irqs_off.c - the note on time that a timer cannot sample, because interrupts were off.
 *
 * A timer interrupt that falls due then is delayed, so its hit lands where interrupts are enabled.
 */
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/notes/notes.h"

enum {
	MIN_PERCENT = 10,
	MIN_HITS = 20,
	MAX_SOURCES = 5,
};

/* Functions that do little but enable interrupts, so their hits belong to earlier code. */
static const char *const enablers[] = {
	"_raw_spin_unlock_irq",   "_raw_read_unlock_irq",  "_raw_write_unlock_irq",
	"raw_spin_rq_unlock_irq", "finish_task_switch",    "handle_softirqs",
	"__do_softirq",           "arch_local_irq_enable", "arch_local_irq_restore",
};

struct delayed {
	struct kp_sample_value value;
	const char *hottest; /* the function with the most hits at one address */
};

static bool enables_interrupts(const struct kp_function *function)
{
	for (size_t i = 0; i < KP_COUNT(enablers); i++) {
		if (kp_starts_with(function->name, enablers[i]))
			return true;
	}
	return false;
}

/* If the kernel's code could be read, the clues list the other sites that enable interrupts. */
static bool is_irq_enable_site(const struct kp_profile *profile, const struct kp_bin *bin)
{
	const struct kp_site *site = kp_bin_site(profile, bin);
	KP_EACH(clue, &profile->clues) {
		if (clue->number == site->address && clue->kind == KP_CLUE_IRQ_ENABLE &&
		    clue->function == kp_site_host(profile, site))
			return true;
	}
	return false;
}

static struct delayed sum_delayed(const struct kp_profile *profile, size_t event)
{
	struct delayed delayed = { 0 };
	uint64_t max_hits = 0;
	KP_EACH(bin, &profile->bins) {
		if (bin->key.event != event || !kp_context_is_kernel_mode(bin->key.context))
			continue;
		const struct kp_function *function = kp_bin_function(profile, bin);
		if (!function ||
		    !(enables_interrupts(function) || is_irq_enable_site(profile, bin)))
			continue;
		kp_sample_value_add(&delayed.value, bin->value);
		if (bin->value.hits > max_hits) {
			max_hits = bin->value.hits;
			delayed.hottest = function->name;
		}
	}
	return delayed;
}

static char *describe_sources(const struct kp_profile *profile)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	double seconds = kp_seconds(profile->run.duration ?: 1);
	for (size_t i = 0; i < profile->system.sources.count && i < MAX_SOURCES; i++) {
		const struct kp_interrupt_source *source = &profile->system.sources.items[i];
		double rate = (double)source->count / seconds;
		if (rate >= 1)
			fprintf(out, "%s%s %s/s",
				i ? "; " : " Busiest interrupt sources: ", source->device,
				kp_format_count(rate).text);
	}
	if (ftell(out) > 0)
		fputc('.', out);
	return kp_close_memstream(out, &text);
}

static void note_delayed(struct kp_notes *notes, const struct kp_profile *profile, double percent,
			 const char *function)
{
	KP_AUTO_FREE char *sources = describe_sources(profile);
	notes->failed |= !sources;
	const char *advice = profile->coverage.has_cycles
				     ? "Run it again with -e cycles, which sees inside such code."
				     : NULL;
	kp_notes_add(
		notes, advice,
		"%s of hits are where interrupts are turned back on, such as %s. The timer "
		"cannot fire while they are off, so that time was spent in the code before, or "
		"in interrupt handlers, and may be longer than it shows.%s",
		kp_format_percent(percent).text, function, sources ?: "");
}

void kp_notes_on_interrupts(struct kp_notes *notes, const struct kp_view *view)
{
	const struct kp_profile *profile = view->profile;
	for (size_t event = 0; event < profile->event_count; event++) {
		if (profile->events[event].kind != KP_EVENT_CPU_TIME)
			continue;
		struct delayed delayed = sum_delayed(profile, event);
		double percent = kp_percent(delayed.value.weight, view->totals[event].weight);
		if (percent >= MIN_PERCENT && delayed.value.hits >= MIN_HITS) {
			note_delayed(notes, profile, percent, delayed.hottest);
			return;
		}
	}
}
