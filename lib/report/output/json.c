/* The json and jsonl formats. Rows are written one at a time, so that no tree holds them all. */
#include "report/output/json.h"

#include "base/cleanup.h"
#include "base/text.h"

/* Raised only by a change that would break a reader; adding a member is not one. */
enum {
	SCHEMA = 1
};

KP_DEFINE_CLEANUP(struct json_object, json_object_put)

void kp_json_add(struct kp_json *json, const char *name, struct json_object *value)
{
	if (json->value && value &&
	    (name ? json_object_object_add(json->value, name, value)
		  : json_object_array_add(json->value, value)) == 0)
		return;
	json_object_put(value);
	json_object_put(KP_TAKE(json->value));
}

struct json_object *kp_json_text(const char *text)
{
	KP_AUTO_FREE char *valid = kp_escaped(text, KP_ESCAPE_INVALID);
	return valid ? json_object_new_string(valid) : NULL;
}

struct json_object *kp_json_decimal(double number)
{
	return json_object_new_double_s(number, kp_format_cell(kp_percent_cell(number)).text);
}

static struct json_object *cell_value(struct kp_cell cell)
{
	switch (cell.type) {
	case KP_CELL_TEXT:
		return kp_json_text(cell.text);
	case KP_CELL_ADDRESS:
		return json_object_new_string(kp_format_cell(cell).text);
	case KP_CELL_PERCENT:
		return kp_json_decimal(cell.percent);
	case KP_CELL_DECIMAL: {
		struct kp_number_text figure = kp_format_cell(cell);
		return json_object_new_double_s(strtod(figure.text, NULL), figure.text);
	}
	default:
		return json_object_new_uint64(cell.number);
	}
}

void kp_json_add_cell(struct kp_json *json, const char *name, struct kp_cell cell)
{
	if (cell.type != KP_CELL_EMPTY)
		kp_json_add(json, name, cell_value(cell));
	else if (json->value && json_object_object_add(json->value, name, NULL))
		json_object_put(KP_TAKE(json->value));
}

static struct json_object *row_value(const struct kp_rows *sheet, size_t row)
{
	struct kp_json json = kp_json_object();
	for (size_t column = 0; column < sheet->column_count; column++)
		kp_json_add_cell(&json, sheet->columns[column]->name,
				 sheet->cell(sheet->source, row, column));
	return json.value;
}

/* Writes and releases a value. json-c escapes only the controls that JSON forbids. */
void kp_json_put(struct json_object *value, bool in_script, struct kp_writer *page)
{
	KP_AUTO(json_object_put_p) struct json_object *owned = value;
	const char *text =
		owned ? json_object_to_json_string_ext(owned, JSON_C_TO_STRING_NOSLASHESCAPE)
		      : NULL;
	for (size_t length; text && *text; text += length ?: 1) {
		uint32_t character;
		length = kp_utf8_decode(text, &character);
		if (kp_is_control(character) || (in_script && character == '<'))
			fprintf(page->out, "\\u%04x", character);
		else
			fwrite(text, 1, length, page->out);
	}
	page->failed |= !text;
}

/* The summary comes first in a whole table. In a stream it is not known until the end. */
static void json_begin(const struct kp_rows *sheet, struct kp_writer *page)
{
	fprintf(page->out, "{\"schema\":%d,\n", SCHEMA);
	if (!sheet->unfinished) {
		fputs("\"summary\":", page->out);
		kp_json_put(sheet->summarise(sheet->source), false, page);
		fputs(",\n", page->out);
	}
	fputs("\"rows\":[", page->out);
}

static void json_rows(const struct kp_rows *sheet, struct kp_writer *page)
{
	for (size_t row = 0; row < sheet->row_count && !ferror(page->out); row++) {
		fputs(sheet->earlier_rows + row ? ",\n" : "\n", page->out);
		kp_json_put(row_value(sheet, row), false, page);
	}
}

static void json_end(const struct kp_rows *sheet, struct kp_writer *page)
{
	fputs("\n]", page->out);
	if (sheet->continued) {
		fputs(",\n\"summary\":", page->out);
		kp_json_put(sheet->summarise(sheet->source), false, page);
	}
	fputs("}\n", page->out);
}

static void jsonl_rows(const struct kp_rows *sheet, struct kp_writer *page)
{
	for (size_t row = 0; row < sheet->row_count && !ferror(page->out); row++) {
		kp_json_put(row_value(sheet, row), false, page);
		fputc('\n', page->out);
	}
}

const struct kp_row_ops kp_json_ops = { json_begin, json_rows, json_end };
const struct kp_row_ops kp_jsonl_ops = { .rows = jsonl_rows };
