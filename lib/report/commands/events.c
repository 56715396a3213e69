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
	WIDEST_NAME = 25 /* a longer one has a line to itself */
};

static const struct kp_column columns[] = {
	[EVENT_COLUMN] = { "event", KP_CELL_TEXT, false },
	[AVAILABLE_COLUMN] = { "available", KP_CELL_TEXT, false },
	[DESCRIPTION_COLUMN] = { "description", KP_CELL_TEXT, false },
};

static const char *yes_or_no(const struct kp_event_status *finding)
{
	return finding->available ? "yes" : "no";
}

static struct kp_cell cell_at(const void *source, size_t row, size_t column)
{
	const struct kp_event_status *finding =
		&((const struct kp_usable_events *)source)->findings.items[row];
	if (column == AVAILABLE_COLUMN)
		return kp_text_cell(yes_or_no(finding));
	return kp_text_cell(column == EVENT_COLUMN ? finding->name : finding->description);
}

static struct json_object *summarise(const void *source)
{
	const struct kp_usable_events *survey = source;
	struct kp_json json = kp_json_object();
	kp_json_add_count(&json, "available", survey->available);
	kp_json_add_count(&json, "unavailable", survey->unavailable);
	return json.value;
}

static void write_entry(struct kp_writer *page, enum kp_style tone, size_t name_width,
			const char *name, const char *available, const char *description)
{
	int available_width = (int)strlen(columns[AVAILABLE_COLUMN].name);
	struct kp_paragraph layout = { tone, 0, name_width + (size_t)available_width + 4 };
	if (strlen(name) > name_width) {
		struct kp_writer endless = *page;
		endless.width = SIZE_MAX;
		kp_writer_paragraph(&endless, layout, "%s", name);
		page->failed = endless.failed;
		name = "";
	}
	kp_writer_paragraph(page, layout, "%-*s  %-*s  %s", (int)name_width, name, available_width,
			    available, description);
}

/* A grid would shorten what does not fit; but a name is there to be pasted, and a description to
 * be read. */
static void write_for_people(const struct kp_usable_events *survey, struct kp_writer *page)
{
	size_t width = strlen(columns[EVENT_COLUMN].name);
	KP_EACH(finding, &survey->findings)
		width = KP_MAX(width, strlen(finding->name));
	width = KP_MIN(width, KP_MAX(page->width / 3, (size_t)WIDEST_NAME));

	if (survey->findings.count)
		write_entry(page, KP_STYLE_FAINT, width, columns[EVENT_COLUMN].name,
			    columns[AVAILABLE_COLUMN].name, columns[DESCRIPTION_COLUMN].name);
	KP_EACH(finding, &survey->findings)
		write_entry(page, finding->available ? KP_STYLE_PLAIN : KP_STYLE_FAINT, width,
			    finding->name, yes_or_no(finding), finding->description);
}

int kp_write_event_list(const struct kp_usable_events *survey, const struct kp_format *format,
			struct kp_writer *page, struct kp_error *err)
{
	if (kp_format_has(format, KP_FORMAT_HUMAN)) {
		write_for_people(survey, page);
		return kp_writer_check(page, err);
	}
	struct kp_rows sheet = { .row_count = survey->findings.count,
				 .source = survey,
				 .cell = cell_at,
				 .summarise = summarise };
	kp_rows_add_columns(&sheet, columns, COLUMN_COUNT);
	return kp_write_rows(format, &sheet, page, err);
}
