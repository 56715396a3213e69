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

static struct kp_wait_end wait_end_of(const struct kp_wakeups *wakeups, uint32_t thread)
{
	const kp_task_list *threads = &wakeups->view.profile->catalog.threads;
	struct kp_cell tid = kp_task_id_cell(threads, thread);
	return (struct kp_wait_end){ kp_view_task_name(threads, thread),
				     tid.number ? tid : kp_empty_cell() };
}

struct kp_wait_end kp_sleeper_of(const struct kp_wakeups *wakeups, const struct kp_wait_pair *pair)
{
	return wait_end_of(wakeups, pair->sleeper);
}

struct kp_wait_end kp_waker_of(const struct kp_wakeups *wakeups, const struct kp_wait_pair *pair)
{
	return pair->cause ? (struct kp_wait_end){ pair->cause, kp_empty_cell() }
			   : wait_end_of(wakeups, pair->waker);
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

int kp_wakeups_write(const struct kp_wakeups *wakeups, const struct kp_format *format,
		     struct kp_writer *writer, struct kp_error *err)
{
	struct kp_format_input input = { &wakeups->view, .write_heading = kp_write_wakeups_heading,
					 .source = wakeups, .notes = wakeups->notes };
	if (kp_format_has(format, KP_FORMAT_VIEW))
		return format->draw(&input, writer, err);
	if (kp_format_has(format, KP_FORMAT_HUMAN)) {
		kp_write_wakeups_text(wakeups, writer);
		return kp_writer_check(writer, err);
	}
	uint64_t top = wakeups->view.options->top ?: UINT64_MAX;
	struct kp_rows rows = { .row_count = KP_MIN(wakeups->waits->rows.count, top),
				.source = wakeups,
				.cell = cell_at,
				.summarise = kp_summarise_wakeups };
	kp_rows_add_columns(&rows, columns, COLUMN_COUNT);
	return kp_write_rows(format, &rows, writer, err);
}
