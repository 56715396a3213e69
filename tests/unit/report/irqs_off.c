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

struct load {
	const char *function; /* in the kernel */
	uint64_t hits;        /* of 1,000 */
	enum kp_event_kind kind;
	const char *machine;
};

/* Returns the note and its advice, or "". */
static char *note_on(struct load load)
{
	struct kp_error err;
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	require(kp_profile_init(&profile, &err) == 0);
	profile.run = (struct kp_run){ .machine = load.machine, .duration = KP_SECOND };
	profile.events[profile.event_count++] = (struct kp_profile_event){
		.name = load.kind == KP_EVENT_CPU_TIME ? "cpu-clock" : "cycles", .kind = load.kind
	};
	profile.coverage.has_cycles = true;
	kp_catalog_add_module(&profile.catalog, KP_MODULE_KERNEL, "[kernel]", "");
	KP_AUTO(kp_system_stats_deinit) struct kp_system_stats before = { 0 };
	read_stats(&before, 1);
	read_stats(&profile.system, 2);
	kp_system_stats_subtract(&profile.system, &before, KP_SECOND);
	const char *names[] = { load.function, "_raw_spin_unlock" };
	for (uint32_t i = 0; i < KP_COUNT(names); i++) {
		uint64_t hits = i ? 1000 - load.hits : load.hits;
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
	struct kp_note note = notes.list.count ? notes.list.items[0] : (struct kp_note){ 0 };
	char *text;
	require(asprintf(&text, "%s%s", note.text ?: "", note.advice ?: "") >= 0);
	return text;
}

#define UNLOCK "_raw_spin_unlock_irqrestore"

TEST(hits_in_an_unlock_are_explained)
{
	KP_AUTO_FREE char *text =
		note_on((struct load){ UNLOCK, 300, KP_EVENT_CPU_TIME, "x86_64" });
	assert_contains(text, "Interrupts were off for 30.0% of the time");
	assert_contains(text, "-e cycles");
}

TEST(cycles_are_not_advised_where_their_interrupt_is_masked_too)
{
	KP_AUTO_FREE char *text =
		note_on((struct load){ UNLOCK, 300, KP_EVENT_CPU_TIME, "aarch64" });
	assert_contains(text, UNLOCK ". The time belongs to the code that held the lock");
	assert_null(strstr(text, "-e cycles"));
}

TEST(cycles_on_arm64_are_delayed_like_a_timer)
{
	KP_AUTO_FREE char *text =
		note_on((struct load){ UNLOCK, 300, KP_EVENT_COUNTER, "aarch64" });
	assert_contains(text, "Interrupts were off for 30.0% of the time");
}

TEST(hits_after_handlers_are_explained_with_the_busiest_devices)
{
	KP_AUTO_FREE char *text =
		note_on((struct load){ "handle_softirqs", 300, KP_EVENT_CPU_TIME, "x86_64" });
	assert_contains(text, ": nvme0 700/s; eth0-TxRx 500/s; Local timer interrupts 100/s.");
}

TEST(a_small_share_another_event_or_a_system_call_gets_no_note)
{
	const struct load loads[] = { { UNLOCK, 50, KP_EVENT_CPU_TIME, "x86_64" },
				      { UNLOCK, 300, KP_EVENT_COUNTER, "x86_64" },
				      { "do_syscall_64", 300, KP_EVENT_CPU_TIME, "x86_64" } };
	for (size_t i = 0; i < KP_COUNT(loads); i++) {
		KP_AUTO_FREE char *text = note_on(loads[i]);
		assert_string_equal(text, "");
	}
}

RUN_TESTS(cmocka_unit_test(hits_in_an_unlock_are_explained),
	  cmocka_unit_test(cycles_are_not_advised_where_their_interrupt_is_masked_too),
	  cmocka_unit_test(cycles_on_arm64_are_delayed_like_a_timer),
	  cmocka_unit_test(hits_after_handlers_are_explained_with_the_busiest_devices),
	  cmocka_unit_test(a_small_share_another_event_or_a_system_call_gets_no_note))
