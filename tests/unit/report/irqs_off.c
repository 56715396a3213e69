/* irqs_off.c - the note on hits that were delayed until interrupts were enabled. */
#include "unit.h"

#include "base/clock.h"
#include "report/notes/notes.h"
#include "session/sample/read_stats.h"

static void read_stats(struct kp_system_stats *stats, int scale)
{
	KP_AUTO_FREE char *text = NULL;
	require(asprintf(&text,
			 "      CPU0  CPU1\n"
			 "  4:  7  0  IO-APIC   4-edge      ttyS0\n"
			 " 24:  %d  1  PCI-MSI 512-edge      nvme0q1\n"
			 " 25:  %d  1  PCI-MSI 513-edge      nvme0q2\n"
			 " 26:  %d  1  PCI-MSI 600-edge      eth0-TxRx-3\n"
			 "LOC:  %d  1  Local timer interrupts\n"
			 "ERR:  0\n",
			 300 * scale, 400 * scale, 500 * scale, 100 * scale) > 0);
	require(kp_vec_push(&stats->cpus, (struct kp_cpu_stats){ .cpu = 0 }) &&
		kp_system_stats_parse_interrupts(stats, text));
}

/* The note, and its advice, on a profile with this many of 1,000 hits in an unlock. */
static char *note_on(uint64_t unlocking, bool is_clock, const char **advice)
{
	KP_AUTO(kp_profile_deinit)
	struct kp_profile profile = { .run.duration = KP_SECOND,
				      .events = { { .kind = is_clock ? KP_EVENT_CPU_TIME
								     : KP_EVENT_COUNTER } },
				      .event_count = 1,
				      .coverage.has_cycles = true };
	KP_AUTO(kp_system_stats_deinit) struct kp_system_stats before = { 0 };
	read_stats(&before, 1);
	read_stats(&profile.system, 2);
	kp_system_stats_subtract(&profile.system, &before, KP_SECOND);
	const char *names[] = { "_raw_spin_unlock_irqrestore", "_raw_spin_unlock" };
	for (uint32_t i = 0; i < KP_COUNT(names); i++) {
		uint64_t hits = i ? 1000 - unlocking : unlocking;
		require(kp_vec_push(&profile.functions,
				    (struct kp_function){ .name = names[i],
							  .named_by = KP_NAME_SYMTAB }) &&
			kp_vec_push(&profile.sites, (struct kp_site){ .function = i }) &&
			kp_vec_push(&profile.bins,
				    (struct kp_bin){ { .site = i, .context = KP_CONTEXT_KERNEL },
						     { hits, hits, 0 } }));
	}

	struct kp_view view;
	const struct kp_view_options options = { 0 };
	kp_view_init(&view, &profile, &options);
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = { 0 };
	kp_notes_on_interrupts(&notes, &view);
	*advice = notes.list.count ? notes.list.items[0].advice : NULL;
	return notes.list.count ? strdup(notes.list.items[0].text) : NULL;
}

TEST(delayed_hits_are_explained_with_the_busiest_devices)
{
	const char *advice;
	KP_AUTO_FREE char *text = note_on(300, true, &advice);
	require(text && advice);
	assert_contains(text, "30.0% of hits are where interrupts are turned back on");
	assert_contains(text, ": nvme0 700/s; eth0-TxRx 500/s; Local timer interrupts 100/s.");
	assert_contains(advice, "-e cycles");
}

TEST(a_small_share_or_another_event_gets_no_note)
{
	const char *advice;
	assert_null(note_on(50, true, &advice));
	assert_null(note_on(300, false, &advice));
}

RUN_TESTS(cmocka_unit_test(delayed_hits_are_explained_with_the_busiest_devices),
	  cmocka_unit_test(a_small_share_or_another_event_gets_no_note))
