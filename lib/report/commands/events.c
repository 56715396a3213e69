#include "report/commands/events.h"

#include "base/macros.h"
#include "report/output/json.h"

enum {
	EVENT_COLUMN,
	AVAILABLE_COLUMN,
	DESCRIPTION_COLUMN,
	COLUMN_COUNT,
};

enum {
	MAX_NAME_WIDTH = 25 /* a longer name has a line to itself */
};

static const struct kp_column columns[] = {
	[EVENT_COLUMN] = { "event", KP_CELL_TEXT, false },
	[AVAILABLE_COLUMN] = { "available", KP_CELL_TEXT, false },
	[DESCRIPTION_COLUMN] = { "description", KP_CELL_TEXT, false },
};

static const char *yes_or_no(const struct kp_event_status *event)
{
	return event->available ? "yes" : "no";
}

static struct kp_cell cell_at(const void *source, size_t row, size_t column)
{
	const struct kp_event_status *event =
		&((const struct kp_usable_events *)source)->events.items[row];
	if (column == AVAILABLE_COLUMN)
		return kp_text_cell(yes_or_no(event));
	return kp_text_cell(column == EVENT_COLUMN ? event->name : event->description);
}

static struct json_object *summarise(const void *source)
{
	const struct kp_usable_events *events = source;
	struct kp_json json = kp_json_object();
	kp_json_add_count(&json, "available", events->available);
	kp_json_add_count(&json, "unavailable", events->unavailable);
	return json.value;
}

static void write_entry(struct kp_writer *writer, enum kp_style style, size_t name_width,
			const char *name, const char *available, const char *description)
{
	int available_width = (int)strlen(columns[AVAILABLE_COLUMN].name);
	struct kp_paragraph paragraph = { style, 0, name_width + (size_t)available_width + 4 };
	if (strlen(name) > name_width) {
		struct kp_writer unwrapped = *writer;
		unwrapped.width = SIZE_MAX;
		kp_writer_paragraph(&unwrapped, paragraph, "%s", name);
		writer->failed = unwrapped.failed;
		name = "";
	}
	kp_writer_paragraph(writer, paragraph, "%-*s  %-*s  %s", (int)name_width, name,
			    available_width, available, description);
}

/* A text table would shorten names, which get pasted, and descriptions. This wraps instead. */
static void write_text(const struct kp_usable_events *events, struct kp_writer *writer)
{
	size_t width = strlen(columns[EVENT_COLUMN].name);
	KP_EACH(event, &events->events)
		width = KP_MAX(width, strlen(event->name));
	width = KP_MIN(width, KP_MAX(writer->width / 3, (size_t)MAX_NAME_WIDTH));

	if (events->events.count)
		write_entry(writer, KP_STYLE_FAINT, width, columns[EVENT_COLUMN].name,
			    columns[AVAILABLE_COLUMN].name, columns[DESCRIPTION_COLUMN].name);
	KP_EACH(event, &events->events)
		write_entry(writer, event->available ? KP_STYLE_PLAIN : KP_STYLE_FAINT, width,
			    event->name, yes_or_no(event), event->description);
}

int kp_write_event_list(const struct kp_usable_events *events, const struct kp_format *format,
			struct kp_writer *writer, struct kp_error *err)
{
	if (kp_format_has(format, KP_FORMAT_HUMAN)) {
		write_text(events, writer);
		return kp_writer_check(writer, err);
	}
	struct kp_rows rows = { .row_count = events->events.count,
				.source = events,
				.cell = cell_at,
				.summarise = summarise };
	kp_rows_add_columns(&rows, columns, COLUMN_COUNT);
	return kp_write_rows(format, &rows, writer, err);
}
