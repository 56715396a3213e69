#include "report/commands/annotate_rows.h"

#include <inttypes.h>

#include "base/macros.h"
#include "base/text.h"
#include "report/annotate/annotate.h"
#include "report/summary_json.h"

enum column {
	HITS,
	PERCENT,
	MODULE,
	FUNCTION,
	ADDRESS,
	INSTRUCTION,
	TARGET,
	LOOPS,
	SOURCE_FILE,
	LINE,
	INLINED,
	EVENT, /* only if there are several */
	COLUMN_COUNT
};

static const struct kp_column columns[COLUMN_COUNT] = {
	[HITS] = { "hits", KP_CELL_COUNT, false },
	[PERCENT] = { "percent", KP_CELL_PERCENT, false },
	[MODULE] = { "module", KP_CELL_TEXT, false },
	[FUNCTION] = { "function", KP_CELL_TEXT, false },
	[ADDRESS] = { "address", KP_CELL_ADDRESS, false },
	[INSTRUCTION] = { "instruction", KP_CELL_TEXT, false },
	[TARGET] = { "target", KP_CELL_TEXT, false },
	[LOOPS] = { "loops", KP_CELL_COUNT, false },
	[SOURCE_FILE] = { "file", KP_CELL_TEXT, false },
	[LINE] = { "line", KP_CELL_ID, false },
	[INLINED] = { "inlined", KP_CELL_TEXT, false },
	[EVENT] = { "event", KP_CELL_TEXT, false },
};

struct row {
	const struct kp_listing *listing;
	const struct kp_listed_insn *insn;
	const char *chain; /* or NULL */
	uint8_t event;
};

struct source {
	const struct kp_view *view;
	struct kp_listings listings[KP_MAX_EVENTS];
	KP_VEC(struct row) rows;
};

static void source_deinit(struct source *source)
{
	for (size_t i = 0; i < KP_COUNT(source->listings); i++)
		kp_listings_deinit(&source->listings[i]);
	kp_vec_deinit(&source->rows);
}

static struct kp_cell cell_at(const void *context, size_t index, size_t column)
{
	const struct source *source = context;
	const struct row *row = &source->rows.items[index];
	const struct kp_listed_insn *insn = row->insn;
	switch ((enum column)column) {
	case HITS:
		return kp_number_cell(KP_CELL_COUNT, insn->value.hits);
	case PERCENT:
		return kp_percent_cell(
			kp_percent(insn->value.weight, source->view->totals[row->event].weight));
	case MODULE:
		return kp_text_cell(row->listing->module->name);
	case FUNCTION:
		return kp_name_cell(row->listing->function->name, row->listing->function->aliases);
	case ADDRESS:
		return kp_number_cell(KP_CELL_ADDRESS, insn->address);
	case INSTRUCTION:
		return kp_text_cell(insn->text);
	case TARGET:
		return kp_text_cell(insn->target);
	case LOOPS:
		return insn->size ? kp_number_cell(KP_CELL_COUNT, insn->loops) : kp_empty_cell();
	case SOURCE_FILE:
		return kp_file_cell(insn->line);
	case LINE:
		return kp_line_cell(insn->line);
	case INLINED:
		return kp_text_cell(row->chain);
	default:
		return kp_text_cell(source->view->profile->events[row->event].name);
	}
}

static struct json_object *summarise(const void *source)
{
	return kp_summary(((const struct source *)source)->view);
}

/* "mix at /src/a.h:9 < hash at /src/main.c:20": each function, and where it was called. */
static const char *format_inlining(const kp_lines *lines, const struct kp_line *line,
				   struct kp_strings *strings)
{
	KP_AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	for (const struct kp_line *call; out && (call = kp_lines_at(lines, line->caller));
	     line = call)
		fprintf(out, "%s at %s:%" PRIu32 "%s", line->inlined, call->file, call->number,
			call->inlined ? " < " : "");
	return out && kp_close_memstream(out, &text) ? kp_intern(strings, text) : NULL;
}

static bool add_rows(struct source *source, uint8_t event)
{
	const struct kp_listings *listings = &source->listings[event];
	KP_EACH(listing, &listings->list) {
		KP_EACH(insn, &listing->instructions) {
			struct row row = { listing, insn, NULL, event };
			if (insn->value.hits < source->view->options->min_hits)
				continue;
			if (insn->line)
				row.chain = format_inlining(&source->view->profile->lines,
							    insn->line, listings->strings);
			if ((insn->line && !row.chain) || !kp_vec_push(&source->rows, row))
				return false;
		}
	}
	return true;
}

static int add_event(struct source *source, uint8_t event, struct kp_error *err)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	struct kp_selection selection = { kp_is_zoomed_function, .one_event = true,
					  .event = event };
	if (kp_groups_init(&groups, source->view, &kp_by_host, selection, err))
		return -1;
	kp_groups_limit(&groups, 0);
	KP_AUTO_VEC kp_function_indices functions = { 0 };
	KP_EACH(row, &groups.rows) {
		if (!kp_vec_push(&functions, kp_bin_host(source->view->profile, row->bin)))
			return kp_no_memory(err);
	}
	if (kp_listings_init(&source->listings[event], source->view, event, functions.items,
			     functions.count, err))
		return -1;
	return add_rows(source, event) ? 0 : kp_no_memory(err);
}

int kp_write_instructions(const struct kp_format *format, const struct kp_view *view,
			  struct kp_writer *writer, struct kp_error *err)
{
	KP_AUTO(source_deinit) struct source source = { .view = view };
	for (size_t event = 0; event < view->profile->event_count; event++) {
		if (add_event(&source, (uint8_t)event, err))
			return -1;
	}
	struct kp_rows rows = { .row_count = source.rows.count,
				.source = &source,
				.cell = cell_at,
				.summarise = summarise };
	kp_rows_add_columns(&rows, columns, view->profile->event_count > 1 ? COLUMN_COUNT : EVENT);
	return kp_write_rows(format, &rows, writer, err);
}
