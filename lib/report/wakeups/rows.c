#include "report/wakeups/rows.h"

#include "base/macros.h"

enum column {
	WAKEUPS,
	TID,
	THREAD,
	WAKER,
	WAKER_TID,
	BLOCKED,
	BLOCKED_MAX,
	DELAY,
	DELAY_MAX,
	COLUMN_COUNT,
};

static const struct kp_column columns[COLUMN_COUNT] = {
	[WAKEUPS] = { "wakeups", KP_CELL_COUNT, false },
	[TID] = { "tid", KP_CELL_ID, false },
	[THREAD] = { "thread", KP_CELL_TEXT, false },
	[WAKER] = { "waker", KP_CELL_TEXT, false },
	[WAKER_TID] = { "waker_tid", KP_CELL_ID, false },
	[BLOCKED] = { "blocked_ms", KP_CELL_DECIMAL, false },
	[BLOCKED_MAX] = { "blocked_max_ms", KP_CELL_DECIMAL, false },
	[DELAY] = { "delay_ms", KP_CELL_DECIMAL, false },
	[DELAY_MAX] = { "delay_max_ms", KP_CELL_DECIMAL, false },
};

int kp_wakeups_init(struct kp_wakeups *wakeups, const struct kp_waits *waits,
		    const struct kp_profile *profile, const struct kp_view_options *options,
		    struct kp_error *err)
{
	*wakeups = (struct kp_wakeups){ .waits = waits };
	kp_view_init(&wakeups->view, profile, options);
	kp_notes_on_waits(&wakeups->notes, waits, profile);
	return wakeups->notes.failed ? kp_no_memory(err) : 0;
}

void kp_wakeups_deinit(struct kp_wakeups *wakeups)
{
	kp_notes_deinit(&wakeups->notes);
}

bool kp_format_shows_wait_stacks(const struct kp_format *format)
{
	return format->for_people || format->draw || format->write == kp_write_json;
}

static struct kp_wait_end party_of(const struct kp_wakeups *wakeups, uint32_t thread)
{
	const kp_task_list *threads = &wakeups->view.profile->catalog.threads;
	uint32_t tid = thread == KP_NONE ? 0 : threads->items[thread].id;
	return (struct kp_wait_end){ kp_view_task_name(threads, thread),
				     tid && tid != KP_DYING_TASK ? kp_number_cell(KP_CELL_ID, tid)
								 : kp_empty_cell() };
}

struct kp_wait_end kp_sleeper_of(const struct kp_wakeups *wakeups, const struct kp_wait_pair *pair)
{
	return party_of(wakeups, pair->sleeper);
}

struct kp_wait_end kp_waker_of(const struct kp_wakeups *wakeups, const struct kp_wait_pair *pair)
{
	return pair->cause ? (struct kp_wait_end){ pair->cause, kp_empty_cell() }
			   : party_of(wakeups, pair->waker);
}

static struct kp_cell cell_at(const void *source, size_t index, size_t column)
{
	const struct kp_wakeups *wakeups = source;
	const struct kp_wait_row *row = kp_waits_row(wakeups->waits, index);
	switch (column) {
	case WAKEUPS:
		return kp_number_cell(KP_CELL_COUNT, row->wakeups);
	case TID:
		return kp_sleeper_of(wakeups, &row->pair).tid;
	case THREAD:
		return kp_text_cell(kp_sleeper_of(wakeups, &row->pair).name);
	case WAKER:
		return kp_text_cell(kp_waker_of(wakeups, &row->pair).name);
	case WAKER_TID:
		return kp_waker_of(wakeups, &row->pair).tid;
	case BLOCKED:
		return kp_wait_cell(row->blocked);
	case BLOCKED_MAX:
		return kp_wait_cell(row->blocked_max);
	default:
		return row->wakeups ? kp_wait_cell(column == DELAY ? row->delay : row->delay_max)
				    : kp_empty_cell();
	}
}

static struct json_object *summarise(const void *source)
{
	return kp_summarise_wakeups(source);
}

static void write_heading(const void *source, struct kp_writer *page)
{
	kp_write_wakeups_heading(source, page);
}

int kp_wakeups_write(const struct kp_wakeups *wakeups, const struct kp_format *format,
		     struct kp_writer *page, struct kp_error *err)
{
	if (format->draw) {
		struct kp_heading prose = { write_heading, wakeups, &wakeups->notes };
		return format->draw(
			&(struct kp_format_input){ .view = &wakeups->view, .prose = &prose }, page,
			err);
	}
	if (format->for_people) {
		kp_write_wakeups_text(wakeups, page);
		return page->failed ? kp_no_memory(err) : 0;
	}
	uint64_t top = wakeups->view.options->top ?: UINT64_MAX;
	struct kp_rows sheet = { .column_count = COLUMN_COUNT,
				 .row_count = KP_MIN(wakeups->waits->rows.count, top),
				 .source = wakeups,
				 .cell = cell_at,
				 .summarise = summarise };
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		sheet.columns[i] = &columns[i];
	return format->write(&sheet, page, err);
}
