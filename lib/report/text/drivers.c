/* The section of the text report that says whom kernel time was spent for, and in which process. */
#include "base/macros.h"
#include "base/text.h"
#include "report/text/section.h"

enum {
	USUAL_DRIVERS = 8,
	/* The width of the columns between the first and the last, and of the gaps. */
	MIDDLE_WIDTH = 36,
	/* With less of all hits in the kernel, no driver is the trouble. */
	WORTH_A_TABLE_PERCENT = 5,
	/* Of a driver's hits, for a context or a further process to be listed. */
	WORTH_LISTING_PERCENT = 5,
};

/* A driver's weight in all the processes of one name. */
struct host {
	const char *name;
	uint64_t weight;
};

typedef KP_VEC(struct host) hosts;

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

/* One bin for each driver, context and process, so that a row need not look at them all. */
static void condense(const struct kp_section *section, kp_bin_list *bins)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups table;
	kp_section_groups(section, "driver,context,process",
			  (struct kp_selection){ .test = is_in_kernel }, &table);
	KP_EACH(row, &table.rows)
		section->page->failed |=
			!kp_vec_push(bins, (struct kp_bin){ row->bin->key, row->value });
}

static void split_driver(const struct kp_section *section, const kp_bin_list *bins,
			 const struct kp_group *row, const char *key, struct kp_groups *table)
{
	kp_section_groups(section, key,
			  (struct kp_selection){ .test = has_driver,
						 .context = &row->bin->key.driver,
						 .bins = bins },
			  table);
}

static bool is_worth_listing(uint64_t weight, const struct kp_group *driver)
{
	return kp_percent(weight, driver->value.weight) >= WORTH_LISTING_PERCENT;
}

static void add_contexts(const struct kp_section *section, struct kp_text_table *grid,
			 const kp_bin_list *bins, const struct kp_group *driver)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups contexts;
	split_driver(section, bins, driver, "context", &contexts);
	char text[sizeof "kernel, softirq, irq"] = "";
	KP_EACH(row, &contexts.rows) {
		size_t used = strlen(text);
		if (is_worth_listing(row->value.weight, driver))
			snprintf(text + used, sizeof text - used, "%s%s", used ? ", " : "",
				 kp_context_name(row->bin->key.context));
	}
	kp_text_table_printf(grid, "%s", text);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct host *)a)->name, ((const struct host *)b)->name);
}

static int by_weight(const void *first, const void *second)
{
	const struct host *a = first;
	const struct host *b = second;
	return KP_COMPARE(b->weight, a->weight) ?: by_name(a, b);
}

/* A server's many workers have one name, and are one answer. */
static void find_hosts(const struct kp_section *section, const kp_bin_list *bins,
		       const struct kp_group *driver, hosts *list)
{
	const kp_task_list *names = &section->view->profile->catalog.processes;
	KP_AUTO(kp_groups_deinit) struct kp_groups processes;
	split_driver(section, bins, driver, "process", &processes);
	KP_EACH(row, &processes.rows) {
		struct host host = { kp_view_task_name(names, row->bin->key.process),
				     row->value.weight };
		section->page->failed |= !kp_vec_push(list, host);
	}
	kp_vec_sort(list, by_name);
	size_t kept = 0;
	KP_EACH(host, list) {
		if (kept && by_name(&list->items[kept - 1], host) == 0)
			list->items[kept - 1].weight += host->weight;
		else
			list->items[kept++] = *host;
	}
	list->count = kept;
	kp_vec_sort(list, by_weight);
}

/* Lists as many as fit, since a name that has been shortened is of little use. */
static char *describe_hosts(const hosts *list, const struct kp_group *driver, size_t room)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	size_t listed = 0;
	KP_EACH(host, list) {
		size_t width = (size_t)ftell(out) + strlen(host->name) + strlen(",  50%, +10");
		if (listed && (width > room || !is_worth_listing(host->weight, driver)))
			break;
		fprintf(out, "%s%s", listed++ ? ", " : "", host->name);
		if (list->count > 1)
			fprintf(out, " %.0f%%", kp_percent(host->weight, driver->value.weight));
	}
	if (listed < list->count)
		fprintf(out, ", +%zu", list->count - listed);
	return kp_finish_text(out, &text);
}

static void add_processes(const struct kp_section *section, struct kp_text_table *grid,
			  const kp_bin_list *bins, const struct kp_group *driver, size_t room)
{
	KP_AUTO_VEC hosts list = { 0 };
	find_hosts(section, bins, driver, &list);
	KP_AUTO_FREE char *text = describe_hosts(&list, driver, room);
	section->page->failed |= !text;
	kp_text_table_printf(grid, "%s", text ?: "");
}

static struct label label_of(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_driver *driver = kp_bin_driver(view->profile, bin);
	return (struct label){ driver ? driver->name : kp_view_module_name(view, bin),
			       driver && driver->guessed ? " (guessed)" : "" };
}

static size_t room_for_processes(const struct kp_section *section, const struct kp_groups *table)
{
	size_t widest = 0;
	KP_EACH(row, &table->rows) {
		struct label label = label_of(section->view, row->bin);
		widest = KP_MAX(widest, strlen(label.name) + strlen(label.mark));
	}
	return kp_sub_sat(section->page->width, widest + MIDDLE_WIDTH);
}

void kp_write_drivers(const struct kp_section *section)
{
	static const struct kp_text_table_column columns[] = {
		{ "Driver", KP_COLUMN_NAME, false },  { "Hits", KP_COLUMN_NUMBER, false },
		{ "Total", KP_COLUMN_NUMBER, false }, { "Context", KP_COLUMN_LABEL, false },
		{ "Ran in", KP_COLUMN_NAME, false },
	};
	KP_AUTO_VEC kp_bin_list bins = { 0 };
	condense(section, &bins);
	KP_AUTO(kp_groups_deinit) struct kp_groups table;
	kp_section_groups(section, "driver", (struct kp_selection){ .bins = &bins }, &table);
	if (kp_groups_total(&table).percent < WORTH_A_TABLE_PERCENT)
		return;
	kp_groups_limit(&table, USUAL_DRIVERS);

	kp_writer_section(section->page,
			  "Kernel mode, by the driver or subsystem that asked for it");
	struct kp_text_table grid;
	kp_text_table_init(&grid, section->page, columns, KP_COUNT(columns));
	KP_EACH_GROUP(row, &table) {
		if (row->bin) {
			struct label label = label_of(section->view, row->bin);
			kp_text_table_printf(&grid, "%s%s", label.name, label.mark);
		} else {
			kp_text_table_printf(&grid, "(%zu more)", table.rest_count);
		}
		kp_text_table_number(&grid, kp_format_count((double)row->value.hits));
		kp_text_table_number(&grid, kp_format_percent(row->percent));
		if (row->bin) {
			add_contexts(section, &grid, &bins, row);
			add_processes(section, &grid, &bins, row,
				      room_for_processes(section, &table));
		}
		kp_text_table_end_row(&grid);
	}
	kp_text_table_finish(&grid);
}
