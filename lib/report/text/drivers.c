/* drivers.c - the section on kernel time by driver or subsystem: in which process, and by which
 * path. */
#include "base/macros.h"
#include "base/text.h"
#include "report/output/shorten.h"
#include "report/query/driver_paths.h"
#include "report/query/syscalls.h"
#include "report/text/section.h"

enum {
	DEFAULT_DRIVERS = 8,
	/* The width of the columns between the first and the last, and of the gaps. */
	MIDDLE_WIDTH = 40,
	MAX_PATHS = 3,
	MAX_STEPS = 5,
	MAX_NAME_WIDTH = 36,
	/* The share of the busy time that a driver needs for its paths to be shown. */
	MIN_PERCENT_FOR_PATHS = 10,
	MIN_HITS_FOR_PATHS = 30,
	/* The share of a driver's hits that a context needs to be listed. */
	MIN_LISTED_PERCENT = 5,
};

#define GUESSED " (guessed)"

struct label {
	const char *name, *mark;
};

static bool is_in_kernel(const struct kp_view *view, const struct kp_bin *bin, const void *unused)
{
	(void)view;
	(void)unused;
	return kp_context_is_kernel_mode(bin->key.context);
}

static bool has_driver(const struct kp_view *view, const struct kp_bin *bin, const void *driver)
{
	return is_in_kernel(view, bin, NULL) && bin->key.driver == *(const uint32_t *)driver;
}

/* Makes one bin for each driver, context and process, so that each row scans few bins. */
static void merge_bins(const struct kp_section *section, kp_bin_list *bins)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "driver,context,process",
			  (struct kp_selection){ .test = is_in_kernel }, &groups);
	KP_EACH(group, &groups.rows)
		section->writer->failed |=
			!kp_vec_push(bins, (struct kp_bin){ group->bin->key, group->value });
}

static struct kp_selection select_driver(const kp_bin_list *bins, const struct kp_group *driver)
{
	return (struct kp_selection){ has_driver, &driver->bin->key.driver, .bins = bins };
}

static bool is_worth_listing(uint64_t weight, const struct kp_group *driver)
{
	return kp_percent(weight, driver->value.weight) >= MIN_LISTED_PERCENT;
}

static void add_contexts(const struct kp_section *section, struct kp_text_table *table,
			 const kp_bin_list *bins, const struct kp_group *driver)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups contexts;
	kp_section_groups(section, "context", select_driver(bins, driver), &contexts);
	char text[sizeof "kernel, softirq, irq"] = "";
	KP_EACH(group, &contexts.rows) {
		size_t used = strlen(text);
		if (is_worth_listing(group->value.weight, driver))
			snprintf(text + used, sizeof text - used, "%s%s", used ? ", " : "",
				 kp_context_name(group->bin->key.context));
	}
	kp_text_table_text(table, text);
}

static void put_entry(const struct kp_driver_path *path, FILE *out)
{
	if (path->syscall && strcmp(path->syscall, KP_FAULT) != 0) {
		kp_put_shortened(path->syscall, kp_shorten, MAX_NAME_WIDTH, out);
		fputs("()", out);
	} else if (path->syscall) {
		fputs("page fault", out);
	} else if (path->context != KP_CONTEXT_KERNEL) {
		fputs(path->context == KP_CONTEXT_IRQ ? "interrupt" : "softirq", out);
	} else {
		fputs("...", out);
	}
}

/* A long path loses its middle, but keeps the place where it enters the driver. */
static void put_path(const struct kp_view *view, const struct kp_driver_path *path, FILE *out)
{
	size_t count = path->steps.count;
	size_t entered = 0;
	while (entered + 1 < count && path->steps.items[entered].key.above_driver)
		entered++;
	put_entry(path, out);
	bool skipped = path->skips_frames && (path->syscall || path->context != KP_CONTEXT_KERNEL);
	for (size_t i = 0; i < count; i++) {
		const struct kp_bin *step = &path->steps.items[i];
		if (i + 1 < count && kp_bin_is_entry_code(view->profile, step))
			continue;
		bool is_kept =
			count <= MAX_STEPS || i + 1 == entered || i == entered || i + 2 >= count;
		if (is_kept) {
			fputs(skipped ? " > ... > " : " > ", out);
			kp_put_shortened(kp_view_function_name(view, step), kp_shorten_name,
					 MAX_NAME_WIDTH, out);
			fputs(kp_view_name_mark(view, step, MAX_NAME_WIDTH), out);
		}
		skipped = !is_kept;
	}
}

char *kp_section_driver_paths(const struct kp_section *section, const struct kp_group *driver,
			      size_t max_count)
{
	const struct kp_view *view = section->view;
	const struct kp_driver *named = kp_bin_driver(view->profile, driver->bin);
	if (!named || kp_driver_is_fallback(named))
		return NULL;
	KP_AUTO(kp_driver_paths_deinit) kp_driver_paths paths;
	section->writer->failed |= !kp_driver_paths_init(&paths, view, driver->bin, max_count);
	char *text = NULL;
	size_t size;
	FILE *out = paths.count ? open_memstream(&text, &size) : NULL;
	if (!out)
		return NULL;
	KP_EACH(path, &paths) {
		double percent = kp_percent(path->weight, view->totals[section->event].weight);
		fprintf(out, "%s via ", kp_format_percent(percent).text);
		put_path(view, path, out);
		fputc('\n', out);
	}
	section->writer->failed |= !kp_close_memstream(out, &text);
	return text;
}

static struct label label_of(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_driver *driver = kp_bin_driver(view->profile, bin);
	if (kp_driver_is_fallback(driver))
		return (struct label){ driver->name, " (other)" };
	return (struct label){ kp_view_code_name(view, bin),
			       driver && driver->guessed ? GUESSED : "" };
}

static size_t room_for_processes(const struct kp_section *section, const struct kp_groups *groups)
{
	size_t widest = 0;
	KP_EACH(group, &groups->rows) {
		struct label label = label_of(section->view, group->bin);
		widest = KP_MAX(widest, strlen(label.name) + strlen(label.mark));
	}
	return kp_sub_sat(section->writer->width, widest + MIDDLE_WIDTH);
}

/* False if the driver has none worth showing. */
static bool add_paths(const struct kp_section *section, struct kp_text_table *table,
		      const struct kp_group *driver)
{
	uint64_t busy = section->view->busy_weight_of[section->event];
	if (!driver->bin || driver->value.hits < MIN_HITS_FOR_PATHS ||
	    kp_percent(driver->value.weight, busy) < MIN_PERCENT_FOR_PATHS)
		return false;
	KP_AUTO_FREE char *paths = kp_section_driver_paths(section, driver, MAX_PATHS);
	if (paths)
		kp_text_table_remark(table, paths);
	return paths;
}

void kp_write_drivers(const struct kp_section *section)
{
	static const struct kp_text_column columns[] = {
		{ "Driver", KP_COLUMN_NAME },    { "Hits", KP_COLUMN_NUMBER },
		{ "% Total", KP_COLUMN_NUMBER }, { "Context", KP_COLUMN_LABEL },
		{ "Processes", KP_COLUMN_NAME },
	};
	KP_AUTO_VEC kp_bin_list bins = { 0 };
	merge_bins(section, &bins);
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "driver", (struct kp_selection){ .bins = &bins }, &groups);
	if (kp_groups_total(&groups).percent < KP_NOTABLE_PERCENT)
		return;
	kp_groups_limit(&groups, DEFAULT_DRIVERS);

	kp_writer_section(section->writer, "Kernel time by driver or subsystem");
	struct kp_text_table table = KP_TEXT_TABLE(section->writer, columns);
	bool has_guess = false;
	bool has_paths = false;
	KP_EACH_GROUP(group, &groups) {
		if (group->bin) {
			struct label label = label_of(section->view, group->bin);
			kp_text_table_printf(&table, "%s%s", label.name, label.mark);
			has_guess |= strcmp(label.mark, GUESSED) == 0;
		} else {
			kp_text_table_printf(&table, "(%zu more)", groups.rest_count);
		}
		kp_text_table_count(&table, group->value.hits);
		kp_text_table_percent(&table, group->percent);
		if (group->bin) {
			add_contexts(section, &table, &bins, group);
			kp_section_add_comms(section, &table, select_driver(&bins, group),
					     room_for_processes(section, &groups));
		}
		kp_text_table_end_row(&table);
		has_paths |= add_paths(section, &table, group);
	}
	kp_text_table_finish(&table);
	if (has_paths)
		kp_writer_line(section->writer, KP_STYLE_PLAIN,
			       "In this table, a driver's row includes the kernel functions that "
			       "it calls.");
	if (has_guess)
		kp_writer_line(
			section->writer, KP_STYLE_PLAIN,
			"(guessed) marks a subsystem that was recognised by the names of its "
			"functions.");
}
