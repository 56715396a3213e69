/* zoom_section.c - the section for one -z: each module's functions, and their buckets or code. */
#include <inttypes.h>

#include "base/file.h"
#include "base/macros.h"
#include "report/text/section.h"

enum {
	DEFAULT_FUNCTIONS = 25,
	DEFAULT_BUCKETS = 32,
	MAX_HISTOGRAMS = 5,
	MAX_PATHS = 10,
	HOT_PERCENT = 5, /* of the module */
	KIB = 1024,
};

/* The part of a profile that one table of the section is about. */
struct focus {
	const struct kp_zoom *zoom;
	const struct kp_bin *module; /* a bin in the module, or NULL for any module */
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
			struct kp_groups *groups)
{
	bool inclusive = section->view->profile->has_stacks && !focus.function;
	kp_section_groups(section, keys,
			  (struct kp_selection){
				  .test = is_in_focus, .context = &focus, .inclusive = inclusive },
			  groups);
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
		{ "Hits", KP_COLUMN_NUMBER }, { "% Function", KP_COLUMN_NUMBER },
		{ "", KP_COLUMN_BAR },
	};
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	group_focus(section, "bucket", (struct focus){ .function = of->bin }, &groups);
	uint64_t tallest = groups.rows.count ? groups.rows.items[0].value.weight : 0;
	kp_groups_limit(&groups, DEFAULT_BUCKETS);
	kp_vec_sort_with(&groups.rows, by_address, section->view->profile);

	struct kp_text_table table = KP_TEXT_TABLE(section->writer, columns);
	table.indent = 2;
	KP_EACH_GROUP(group, &groups) {
		uint64_t bucket;
		if (group->bin && kp_view_bucket(section->view, group->bin, &bucket)) {
			const struct kp_function *function =
				kp_bin_host_function(section->view->profile, group->bin);
			kp_text_table_printf(&table, "%s+0x%" PRIx64, function->name,
					     bucket - function->start);
			kp_text_table_printf(&table, "0x%" PRIx64, bucket);
		} else {
			kp_text_table_printf(&table, "(%zu more)", groups.rest_count);
			kp_text_table_text(&table, "");
		}
		kp_text_table_count(&table, group->value.hits);
		kp_text_table_percent(&table, kp_percent(group->value.weight, of->value.weight));
		kp_text_table_bar(&table,
				  group->bin ? kp_percent(group->value.weight, tallest) : 0);
	}
	fputc('\n', section->writer->out);
	kp_text_table_finish(&table);
}

static void write_functions(const struct kp_section *section, const struct kp_groups *groups)
{
	const struct kp_text_column columns[] = {
		{ "Hits", KP_COLUMN_NUMBER },
		{ kp_section_weight_title(section), KP_COLUMN_NUMBER },
		{ "% Total", KP_COLUMN_NUMBER },
		{ groups->inclusive ? "% Inclusive" : "", KP_COLUMN_NUMBER },
		{ "Size", KP_COLUMN_NUMBER },
		{ "Hits/KiB", KP_COLUMN_NUMBER },
		{ "Function", KP_COLUMN_NAME },
	};
	struct kp_text_table table = KP_TEXT_TABLE(section->writer, columns);
	uint64_t whole = kp_groups_total(groups).value.weight;
	KP_EACH_GROUP(group, groups) {
		const struct kp_function *function =
			group->bin ? kp_bin_function(section->view->profile, group->bin) : NULL;
		kp_text_table_count(&table, group->value.hits);
		kp_text_table_number(&table, kp_section_weight(section, group));
		kp_text_table_percent(&table, group->percent);
		kp_section_add_inclusive(&table, groups, group);
		if (function && function->named_by != KP_NAME_INLINED) {
			double size = (double)(function->end - function->start);
			kp_text_table_count(&table, size);
			double density = (double)group->value.hits * KIB / size;
			if (density < 10)
				kp_text_table_printf(&table, "%.1f", density);
			else
				kp_text_table_count(&table, density);
		} else {
			kp_text_table_text(&table, "");
			kp_text_table_text(&table, "");
		}
		kp_section_add_function(section, &table, groups, group);
		if (kp_percent(group->value.weight, whole) >= HOT_PERCENT)
			kp_section_add_clues(section, &table, group);
	}
	kp_text_table_finish(&table);
}

static void write_module(const struct kp_section *section, const struct kp_zoom *zoom,
			 const struct kp_group *module)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	group_focus(section, "function", (struct focus){ .zoom = zoom, .module = module->bin },
		    &groups);
	kp_groups_limit(&groups, DEFAULT_FUNCTIONS);
	char buckets[64] = "";
	uint64_t bucket_size = section->view->options->bucket_size;
	if (!section->view->options->annotate)
		snprintf(buckets, sizeof buckets, "; buckets of %" PRIu64 " byte%s", bucket_size,
			 kp_plural(bucket_size));
	const struct kp_profile *profile = section->view->profile;
	bool is_helper = !kp_zoom_has_module(zoom, kp_bin_module(profile, module->bin));
	kp_writer_section(section->writer, "Zoom %s%s%s%s%s: %s, %s%s",
			  is_helper ? zoom->module : "", is_helper ? ", in " : "",
			  kp_section_module_label(section, module->bin).text,
			  zoom->function ? ":" : "", zoom->function ?: "",
			  kp_counted(module->value.hits, "hit").text,
			  kp_format_percent(module->percent).text, buckets);
	write_functions(section, &groups);

	KP_AUTO_VEC kp_function_indices annotated = { 0 };
	size_t drawn = 0;
	KP_EACH(group, &groups.rows) {
		bool hot = drawn < MAX_HISTOGRAMS &&
			   (!drawn ||
			    kp_percent(group->value.weight, module->value.weight) >= HOT_PERCENT);
		if (group->value.hits && kp_bin_function(section->view->profile, group->bin) &&
		    (hot || zoom->function)) {
			if (section->view->options->annotate)
				section->writer->failed |= !kp_add_hosts(
					section->view, group->bin, MAX_HISTOGRAMS, &annotated);
			else
				write_histogram(section, group);
			drawn++;
		}
	}
	if (annotated.count)
		kp_write_annotations(section, &annotated);
}

static bool is_zoomed_driver(const struct kp_view *view, const struct kp_bin *bin, const void *zoom)
{
	return kp_zoom_has_driver(zoom, kp_bin_driver(view->profile, bin));
}

static void write_driver_paths(const struct kp_section *section, const struct kp_zoom *zoom)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups drivers;
	kp_section_groups(section, "driver",
			  (struct kp_selection){ .test = is_zoomed_driver, .context = zoom },
			  &drivers);
	KP_EACH(driver, &drivers.rows) {
		KP_AUTO_FREE char *paths = kp_section_driver_paths(section, driver, MAX_PATHS);
		if (paths)
			kp_writer_section(section->writer, "Paths into %s: %s, %s",
					  kp_bin_driver(section->view->profile, driver->bin)->name,
					  kp_counted(driver->value.hits, "hit").text,
					  kp_format_percent(driver->percent).text);
		for (char *rest = paths, *line; (line = kp_next_line(&rest));)
			kp_writer_line(section->writer, KP_STYLE_PLAIN, "%s", line);
	}
}

void kp_write_zoom(const struct kp_section *section, const struct kp_zoom *zoom)
{
	if (!zoom->function)
		write_driver_paths(section, zoom);
	KP_AUTO(kp_groups_deinit) struct kp_groups modules;
	group_focus(section, "module", (struct focus){ .zoom = zoom }, &modules);
	KP_EACH(module, &modules.rows)
		write_module(section, zoom, module);
}
