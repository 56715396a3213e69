/* callers.c - the sections that need stacks: callers and callees, and the hottest paths. */
#include "base/containers/hash.h"
#include "base/text.h"
#include "report/output/shorten.h"
#include "report/text/section.h"

enum {
	MAX_FUNCTIONS = 3,
	MAX_CALLERS = 3,
	MAX_CALLEES = 2,
	DEFAULT_PATHS = 5,
	MAX_PATH_FRAMES = 7,
	KERNEL_FRAMES_IN_PATH = 3, /* leaves room for the user frames */
	MAX_NAME_WIDTH = 36,
};

static const double min_percent = 0.5;

static bool same_function(const struct kp_view *view, const struct kp_bin *a,
			  const struct kp_bin *b)
{
	return kp_view_function_identity(view, a) == kp_view_function_identity(view, b);
}

/* Copies of the bins whose stacks include a function, moved to its caller and to its callee. Only
 * its innermost call counts, so that the callers sum to its inclusive hits even in recursion. */
struct neighbours {
	kp_bin_list callers, callees;
};

static void neighbours_deinit(struct neighbours *neighbours)
{
	kp_vec_deinit(&neighbours->callers);
	kp_vec_deinit(&neighbours->callees);
}

static bool find_neighbours(const struct kp_section *section, const struct kp_bin *of,
			    struct neighbours *found)
{
	const struct kp_view *view = section->view;
	KP_EACH(bin, &view->profile->bins) {
		struct kp_bin at = *bin;
		struct kp_bin callee = *bin;
		bool more = true;
		for (; more && !same_function(view, &at, of);
		     more = kp_bin_to_caller(view->profile, &at))
			callee = at;
		if (more && !same_function(view, &callee, of) &&
		    !kp_vec_push(&found->callees, callee))
			return false;
		while (more && same_function(view, &at, of))
			more = kp_bin_to_caller(view->profile, &at);
		if (more && !kp_vec_push(&found->callers, at))
			return false;
	}
	return true;
}

static void add_line(const struct kp_section *section, struct kp_text_table *table,
		     const struct kp_group *group, const char *lead)
{
	bool is_head = !*lead;
	kp_text_table_count(table, (is_head ? group->inclusive : group->value).hits);
	kp_text_table_percent(table, is_head ? group->inclusive_percent : group->percent);
	kp_text_table_text(table, kp_section_module_label(section, group->bin).text);
	kp_text_table_printf(table, "%s%s%s", lead,
			     kp_view_function_name(section->view, group->bin),
			     kp_view_assumed_suffix(section->view, group->bin));
	kp_text_table_mark(table, kp_view_aliases(section->view, group->bin), false);
}

static void add_neighbours(const struct kp_section *section, struct kp_text_table *table,
			   const kp_bin_list *bins, size_t max, const char *lead)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "function", (struct kp_selection){ .bins = bins }, &groups);
	for (size_t i = 0; i < groups.rows.count && i < max; i++) {
		if (groups.rows.items[i].percent >= min_percent)
			add_line(section, table, &groups.rows.items[i], lead);
	}
}

static void write_neighbours(const struct kp_section *section)
{
	static const struct kp_text_column columns[] = {
		{ "Hits", KP_COLUMN_NUMBER },
		{ "% Inclusive", KP_COLUMN_NUMBER },
		{ "Module", KP_COLUMN_NAME },
		{ "Function", KP_COLUMN_NAME },
	};
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "function",
			  (struct kp_selection){ .test = kp_is_busy, .inclusive = true }, &groups);
	if (!groups.rows.count)
		return;
	kp_writer_section(section->writer, "Callers (<) and callees (>) of the hottest functions");

	struct kp_text_table table = KP_TEXT_TABLE(section->writer, columns);
	for (size_t i = 0; i < groups.rows.count && i < MAX_FUNCTIONS; i++) {
		const struct kp_group *group = &groups.rows.items[i];
		if (i && group->percent < min_percent)
			break;
		KP_AUTO(neighbours_deinit) struct neighbours found = { 0 };
		section->writer->failed |= !find_neighbours(section, group->bin, &found);
		add_line(section, &table, group, "");
		add_neighbours(section, &table, &found.callers, MAX_CALLERS, "  < ");
		add_neighbours(section, &table, &found.callees, MAX_CALLEES, "  > ");
	}
	kp_text_table_finish(&table);
}

/* The innermost frames of a stack, which identify a path. */
struct path {
	struct kp_bin steps[MAX_PATH_FRAMES];
	bool skips_after[MAX_PATH_FRAMES];
	size_t length;
};

static struct path path_of(const struct kp_view *view, struct kp_bin at)
{
	struct path path = { .steps = { at }, .length = 1 };
	while (strcmp(kp_view_function_name(view, &at), "main") != 0 &&
	       kp_bin_to_caller(view->profile, &at)) {
		if (same_function(view, &at, &path.steps[path.length - 1]))
			continue;
		const struct kp_module *module = kp_bin_module(view->profile, &at);
		bool in_kernel = module && module->kind == KP_MODULE_KERNEL;
		if (path.length < (in_kernel ? KERNEL_FRAMES_IN_PATH : MAX_PATH_FRAMES)) {
			path.steps[path.length++] = at;
			continue;
		}
		path.skips_after[path.length - 1] = true;
		if (!in_kernel)
			break;
	}
	return path;
}

static uint64_t path_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	struct path path = path_of(view, *bin);
	uint64_t hash = 0;
	for (size_t i = 0; i < path.length; i++)
		hash = kp_hash_mix(hash, kp_view_function_identity(view, &path.steps[i]) + 1);
	return hash;
}

static struct kp_cell path_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_text_cell(kp_view_function_name(view, bin));
}

static char *describe_path(const struct kp_section *section, const struct kp_bin *bin)
{
	struct path path = path_of(section->view, *bin);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	for (size_t i = 0; i < path.length; i++) {
		fputs(i ? " < " : "", out);
		kp_put_shortened(kp_view_function_name(section->view, &path.steps[i]),
				 kp_shorten_name, MAX_NAME_WIDTH, out);
		fputs(kp_view_name_mark(section->view, &path.steps[i], MAX_NAME_WIDTH), out);
		fputs(path.skips_after[i] ? " < ..." : "", out);
	}
	return kp_close_memstream(out, &text);
}

static void write_paths(const struct kp_section *section)
{
	static const struct kp_field path_field = { .cell = path_cell, .identity = path_identity };
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups_by(section, &path_field, (struct kp_selection){ .test = kp_is_busy },
			     &groups);
	kp_groups_limit(&groups, DEFAULT_PATHS);
	if (groups.rows.count)
		kp_writer_section(section->writer, "Hottest paths, from the inside out");
	KP_EACH(group, &groups.rows) {
		KP_AUTO_FREE char *text = describe_path(section, group->bin);
		struct kp_number_text percent = kp_format_percent(group->percent);
		size_t column = strlen("100.0%");
		section->writer->failed |= !text;
		kp_writer_paragraph(section->writer,
				    (struct kp_paragraph){ KP_STYLE_PLAIN,
							   kp_sub_sat(column, strlen(percent.text)),
							   column + 1 },
				    "%s %s", percent.text, text ?: "");
	}
}

void kp_write_callers(const struct kp_section *section)
{
	if (!section->view->profile->has_stacks)
		return;
	write_neighbours(section);
	write_paths(section);
}
