/* containers.c - the section on containers. */
#include "report/text/section.h"

enum {
	DEFAULT_CONTAINERS = 8,
	ROOM_FOR_PROCESSES = 24,
};

/* `like` is a bin in one container, or NULL for any container. */
static bool is_in_container(const struct kp_view *view, const struct kp_bin *bin, const void *like)
{
	const struct kp_cgroup *cgroup = kp_bin_cgroup(view->profile, bin);
	return cgroup && cgroup->container &&
	       (!like || cgroup->container == kp_bin_cgroup(view->profile, like)->container);
}

static void add_throttling(const struct kp_catalog *catalog, struct kp_text_table *table,
			   const char *container)
{
	uint64_t longest = 0;
	KP_EACH(cgroup, &catalog->cgroups) {
		if (cgroup->container == container)
			longest = KP_MAX(longest, cgroup->throttling.time);
	}
	kp_text_table_text(table, longest ? kp_format_time(longest).text : "");
}

static bool any_is_throttled(const struct kp_catalog *catalog)
{
	KP_EACH(cgroup, &catalog->cgroups) {
		if (cgroup->container && cgroup->throttling.time)
			return true;
	}
	return false;
}

void kp_write_containers(const struct kp_section *section)
{
	const struct kp_view *view = section->view;
	const struct kp_catalog *catalog = &view->profile->catalog;
	const struct kp_text_column columns[] = {
		{ "Container", KP_COLUMN_LABEL },
		{ "Host name", KP_COLUMN_NAME },
		{ "Hits", KP_COLUMN_NUMBER },
		{ "% Total", KP_COLUMN_NUMBER },
		{ any_is_throttled(catalog) ? "Throttled" : "", KP_COLUMN_NUMBER },
		{ "Processes", KP_COLUMN_NAME },
	};
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "container", (struct kp_selection){ .test = is_in_container },
			  &groups);
	if (kp_percent(kp_groups_total(&groups).value.weight,
		       view->busy_weight_of[section->event]) < KP_NOTABLE_PERCENT)
		return;
	kp_groups_limit(&groups, DEFAULT_CONTAINERS);

	struct kp_text_table table = KP_TEXT_TABLE(section->writer, columns);
	KP_EACH_GROUP(group, &groups) {
		const struct kp_cgroup *cgroup =
			group->bin ? kp_bin_cgroup(view->profile, group->bin) : NULL;
		if (cgroup)
			kp_text_table_text(&table, kp_view_container(view, cgroup) ?: "");
		else
			kp_text_table_printf(&table, "(%zu more)", groups.rest_count);
		kp_text_table_text(&table, kp_view_container_host(view, cgroup) ?: "");
		kp_text_table_count(&table, group->value.hits);
		kp_text_table_percent(&table, group->percent);
		if (cgroup) {
			add_throttling(catalog, &table, cgroup->container);
			kp_section_add_comms(
				section, &table,
				(struct kp_selection){ is_in_container, .context = group->bin },
				ROOM_FOR_PROCESSES);
		}
		kp_text_table_end_row(&table);
	}
	fputc('\n', section->writer->out);
	kp_text_table_finish(&table);
}
