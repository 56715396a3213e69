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
			struct kp_groups *table)
{
	bool inclusive = section->view->profile->has_stacks && !focus.function;
	kp_section_groups(section, keys,
			  (struct kp_selection){
				  .test = is_in_focus, .context = &focus, .inclusive = inclusive },
			  table);
}

static int by_address(const void *a, const void *b, void *profile)
{
	return KP_COMPARE(kp_bin_site(profile, ((const struct kp_group *)a)->bin)->address,
			  kp_bin_site(profile, ((const struct kp_group *)b)->bin)->address);
}

static void write_histogram(const struct kp_section *section, const struct kp_group *of)
{
	static const struct kp_text_column columns[] = {
		{ "Bucket", KP_COLUMN_NAME }, { "Address", KP_COLUMN_NUMBER | KP_COLUMN_MINOR },
		{ "Hits", KP_COLUMN_NUMBER }, { "Share", KP_COLUMN_NUMBER },
		{ "", KP_COLUMN_BAR },
	};
	KP_AUTO(kp_groups_deinit) struct kp_groups table;
	group_focus(section, "bucket", (struct focus){ .function = of->bin }, &table);
	uint64_t tallest = table.rows.count ? table.rows.items[0].value.weight : 0;
	kp_groups_limit(&table, USUAL_BUCKETS);
	kp_vec_sort_with(&table.rows, by_address, section->view->profile);

	struct kp_text_table grid = KP_TEXT_TABLE(section->page, columns);
	grid.indent = 2;
	KP_EACH_GROUP(row, &table) {
		uint64_t bucket;
		if (row->bin && kp_view_bucket(section->view, row->bin, &bucket)) {
			const struct kp_function *function =
				kp_bin_host_function(section->view->profile, row->bin);
			kp_text_table_printf(&grid, "%s+0x%" PRIx64, function->name,
					     bucket - function->start);
			kp_text_table_printf(&grid, "0x%" PRIx64, bucket);
		} else {
			kp_text_table_printf(&grid, "(%zu more)", table.rest_count);
			kp_text_table_text(&grid, "");
		}
		kp_text_table_count(&grid, row->value.hits);
		kp_text_table_percent(&grid, kp_percent(row->value.weight, of->value.weight));
		kp_text_table_bar(&grid, row->bin ? kp_percent(row->value.weight, tallest) : 0);
	}
	fputc('\n', section->page->out);
	kp_text_table_finish(&grid);
}

static void write_functions(const struct kp_section *section, const struct kp_groups *table)
{
	const struct kp_text_column columns[] = {
		{ "Hits", KP_COLUMN_NUMBER },
		{ kp_section_weight_title(section), KP_COLUMN_NUMBER },
		{ "Total", KP_COLUMN_NUMBER },
		{ table->inclusive ? "Inclusive" : "", KP_COLUMN_NUMBER },
		{ "Size", KP_COLUMN_NUMBER },
		{ "Hits/KiB", KP_COLUMN_NUMBER },
		{ "Function", KP_COLUMN_NAME },
	};
	struct kp_text_table grid = KP_TEXT_TABLE(section->page, columns);
	uint64_t whole = kp_groups_total(table).value.weight;
	KP_EACH_GROUP(row, table) {
		const struct kp_function *function =
			row->bin ? kp_bin_function(section->view->profile, row->bin) : NULL;
		kp_text_table_count(&grid, row->value.hits);
		kp_text_table_number(&grid, kp_section_weight(section, row));
		kp_text_table_percent(&grid, row->percent);
		kp_section_add_inclusive(&grid, table, row);
		if (function && function->named_by != KP_NAME_INLINED) {
			double size = (double)(function->end - function->start);
			kp_text_table_count(&grid, size);
			double density = (double)row->value.hits * KIB / size;
			if (density < 10)
				kp_text_table_printf(&grid, "%.1f", density);
			else
				kp_text_table_count(&grid, density);
		} else {
			kp_text_table_text(&grid, "");
			kp_text_table_text(&grid, "");
		}
		kp_section_add_function(section, &grid, table, row);
		if (kp_percent(row->value.weight, whole) >= HOT_PERCENT)
			kp_section_add_clues(section, &grid, row);
	}
	kp_text_table_finish(&grid);
}

static void write_module(const struct kp_section *section, const struct kp_zoom *zoom,
			 const struct kp_group *module)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups table;
	group_focus(section, "function", (struct focus){ .zoom = zoom, .module = module->bin },
		    &table);
	kp_groups_limit(&table, USUAL_FUNCTIONS);
	char buckets[64] = "";
	uint64_t bucket_size = section->view->options->bucket_size;
	if (!section->view->options->annotate)
		snprintf(buckets, sizeof buckets, "; buckets of %" PRIu64 " byte%s", bucket_size,
			 kp_plural(bucket_size));
	kp_writer_section(section->page, "Zoom %s%s%s: %s, %s%s",
			  kp_section_module_label(section, module->bin).text,
			  zoom->function ? ":" : "", zoom->function ?: "",
			  kp_counted(module->value.hits, "hit").text,
			  kp_format_percent(module->percent).text, buckets);
	write_functions(section, &table);

	KP_AUTO_VEC kp_function_indices annotated = { 0 };
	size_t drawn = 0;
	KP_EACH(row, &table.rows) {
		bool hot = drawn < MOST_HISTOGRAMS &&
			   (!drawn ||
			    kp_percent(row->value.weight, module->value.weight) >= HOT_PERCENT);
		if (row->value.hits && kp_bin_function(section->view->profile, row->bin) &&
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
	KP_AUTO(kp_groups_deinit) struct kp_groups modules;
	group_focus(section, "module", (struct focus){ .zoom = zoom }, &modules);
	KP_EACH(module, &modules.rows)
		write_module(section, zoom, module);
}
