/* tables_json.c - the data from which the script of the html format makes its tables. */
#include <inttypes.h>

#include "base/containers/idmap.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/html/html.h"
#include "report/output/shorten.h"
#include "report/query/clue_text.h"
#include "report/query/frame_label.h"
#include "report/query/syscalls.h"
#include "report/summary_json.h"

enum {
	MAX_NAME_WIDTH = 84,
	MAX_ALIASES_LENGTH = 2000,
};

void kp_put_html_string(const char *text, struct kp_writer *writer)
{
	KP_AUTO_FREE char *shown = text ? kp_escaped(text, KP_ESCAPE_CONTROLS) : NULL;
	if (!text)
		fputs("null", writer->out);
	else
		kp_json_put(shown ? kp_json_text(shown) : NULL, true, writer);
}

void kp_put_html_brief(const char *text, struct kp_writer *writer)
{
	KP_AUTO_FREE char *brief = kp_escaped(text, KP_ESCAPE_CONTROLS);
	if (brief)
		kp_shorten_name(brief, MAX_NAME_WIDTH);
	kp_json_put(brief ? kp_json_text(brief) : NULL, true, writer);
}

static void put_cell(struct kp_cell cell, struct kp_writer *writer)
{
	if (cell.type == KP_CELL_EMPTY || cell.type == KP_CELL_TEXT)
		kp_put_html_string(cell.type == KP_CELL_TEXT ? cell.text : NULL, writer);
	else if (cell.type == KP_CELL_PERCENT) /* The script sums many small shares. */
		fprintf(writer->out, "%.6g", cell.percent);
	else
		fprintf(writer->out, cell.type == KP_CELL_ADDRESS ? "\"%s\"" : "%s",
			kp_format_cell(cell).text);
}

/* A path is given once, with its module, and not again with each function. */
static bool is_wanted(const struct kp_column *column, bool paths)
{
	return paths || column != &kp_path_field.column;
}

static void put_table(struct kp_groups *groups, bool paths, struct kp_writer *writer)
{
	kp_groups_limit(groups, 0);
	struct kp_rows rows = kp_groups_rows(groups);
	fprintf(writer->out, "{\"cut\":%zu,\"columns\":[", rows.omitted.count);
	for (size_t i = 0; i < rows.column_count; i++) {
		const struct kp_column *column = rows.columns[i];
		if (is_wanted(column, paths))
			fprintf(writer->out, "%s\"%s\"", i ? "," : "", column->name);
	}
	fputs("],\"rows\":[", writer->out);
	for (size_t row = 0; row < rows.row_count; row++) {
		fputs(row ? ",\n" : "", writer->out);
		for (size_t i = 0; i < rows.column_count; i++) {
			if (!is_wanted(rows.columns[i], paths))
				continue;
			fputc(i ? ',' : '[', writer->out);
			put_cell(rows.cell(rows.source, row, i), writer);
		}
		fputc(']', writer->out);
	}
	fputs("]}", writer->out);
}

/* For each function, writes its index in the profile, the row of its module, its kind, the mark
 * that follows its name and, if the name is long, a brief name. */
static void put_links(const struct kp_section *section, const struct kp_groups *modules,
		      const struct kp_groups *functions)
{
	const struct kp_view *view = section->view;
	struct kp_writer *writer = section->writer;
	KP_AUTO(kp_idmap_destroy_p) struct kp_idmap *rows = kp_idmap_create(sizeof(ptrdiff_t));
	KP_EACH(group, &modules->rows) {
		ptrdiff_t *index =
			rows ? kp_idmap_insert(rows, kp_view_module_identity(view, group->bin))
			     : NULL;
		if (index)
			*index = group - modules->rows.items;
		writer->failed |= !index;
	}
	for (size_t i = 0; i < functions->rows.count && !writer->failed; i++) {
		const struct kp_bin *bin = functions->rows.items[i].bin;
		const ptrdiff_t *module =
			rows ? kp_idmap_find(rows, kp_view_module_identity(view, bin)) : NULL;
		fprintf(writer->out, "%s[%" PRId32 ",%td,\"%s\",", i ? "," : "",
			(int32_t)kp_bin_site(view->profile, bin)->function, module ? *module : -1,
			kp_frame_kind_name(kp_frame_kind_of(view, bin)));
		kp_put_html_string(kp_view_name_mark(view, bin, MAX_NAME_WIDTH), writer);
		const char *name = kp_view_function_name(view, bin);
		if (name && strlen(name) > MAX_NAME_WIDTH) {
			fputc(',', writer->out);
			kp_put_html_brief(name, writer);
		}
		fputc(']', writer->out);
	}
}

static void put_buckets(const struct kp_section *section)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups buckets;
	kp_section_groups(section, "bucket", (struct kp_selection){ .test = kp_is_zoomed },
			  &buckets);
	const char *lead = "";
	KP_EACH(group, &buckets.rows) {
		uint64_t address;
		if (!group->value.hits || !kp_view_bucket(section->view, group->bin, &address))
			continue;
		fprintf(section->writer->out, "%s[%" PRIu32 ",\"0x%" PRIx64 "\",%" PRIu64 ",%.6g]",
			lead, kp_bin_site(section->view->profile, group->bin)->function, address,
			group->value.hits, group->percent);
		lead = ",";
	}
}

/* Lists the functions that share a group's code, if the mark has only their number. */
static char *describe_aliases(const struct kp_section *section, const struct kp_group *group)
{
	const struct kp_aliases *aliases = kp_view_aliases(section->view, group->bin);
	if (!kp_aliases_distinct(aliases) || kp_aliases_fit_in_mark(aliases, MAX_NAME_WIDTH))
		return NULL;
	const char *names = kp_alias_text(section->view->profile, aliases, aliases->distinct,
					  MAX_ALIASES_LENGTH);
	section->writer->failed |= !names;
	return kp_writer_format(section->writer, "shares its code with %s", names ?: "");
}

static void put_clues(const struct kp_section *section, const struct kp_groups *functions)
{
	const char *lead = "";
	/* Each function needs a search of all the clues, so only the hottest are searched for. */
	const size_t max_rows = 5000;
	for (size_t i = 0; i < functions->rows.count && i < max_rows; i++) {
		const struct kp_group *group = &functions->rows.items[i];
		KP_AUTO_FREE char *clues =
			kp_section_clues(section, group) ?: describe_aliases(section, group);
		if (!clues)
			continue;
		fprintf(section->writer->out, "%s\"%" PRIu32 "\":", lead,
			kp_bin_site(section->view->profile, group->bin)->function);
		kp_json_put(kp_json_text(clues), true, section->writer);
		lead = ",";
	}
}

static void put_code(const struct kp_section *section)
{
	struct kp_writer *writer = section->writer;
	KP_AUTO(kp_groups_deinit) struct kp_groups modules;
	KP_AUTO(kp_groups_deinit) struct kp_groups functions;
	struct kp_selection selection = { kp_is_zoomed,
					  .inclusive = section->view->profile->has_stacks };
	kp_section_groups(section, "module", selection, &modules);
	kp_section_groups(section, "function", selection, &functions);
	fputs("\"modules\":", writer->out);
	put_table(&modules, true, writer);
	fputs(",\n\"functions\":", writer->out);
	put_table(&functions, false, writer);
	fputs(",\n\"links\":[", writer->out);
	put_links(section, &modules, &functions);
	fputs("],\n\"buckets\":[", writer->out);
	put_buckets(section);
	fputs("],\n\"hints\":{", writer->out);
	put_clues(section, &functions);
	fputs("},\n", writer->out);
	kp_put_html_listings(section, &functions);
}

static bool is_in_kernel(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	return kp_context_is_kernel_mode(bin->key.context) && kp_is_zoomed(view, bin, unused);
}

static bool is_in_syscall(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	return kp_is_zoomed(view, bin, unused) && kp_bin_syscall(view->profile, bin);
}

static bool is_in_container(const struct kp_view *view, const struct kp_bin *bin,
			    const void *unused)
{
	const struct kp_cgroup *cgroup = kp_bin_cgroup(view->profile, bin);
	return cgroup && cgroup->container && kp_is_zoomed(view, bin, unused);
}

static void put_breakdowns(const struct kp_section *section, const struct kp_grouping *asked)
{
	static const struct {
		const char *key;
		struct kp_selection selection;
	} breakdowns[] = {
		{ "process", { .test = kp_is_zoomed } },
		{ "thread", { .test = kp_is_zoomed } },
		{ "driver", { .test = is_in_kernel } },
		{ "context", { .test = kp_is_zoomed } },
		{ "cgroup", { .test = kp_is_zoomed } },
		{ "syscall", { .test = is_in_syscall } },
		{ "container", { .test = is_in_container } },
	};
	struct kp_writer *writer = section->writer;
	for (size_t i = 0; i < KP_COUNT(breakdowns); i++) {
		KP_AUTO(kp_groups_deinit) struct kp_groups groups;
		kp_section_groups(section, breakdowns[i].key, breakdowns[i].selection, &groups);
		fprintf(writer->out, "%s\"%s\":", i ? ",\n" : "", breakdowns[i].key);
		put_table(&groups, true, writer);
	}
	if (section->view->profile->has_stacks) {
		KP_AUTO(kp_groups_deinit) struct kp_groups groups;
		kp_section_groups(section, "module,caller",
				  (struct kp_selection){ .test = kp_is_zoomed }, &groups);
		fputs(",\n\"caller\":", writer->out);
		put_table(&groups, false, writer);
	}
	if (!asked || !asked->count)
		return;
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	struct kp_selection selection = { kp_is_zoomed, .one_event = true,
					  .event = section->event };
	struct kp_error ignored;
	writer->failed |= kp_groups_init(&groups, section->view, asked, selection, &ignored) != 0;
	fputs(",\n\"asked\":", writer->out);
	put_table(&groups, true, writer);
}

static void put_notes(const struct kp_view *view, struct kp_writer *writer)
{
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_view(view);
	writer->failed |= notes.failed;
	KP_EACH(note, &notes.list) {
		fprintf(writer->out,
			"%s{\"urgent\":%s,\"text\":", note == notes.list.items ? "" : ",",
			note->urgent ? "true" : "false");
		kp_put_html_string(note->text, writer);
		fputs(",\"advice\":", writer->out);
		kp_json_put(kp_json_text(note->advice ?: ""), true, writer);
		fputc('}', writer->out);
	}
}

void kp_put_html_data(const struct kp_format_input *input, struct kp_writer *writer)
{
	const struct kp_view *view = input->view;
	KP_AUTO_FREE char *sampled = kp_describe_events(view->profile);
	fputs("{\"summary\":", writer->out);
	writer->failed |= !sampled;
	kp_json_put(kp_summary(view), true, writer);
	fputs(",\n\"sampled\":", writer->out);
	kp_put_html_string(sampled, writer);
	fputs(",\n\"skid\":", writer->out);
	kp_put_html_string(kp_skid_explanation, writer);
	fputs(",\n\"notes\":[", writer->out);
	put_notes(view, writer);
	fprintf(writer->out, "],\n\"mainEvent\":%u,\n\"events\":[", (unsigned int)view->main_event);
	for (size_t event = 0; event < view->profile->event_count; event++) {
		struct kp_section section = { view, writer, (uint8_t)event };
		fputs(event ? ",\n{" : "{", writer->out);
		put_code(&section);
		fputs(",\n\"breakdowns\":{", writer->out);
		put_breakdowns(&section, input->grouping);
		fputs("}}", writer->out);
	}
	fputs("]}", writer->out);
}
