/* The sections that stacks add: who calls the hottest functions, and by which paths. */
#include "base/containers/hash.h"
#include "base/text.h"
#include "report/output/shorten.h"
#include "report/text/section.h"

enum {
	MOST_FUNCTIONS = 3,
	MOST_CALLERS = 3,
	MOST_CALLEES = 2,
	USUAL_PATHS = 5,
	LONGEST_PATH = 7,
	KERNEL_FRAMES_IN_PATH = 3, /* so that a path gets as far as the program that asked */
	LONGEST_NAME = 36,
};

static const double least_percent = 0.5;

static bool same_function(const struct kp_view *view, const struct kp_bin *a,
			  const struct kp_bin *b)
{
	return kp_view_function_identity(view, a) == kp_view_function_identity(view, b);
}

/* Copies of the bins whose stacks hold a function, moved to the frames on each side of it. Only
 * its innermost call counts, so that in recursion too the callers add up to its inclusive hits. */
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

static void add_line(const struct kp_section *section, struct kp_text_table *grid,
		     const struct kp_group *row, const char *lead)
{
	bool is_head = !*lead;
	kp_text_table_count(grid, (is_head ? row->inclusive : row->value).hits);
	kp_text_table_percent(grid, is_head ? row->inclusive_percent : row->percent);
	kp_text_table_text(grid, kp_section_module_label(section, row->bin).text);
	kp_text_table_printf(grid, "%s%s%s", lead, kp_view_function_name(section->view, row->bin),
			     kp_view_assumed_suffix(section->view, row->bin));
}

static void add_neighbours(const struct kp_section *section, struct kp_text_table *grid,
			   const kp_bin_list *bins, size_t most, const char *lead)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups table;
	kp_section_groups(section, "function", (struct kp_selection){ .bins = bins }, &table);
	for (size_t i = 0; i < table.rows.count && i < most; i++) {
		if (table.rows.items[i].percent >= least_percent)
			add_line(section, grid, &table.rows.items[i], lead);
	}
}

static void write_neighbours(const struct kp_section *section)
{
	static const struct kp_text_column columns[] = {
		{ "Hits", KP_COLUMN_NUMBER },
		{ "Inclusive", KP_COLUMN_NUMBER },
		{ "Module", KP_COLUMN_NAME },
		{ "Function", KP_COLUMN_NAME },
	};
	KP_AUTO(kp_groups_deinit) struct kp_groups table;
	kp_section_groups(section, "function",
			  (struct kp_selection){ .test = kp_is_busy, .inclusive = true }, &table);
	if (!table.rows.count)
		return;
	kp_writer_section(section->page, "Callers (<) and callees (>) of the hottest functions");

	struct kp_text_table grid = KP_TEXT_TABLE(section->page, columns);
	for (size_t i = 0; i < table.rows.count && i < MOST_FUNCTIONS; i++) {
		const struct kp_group *row = &table.rows.items[i];
		if (i && row->percent < least_percent)
			break;
		KP_AUTO(neighbours_deinit) struct neighbours found = { 0 };
		section->page->failed |= !find_neighbours(section, row->bin, &found);
		add_line(section, &grid, row, "");
		add_neighbours(section, &grid, &found.callers, MOST_CALLERS, "  < ");
		add_neighbours(section, &grid, &found.callees, MOST_CALLEES, "  > ");
	}
	kp_text_table_finish(&grid);
}

/* The inner part of a stack, which is what tells one path from another. */
struct path {
	struct kp_bin steps[LONGEST_PATH];
	bool skips_after[LONGEST_PATH];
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
		if (path.length < (in_kernel ? KERNEL_FRAMES_IN_PATH : LONGEST_PATH)) {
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
				 kp_shorten_name, LONGEST_NAME, out);
		fputs(kp_view_assumed_suffix(section->view, &path.steps[i]), out);
		fputs(path.skips_after[i] ? " < ..." : "", out);
	}
	return kp_finish_text(out, &text);
}

static void write_paths(const struct kp_section *section)
{
	static const struct kp_field path_field = { .cell = path_cell, .identity = path_identity };
	KP_AUTO(kp_groups_deinit) struct kp_groups table;
	kp_section_groups_by(section, &(struct kp_grouping){ { &path_field }, 1 },
			     (struct kp_selection){ .test = kp_is_busy }, &table);
	kp_groups_limit(&table, USUAL_PATHS);
	if (table.rows.count)
		kp_writer_section(section->page, "Hottest paths, from the inside out");
	KP_EACH(row, &table.rows) {
		KP_AUTO_FREE char *text = describe_path(section, row->bin);
		struct kp_number_text percent = kp_format_percent(row->percent);
		size_t column = strlen("100.0%");
		section->page->failed |= !text;
		kp_writer_paragraph(section->page,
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
