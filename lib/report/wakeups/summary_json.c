/* summary_json.c - the JSON summary of kprof wakeups: totals, histograms and the longest waits. */
#include "report/summary_json.h"
#include "report/wakeups/rows.h"

static struct json_object *summarise_stack(const struct kp_wakeups *wakeups, const kp_sites *stack)
{
	const struct kp_view *view = &wakeups->view;
	struct kp_json frames = kp_json_array();
	KP_EACH(site, stack) {
		struct kp_bin bin = kp_wait_frame(wakeups, site);
		const struct kp_function *function = kp_bin_function(view->profile, &bin);
		struct kp_json frame = kp_json_object();
		kp_json_add_text(&frame, "module", kp_view_module_name(view, &bin));
		kp_json_add_text(&frame, "function", kp_view_function_name(view, &bin));
		kp_json_add_cell(
			&frame, "origin",
			kp_text_cell(function ? kp_function_origin(function)->word : NULL));
		kp_json_add(&frames, NULL, frame.value);
	}
	return frames.value;
}

static struct json_object *summarise_wait(const struct kp_wakeups *wakeups,
					  const struct kp_wait *wait)
{
	struct kp_wait_end sleeper = kp_sleeper_of(wakeups, &wait->pair);
	struct kp_wait_end waker = kp_waker_of(wakeups, &wait->pair);
	struct kp_json json = kp_json_object();
	kp_json_add_cell(&json, "tid", sleeper.tid);
	kp_json_add_text(&json, "thread", sleeper.name);
	kp_json_add_text(&json, "waker", waker.name);
	kp_json_add_cell(&json, "waker_tid", waker.tid);
	kp_json_add_cell(&json, "began_ms", kp_wait_cell(wait->began));
	kp_json_add_cell(&json, "blocked_ms", kp_wait_cell(wait->blocked));
	kp_json_add_cell(&json, "delay_ms",
			 wait->ended ? kp_wait_cell(wait->delay) : kp_empty_cell());
	kp_json_add(&json, "partial", json_object_new_boolean(wait->partial));
	kp_json_add(&json, "stack", summarise_stack(wakeups, &wait->sleeper_stack));
	kp_json_add(&json, "waker_stack", summarise_stack(wakeups, &wait->waker_stack));
	return json.value;
}

static struct json_object *summarise_waits(const struct kp_wakeups *wakeups,
					   const kp_long_waits *list)
{
	struct kp_json json = kp_json_array();
	KP_EACH(kept, list)
		kp_json_add(&json, NULL, summarise_wait(wakeups, &kept->wait));
	return json.value;
}

static struct json_object *summarise_histogram(const struct kp_waits *waits)
{
	struct kp_json classes = kp_json_array();
	for (size_t i = 0; i < KP_WAIT_CLASSES; i++) {
		if (!waits->blocked_histogram[i] && !waits->delay_histogram[i])
			continue;
		struct kp_json json = kp_json_object();
		kp_json_add_cell(&json, "from_ms", kp_wait_cell(kp_wait_class_start(i)));
		kp_json_add_cell(&json, "to_ms", kp_wait_cell(kp_wait_class_start(i + 1)));
		kp_json_add_count(&json, "blocked", waits->blocked_histogram[i]);
		kp_json_add_count(&json, "delay", waits->delay_histogram[i]);
		kp_json_add(&classes, NULL, json.value);
	}
	return classes.value;
}

struct json_object *kp_summarise_wakeups(const void *source)
{
	const struct kp_wakeups *wakeups = source;
	const struct kp_waits *waits = wakeups->waits;
	struct kp_json json = kp_summarise_run(&wakeups->view.profile->run);
	kp_json_add_count(&json, "wakeups", waits->wakeups);
	kp_json_add_count(&json, "still_blocked", waits->still_blocked);
	kp_json_add_count(&json, "too_short", waits->too_short);
	kp_json_add_count(&json, "lost", waits->lost);
	kp_json_add(&json, "histogram", summarise_histogram(waits));
	kp_json_add(&json, "longest", summarise_waits(wakeups, &waits->longest));
	kp_json_add(&json, "unfinished", summarise_waits(wakeups, &waits->unfinished));
	kp_json_add(&json, "notes", kp_summarise_notes(wakeups->notes));
	return json.value;
}
