/* drivers.c - the section on kernel time by driver or subsystem, and by process. */
#include "base/containers/hash.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/text/section.h"

enum {
	DEFAULT_DRIVERS = 8,
	/* The width of the columns between the first and the last, and of the gaps. */
	MIDDLE_WIDTH = 36,
	/* The section is left out if the kernel has a smaller share of all hits. */
	MIN_KERNEL_PERCENT = 5,
	/* The share of a driver's hits that a context or a further comm needs to be listed. */
	MIN_LISTED_PERCENT = 5,
};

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

static struct kp_cell comm_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	const char *name = kp_view_task_name(&view->profile->catalog.processes, bin->key.process);
	return (struct kp_cell){ KP_CELL_TEXT, .text = name };
}

static uint64_t comm_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	uint64_t hash = 0;
	for (const char *at = comm_cell(view, bin).text; *at; at++)
		hash = kp_hash_mix(hash, (unsigned char)*at);
	return hash;
}

/* Lists as many comms as fit, since a shortened comm is of little use. */
static char *describe_comms(const struct kp_groups *comms, const struct kp_group *driver,
			    size_t room)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	size_t listed = 0;
	KP_EACH(group, &comms->rows) {
		const char *name = comm_cell(comms->view, group->bin).text;
		size_t width = (size_t)ftell(out) + strlen(name) + strlen(",  50%, +10");
		if (listed && (width > room || !is_worth_listing(group->value.weight, driver)))
			break;
		fprintf(out, "%s%s", listed++ ? ", " : "", name);
		if (comms->rows.count > 1)
			fprintf(out, " %.0f%%",
				kp_percent(group->value.weight, driver->value.weight));
	}
	if (listed < comms->rows.count)
		fprintf(out, ", +%zu", comms->rows.count - listed);
	return kp_close_memstream(out, &text);
}

/* Processes are grouped by comm, so that a server's many workers count as one. */
static void add_processes(const struct kp_section *section, struct kp_text_table *table,
			  const kp_bin_list *bins, const struct kp_group *driver, size_t room)
{
	static const struct kp_field comm_field = { .cell = comm_cell, .identity = comm_identity };
	KP_AUTO(kp_groups_deinit) struct kp_groups comms;
	kp_section_groups_by(section, &(struct kp_grouping){ { &comm_field }, 1 },
			     select_driver(bins, driver), &comms);
	KP_AUTO_FREE char *text = describe_comms(&comms, driver, room);
	section->writer->failed |= !text;
	kp_text_table_text(table, text ?: "");
}

static struct label label_of(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_driver *driver = kp_bin_driver(view->profile, bin);
	return (struct label){ driver ? driver->name : kp_view_module_name(view, bin),
			       driver && driver->guessed ? " (guessed)" : "" };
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

void kp_write_drivers(const struct kp_section *section)
{
	static const struct kp_text_column columns[] = {
		{ "Driver", KP_COLUMN_NAME },  { "Hits", KP_COLUMN_NUMBER },
		{ "Total", KP_COLUMN_NUMBER }, { "Context", KP_COLUMN_LABEL },
		{ "Ran in", KP_COLUMN_NAME },
	};
	KP_AUTO_VEC kp_bin_list bins = { 0 };
	merge_bins(section, &bins);
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "driver", (struct kp_selection){ .bins = &bins }, &groups);
	if (kp_groups_total(&groups).percent < MIN_KERNEL_PERCENT)
		return;
	kp_groups_limit(&groups, DEFAULT_DRIVERS);

	kp_writer_section(section->writer,
			  "Kernel mode, by the driver or subsystem that asked for it");
	struct kp_text_table table = KP_TEXT_TABLE(section->writer, columns);
	KP_EACH_GROUP(group, &groups) {
		if (group->bin) {
			struct label label = label_of(section->view, group->bin);
			kp_text_table_printf(&table, "%s%s", label.name, label.mark);
		} else {
			kp_text_table_printf(&table, "(%zu more)", groups.rest_count);
		}
		kp_text_table_count(&table, group->value.hits);
		kp_text_table_percent(&table, group->percent);
		if (group->bin) {
			add_contexts(section, &table, &bins, group);
			add_processes(section, &table, &bins, group,
				      room_for_processes(section, &groups));
		}
		kp_text_table_end_row(&table);
	}
	kp_text_table_finish(&table);
}
