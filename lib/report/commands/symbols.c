#include "report/commands/symbols.h"

#include "report/output/json.h"

enum {
	START,
	END,
	FUNCTION,
	ORIGIN,
	COLUMN_COUNT
};

static struct kp_cell cell_at(const void *source, size_t row, size_t column)
{
	const struct kp_lookup *lookup = ((const struct kp_symbols_listing *)source)->lookup;
	size_t index = lookup->whole ? row : lookup->queries.items[row].function;
	if (index == KP_NONE)
		return kp_text_cell(column == FUNCTION ? KP_UNKNOWN : NULL);

	const struct kp_function *function = &lookup->functions.items[index];
	if (column == START || column == END)
		return kp_number_cell(KP_CELL_ADDRESS,
				      column == START ? function->start : function->end);
	return column == FUNCTION ? kp_name_cell(function->name, function->aliases)
				  : kp_text_cell(kp_function_origin(function)->word);
}

static struct json_object *summarise(const void *source)
{
	const struct kp_symbols_listing *listing = source;
	struct kp_json notes = kp_json_array();
	if (listing->lookup->problem)
		kp_json_add_text(&notes, NULL, listing->lookup->problem);

	struct kp_json json = kp_json_object();
	kp_json_add_text(&json, "path", listing->path);
	kp_json_add_text(&json, "build_id", kp_build_id_format(&listing->build_id).hex);
	kp_json_add(&json, "stripped", json_object_new_boolean(listing->lookup->stripped));
	kp_json_add(&json, "notes", notes.value);
	return json.value;
}

struct kp_rows kp_symbols_rows(const struct kp_symbols_listing *listing)
{
	static const struct kp_column columns[COLUMN_COUNT] = {
		[START] = { "start", KP_CELL_ADDRESS, false },
		[END] = { "end", KP_CELL_ADDRESS, false },
		[FUNCTION] = { "function", KP_CELL_TEXT, false },
		[ORIGIN] = { "origin", KP_CELL_TEXT, false },
	};
	const struct kp_lookup *lookup = listing->lookup;
	struct kp_rows rows = {
		.row_count = lookup->whole ? lookup->functions.count : lookup->queries.count,
		.source = listing,
		.cell = cell_at,
		.summarise = summarise,
		.verbatim = true,
	};
	kp_rows_add_columns(&rows, columns, COLUMN_COUNT);
	return rows;
}
