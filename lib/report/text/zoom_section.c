/* The section for one -z: each module's functions, and the buckets or the code of the hot ones. */
#include <inttypes.h>

#include "base/macros.h"
#include "report/text/section.h"

enum {
	USUAL_FUNCTIONS = 25,
	USUAL_BUCKETS = 32,
	MOST_HISTOGRAMS = 5,
	HOT_PERCENT = 5, /* of the module */
	KIB = 1024,
};

/* The part of a profile that one table of the section is about. */
struct focus {
	const struct kp_zoom *zoom;
	const struct kp_bin *module; /* a bin of it, or NULL for any */
	const struct kp_bin *function;
};

static bool is_in_focus(const struct kp_view *view, const struct kp_bin *bin, const void *context)
{
	const struct focus *focus = context;
	if (focus->function)
		return kp_bin_function(view->profile, bin) ==
		       kp_bin_function(view->profile, focus->function);
	return (!focus->module || kp_view_module_identity(view, bin) ==
					  kp_view_module_identity(view, focus->module)) &&
	       kp_zoom_has_bin(focus->zoom, view->profile, bin);
}

static void group_focus(const struct kp_section *section, const char *keys, struct focus focus,
			struct kp_table *table)
{
	bool inclusive = section->view->profile->has_stacks && !focus.function;
	kp_section_table(section, keys,
			 (struct kp_selection){
				 .test = is_in_focus, .context = &focus, .inclusive = inclusive },
			 table);
}

static int by_address(const void *a, const void *b, void *profile)
{
	return KP_COMPARE(kp_bin_site(profile, ((const struct kp_row *)a)->bin)->address,
			  kp_bin_site(profile, ((const struct kp_row *)b)->bin)->address);
}

static void write_histogram(const struct kp_section *section, const struct kp_row *of)
{
	static const struct kp_grid_column columns[] = {
		{ "Bucket", KP_GRID_NAME, false }, { "Address", KP_GRID_FIGURE, true },
		{ "Hits", KP_GRID_FIGURE, false }, { "Share", KP_GRID_FIGURE, false },
		{ "", KP_GRID_BAR, false },
	};
	KP_AUTO(kp_table_deinit) struct kp_table table;
	group_focus(section, "bucket", (struct focus){ .function = of->bin }, &table);
	uint64_t tallest = table.rows.count ? table.rows.items[0].amount.weight : 0;
	kp_table_cut(&table, USUAL_BUCKETS);
	kp_vec_sort_with(&table.rows, by_address, section->view->profile);

	struct kp_grid grid;
	kp_grid_init(&grid, section->page, columns, KP_COUNT(columns));
	grid.indent = 2;
	KP_EACH_ROW(row, &table) {
		uint64_t bucket;
		if (row->bin && kp_view_bucket(section->view, row->bin, &bucket)) {
			const struct kp_function *function =
				kp_bin_host_function(section->view->profile, row->bin);
			kp_grid_text(&grid, "%s+0x%" PRIx64, function->name,
				     bucket - function->start);
			kp_grid_text(&grid, "0x%" PRIx64, bucket);
		} else {
			kp_grid_text(&grid, "(%zu more)", table.rest_count);
			kp_grid_blank(&grid);
		}
		kp_grid_figure(&grid, kp_figure_count((double)row->amount.hits));
		kp_grid_figure(&grid, kp_figure_percent(
					      kp_percent(row->amount.weight, of->amount.weight)));
		kp_grid_bar(&grid, row->bin ? kp_percent(row->amount.weight, tallest) : 0);
	}
	fputc('\n', section->page->out);
	kp_grid_finish(&grid);
}

static void write_functions(const struct kp_section *section, const struct kp_table *table)
{
	const struct kp_grid_column columns[] = {
		{ "Hits", KP_GRID_FIGURE, false },
		{ kp_section_weight_title(section), KP_GRID_FIGURE, false },
		{ "Total", KP_GRID_FIGURE, false },
		{ table->inclusive ? "Inclusive" : "", KP_GRID_FIGURE, false },
		{ "Size", KP_GRID_FIGURE, false },
		{ "Hits/KiB", KP_GRID_FIGURE, false },
		{ "Function", KP_GRID_NAME, false },
	};
	struct kp_grid grid;
	kp_grid_init(&grid, section->page, columns, KP_COUNT(columns));
	uint64_t whole = kp_table_total(table).amount.weight;
	KP_EACH_ROW(row, table) {
		const struct kp_function *function =
			row->bin ? kp_bin_function(section->view->profile, row->bin) : NULL;
		kp_grid_figure(&grid, kp_figure_count((double)row->amount.hits));
		kp_grid_figure(&grid, kp_section_weight(section, row));
		kp_grid_figure(&grid, kp_figure_percent(row->percent));
		kp_section_add_inclusive(&grid, table, row);
		if (function && function->origin != KP_ORIGIN_INLINED) {
			double size = (double)(function->end - function->start);
			kp_grid_figure(&grid, kp_figure_count(size));
			double density = (double)row->amount.hits * KIB / size;
			if (density < 10)
				kp_grid_text(&grid, "%.1f", density);
			else
				kp_grid_figure(&grid, kp_figure_count(density));
		} else {
			kp_grid_blank(&grid);
			kp_grid_blank(&grid);
		}
		kp_section_add_function(section, &grid, table, row);
		if (kp_percent(row->amount.weight, whole) >= HOT_PERCENT)
			kp_section_add_hint(section, &grid, row);
	}
	kp_grid_finish(&grid);
}

static void write_module(const struct kp_section *section, const struct kp_zoom *zoom,
			 const struct kp_row *module)
{
	KP_AUTO(kp_table_deinit) struct kp_table table;
	group_focus(section, "function", (struct focus){ .zoom = zoom, .module = module->bin },
		    &table);
	kp_table_cut(&table, USUAL_FUNCTIONS);
	char buckets[64] = "";
	uint64_t bucket_size = section->view->options->bucket_size;
	if (!section->view->options->annotate)
		snprintf(buckets, sizeof buckets, "; buckets of %" PRIu64 " byte%s", bucket_size,
			 kp_plural(bucket_size));
	kp_page_section(
		section->page, "Zoom %s%s%s: %s hit%s, %s%s",
		kp_section_module_label(section, module->bin).text, zoom->function ? ":" : "",
		zoom->function ?: "", kp_figure_count((double)module->amount.hits).text,
		kp_plural(module->amount.hits), kp_figure_percent(module->percent).text, buckets);
	write_functions(section, &table);

	KP_AUTO_VEC kp_function_indices annotated = { 0 };
	size_t drawn = 0;
	KP_EACH(row, &table.rows) {
		bool hot = drawn < MOST_HISTOGRAMS &&
			   (!drawn ||
			    kp_percent(row->amount.weight, module->amount.weight) >= HOT_PERCENT);
		if (row->amount.hits && kp_bin_function(section->view->profile, row->bin) &&
		    (hot || zoom->function)) {
			if (section->view->options->annotate)
				section->page->failed |= !kp_add_hosts(section->view, row->bin,
								       MOST_HISTOGRAMS, &annotated);
			else
				write_histogram(section, row);
			drawn++;
		}
	}
	if (annotated.count)
		kp_write_annotations(section, &annotated);
}

void kp_write_zoom(const struct kp_section *section, const struct kp_zoom *zoom)
{
	KP_AUTO(kp_table_deinit) struct kp_table modules;
	group_focus(section, "module", (struct focus){ .zoom = zoom }, &modules);
	KP_EACH(module, &modules.rows)
		write_module(section, zoom, module);
}
