/* The json and jsonl formats. Rows are written one at a time, so that no tree holds them all. */
#include "report/output/json.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "report/output/format.h"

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
	struct kp_cell cell = { KP_CELL_PERCENT, .percent = number };
	return json_object_new_double_s(number, kp_format_cell(cell).text);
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
static bool put_escaped(struct json_object *value, bool in_script, FILE *out)
{
	KP_AUTO(json_object_put_p) struct json_object *owned = value;
	const char *text =
		owned ? json_object_to_json_string_ext(owned, JSON_C_TO_STRING_NOSLASHESCAPE)
		      : NULL;
	for (size_t length; text && *text; text += length ?: 1) {
		uint32_t character;
		length = kp_utf8_decode(text, &character);
		if (kp_is_control(character) || (in_script && character == '<'))
			fprintf(out, "\\u%04x", character);
		else
			fwrite(text, 1, length, out);
	}
	return text;
}

static bool put_value(struct json_object *value, FILE *out)
{
	return put_escaped(value, false, out);
}

bool kp_json_put_in_script(struct json_object *value, FILE *out)
{
	return put_escaped(value, true, out);
}

int kp_json_write_rows(const struct kp_rows *sheet, uint64_t earlier, struct kp_writer *page,
		       struct kp_error *err)
{
	for (size_t row = 0; row < sheet->row_count && !ferror(page->out); row++) {
		fputs(earlier + row ? ",\n" : "\n", page->out);
		if (!put_value(row_value(sheet, row), page->out))
			return kp_no_memory(err);
	}
	return 0;
}

int kp_write_json(const struct kp_rows *sheet, struct kp_writer *page, struct kp_error *err)
{
	fprintf(page->out, "{\"schema\":%d,\n\"summary\":", SCHEMA);
	if (!put_value(sheet->summarise(sheet->source), page->out))
		return kp_no_memory(err);
	fputs(",\n\"rows\":[", page->out);
	if (kp_json_write_rows(sheet, 0, page, err))
		return -1;
	fputs("\n]}\n", page->out);
	return 0;
}

void kp_json_begin_stream(struct kp_writer *page)
{
	fprintf(page->out, "{\"schema\":%d,\n\"rows\":[", SCHEMA);
}

int kp_json_end_stream(struct json_object *summary, struct kp_writer *page, struct kp_error *err)
{
	fputs("\n],\n\"summary\":", page->out);
	if (!put_value(summary, page->out))
		return kp_no_memory(err);
	fputs("}\n", page->out);
	return 0;
}

int kp_write_jsonl(const struct kp_rows *sheet, struct kp_writer *page, struct kp_error *err)
{
	for (size_t row = 0; row < sheet->row_count && !ferror(page->out); row++) {
		if (!put_value(row_value(sheet, row), page->out))
			return kp_no_memory(err);
		fputc('\n', page->out);
	}
	return 0;
}
