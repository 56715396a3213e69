/* tables_json.c - the data from which the script of the html format makes its tables. */
#include <inttypes.h>

#include "base/containers/idmap.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/html/html.h"
#include "report/output/shorten.h"
#include "report/query/frame_label.h"
#include "report/summary_json.h"

enum {
	LONGEST_NAME = 84
};

void kp_put_html_string(const char *text, struct kp_writer *page)
{
	KP_AUTO_FREE char *shown = text ? kp_escaped(text, KP_ESCAPE_CONTROLS) : NULL;
	if (!text)
		fputs("null", page->out);
	else
		kp_json_put(shown ? kp_json_text(shown) : NULL, true, page);
}

void kp_put_html_brief(const char *text, struct kp_writer *page)
{
	KP_AUTO_FREE char *brief = kp_escaped(text, KP_ESCAPE_CONTROLS);
	if (brief)
		kp_shorten_name(brief, LONGEST_NAME);
	kp_json_put(brief ? kp_json_text(brief) : NULL, true, page);
}

static void put_cell(struct kp_cell cell, struct kp_writer *page)
{
	if (cell.type == KP_CELL_EMPTY || cell.type == KP_CELL_TEXT)
		kp_put_html_string(cell.type == KP_CELL_TEXT ? cell.text : NULL, page);
	else if (cell.type == KP_CELL_PERCENT) /* The script adds many small ones up. */
		fprintf(page->out, "%.6g", cell.percent);
	else
		fprintf(page->out, cell.type == KP_CELL_ADDRESS ? "\"%s\"" : "%s",
			kp_format_cell(cell).text);
}

/* A path is given once, with its module, and not again with each function. */
static bool is_wanted(const struct kp_column *column, bool paths)
{
	return paths || column != &kp_path_field.column;
}

static void put_table(struct kp_groups *table, bool paths, struct kp_writer *page)
{
	kp_groups_limit(table, 0);
	struct kp_rows sheet = kp_groups_rows(table);
	fprintf(page->out, "{\"cut\":%zu,\"columns\":[", sheet.omitted.count);
	for (size_t i = 0; i < sheet.column_count; i++) {
		const struct kp_column *column = sheet.columns[i];
		if (is_wanted(column, paths))
			fprintf(page->out, "%s\"%s\"", i ? "," : "", column->name);
	}
	fputs("],\"rows\":[", page->out);
	for (size_t row = 0; row < sheet.row_count; row++) {
		fputs(row ? ",\n" : "", page->out);
		for (size_t i = 0; i < sheet.column_count; i++) {
			if (!is_wanted(sheet.columns[i], paths))
				continue;
			fputc(i ? ',' : '[', page->out);
			put_cell(sheet.cell(sheet.source, row, i), page);
		}
		fputc(']', page->out);
	}
	fputs("]}", page->out);
}

/* For each row of the functions: its index in the profile, the row of its module, its kind,
 * whether its name is in doubt and, if that is long, a brief form of it. */
static void put_links(const struct kp_section *section, const struct kp_groups *modules,
		      const struct kp_groups *functions)
{
	const struct kp_view *view = section->view;
	struct kp_writer *page = section->page;
	KP_AUTO(kp_idmap_destroy_p) struct kp_idmap *rows = kp_idmap_create(sizeof(ptrdiff_t));
	KP_EACH(row, &modules->rows) {
		ptrdiff_t *index =
			rows ? kp_idmap_insert(rows, kp_view_module_identity(view, row->bin))
			     : NULL;
		if (index)
			*index = row - modules->rows.items;
		page->failed |= !index;
	}
	for (size_t i = 0; i < functions->rows.count && !page->failed; i++) {
		const struct kp_bin *bin = functions->rows.items[i].bin;
		const ptrdiff_t *module =
			rows ? kp_idmap_find(rows, kp_view_module_identity(view, bin)) : NULL;
		fprintf(page->out, "%s[%" PRId32 ",%td,\"%s\",%d", i ? "," : "",
			(int32_t)kp_bin_site(view->profile, bin)->function, module ? *module : -1,
			kp_frame_kind_name(kp_frame_kind_of(view, bin)),
			*kp_view_assumed_suffix(view, bin) != '\0');
		const char *name = kp_view_function_name(view, bin);
		if (name && strlen(name) > LONGEST_NAME) {
			fputc(',', page->out);
			kp_put_html_brief(name, page);
		}
		fputc(']', page->out);
	}
}

static void put_buckets(const struct kp_section *section)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups buckets;
	kp_section_groups(section, "bucket", (struct kp_selection){ .test = kp_is_zoomed },
			  &buckets);
	const char *lead = "";
	KP_EACH(row, &buckets.rows) {
		uint64_t address;
		if (!row->value.hits || !kp_view_bucket(section->view, row->bin, &address))
			continue;
		fprintf(section->page->out, "%s[%" PRIu32 ",\"0x%" PRIx64 "\",%" PRIu64 ",%.6g]",
			lead, kp_bin_site(section->view->profile, row->bin)->function, address,
			row->value.hits, row->percent);
		lead = ",";
	}
}

static void put_hints(const struct kp_section *section, const struct kp_groups *functions)
{
	const char *lead = "";
	/* Each takes a search of all the clues, so only the hottest functions get one. */
	const size_t most_rows = 5000;
	for (size_t i = 0; i < functions->rows.count && i < most_rows; i++) {
		const struct kp_group *row = &functions->rows.items[i];
		KP_AUTO_FREE char *hint = kp_section_clues(section, row);
		if (!hint)
			continue;
		fprintf(section->page->out, "%s\"%" PRIu32 "\":", lead,
			kp_bin_site(section->view->profile, row->bin)->function);
		kp_json_put(kp_json_text(hint), true, section->page);
		lead = ",";
	}
}

static void put_code(const struct kp_section *section)
{
	struct kp_writer *page = section->page;
	KP_AUTO(kp_groups_deinit) struct kp_groups modules;
	KP_AUTO(kp_groups_deinit) struct kp_groups functions;
	struct kp_selection selection = { kp_is_zoomed,
					  .inclusive = section->view->profile->has_stacks };
	kp_section_groups(section, "module", selection, &modules);
	kp_section_groups(section, "function", selection, &functions);
	fputs("\"modules\":", page->out);
	put_table(&modules, true, page);
	fputs(",\n\"functions\":", page->out);
	put_table(&functions, false, page);
	fputs(",\n\"links\":[", page->out);
	put_links(section, &modules, &functions);
	fputs("],\n\"buckets\":[", page->out);
	put_buckets(section);
	fputs("],\n\"hints\":{", page->out);
	put_hints(section, &functions);
	fputs("},\n", page->out);
	kp_put_html_listings(section, &functions);
}

static bool is_in_kernel(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	return kp_context_is_kernel_mode(bin->key.context) && kp_is_zoomed(view, bin, unused);
}

static void put_breakdowns(const struct kp_section *section, const struct kp_grouping *asked)
{
	static const struct {
		const char *key;
		struct kp_selection selection;
	} breakdowns[] = {
		{ "process", { .test = kp_is_zoomed } }, { "thread", { .test = kp_is_zoomed } },
		{ "driver", { .test = is_in_kernel } },  { "context", { .test = kp_is_zoomed } },
		{ "cgroup", { .test = kp_is_zoomed } },
	};
	struct kp_writer *page = section->page;
	for (size_t i = 0; i < KP_COUNT(breakdowns); i++) {
		KP_AUTO(kp_groups_deinit) struct kp_groups table;
		kp_section_groups(section, breakdowns[i].key, breakdowns[i].selection, &table);
		fprintf(page->out, "%s\"%s\":", i ? ",\n" : "", breakdowns[i].key);
		put_table(&table, true, page);
	}
	if (section->view->profile->has_stacks) {
		KP_AUTO(kp_groups_deinit) struct kp_groups table;
		kp_section_groups(section, "module,caller",
				  (struct kp_selection){ .test = kp_is_zoomed }, &table);
		fputs(",\n\"caller\":", page->out);
		put_table(&table, false, page);
	}
	if (!asked || !asked->count)
		return;
	KP_AUTO(kp_groups_deinit) struct kp_groups table;
	kp_section_groups_by(section, asked, (struct kp_selection){ .test = kp_is_zoomed }, &table);
	fputs(",\n\"asked\":", page->out);
	put_table(&table, true, page);
}

static void put_notes(const struct kp_view *view, struct kp_writer *page)
{
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_view(view);
	page->failed |= notes.failed;
	KP_EACH(note, &notes.list) {
		fprintf(page->out,
			"%s{\"urgent\":%s,\"text\":", note == notes.list.items ? "" : ",",
			note->urgent ? "true" : "false");
		kp_put_html_string(note->text, page);
		fputs(",\"advice\":", page->out);
		kp_json_put(kp_json_text(note->advice ?: ""), true, page);
		fputc('}', page->out);
	}
}

void kp_put_html_data(const struct kp_format_input *drawing, struct kp_writer *page)
{
	const struct kp_view *view = drawing->view;
	KP_AUTO_FREE char *sampled = kp_describe_events(view->profile);
	fputs("{\"summary\":", page->out);
	page->failed |= !sampled;
	kp_json_put(kp_summary(view), true, page);
	fputs(",\n\"sampled\":", page->out);
	kp_put_html_string(sampled, page);
	fputs(",\n\"skid\":", page->out);
	kp_put_html_string(kp_skid_explanation, page);
	fputs(",\n\"notes\":[", page->out);
	put_notes(view, page);
	fputs("],\n\"events\":[", page->out);
	for (size_t event = 0; event < view->profile->event_count; event++) {
		struct kp_section section = { view, page, (uint8_t)event };
		fputs(event ? ",\n{" : "{", page->out);
		put_code(&section);
		fputs(",\n\"breakdowns\":{", page->out);
		put_breakdowns(&section, drawing->grouping);
		fputs("}}", page->out);
	}
	fputs("]}", page->out);
}
