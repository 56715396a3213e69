#include "report/text/section.h"

#include "base/clock.h"
#include "base/text.h"

enum {
	MIN_LISTED_PERCENT = 5 /* for a comm after the first */
};

void kp_section_groups(const struct kp_section *section, const char *keys,
		       struct kp_selection selection, struct kp_groups *groups)
{
	selection.event = section->event;
	if (!kp_groups_init_by(groups, section->view, keys, selection))
		section->writer->failed = true;
}

void kp_section_groups_by(const struct kp_section *section, const struct kp_field *field,
			  struct kp_selection selection, struct kp_groups *groups)
{
	selection.one_event = true;
	selection.event = section->event;
	section->writer->failed |=
		!kp_groups_init_by_field(groups, section->view, field, selection);
}

/* Lists as many comms as fit, since a shortened comm is of little use. */
static void put_comms(const struct kp_groups *comms, size_t room, FILE *out)
{
	uint64_t whole = kp_groups_total(comms).value.weight;
	size_t listed = 0;
	KP_EACH(group, &comms->rows) {
		const char *name = kp_view_comm_family(comms->view, group->bin);
		double percent = kp_percent(group->value.weight, whole);
		size_t width = (size_t)ftell(out) + strlen(name) + strlen(",  50%, 9 others");
		if (listed && (width > room || percent < MIN_LISTED_PERCENT))
			break;
		fprintf(out, "%s%s", listed++ ? ", " : "", name);
		if (percent >= 99.5)
			return;
		fprintf(out, " %.0f%%", percent);
	}
	if (listed < comms->rows.count && (size_t)ftell(out) + strlen(", 9 others") <= room)
		fprintf(out, ", %s", kp_counted(comms->rows.count - listed, "other").text);
}

void kp_section_add_comms(const struct kp_section *section, struct kp_text_table *table,
			  struct kp_selection selection, size_t room)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups comms;
	kp_section_groups_by(section, &kp_comm_field, selection, &comms);
	KP_AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (out)
		put_comms(&comms, room, out);
	section->writer->failed |= !out || !kp_close_memstream(out, &text);
	kp_text_table_text(table, text ?: "");
}

bool kp_section_is_clock(const struct kp_section *section)
{
	return kp_measures_time(&section->view->profile->events[section->event]);
}

const char *kp_section_weight_title(const struct kp_section *section)
{
	return kp_section_is_clock(section) ? "msec" : "Events";
}

struct kp_number_text kp_section_weight(const struct kp_section *section,
					const struct kp_group *group)
{
	uint64_t weight = group->value.weight;
	return kp_format_count(kp_section_is_clock(section) ? kp_milliseconds(weight)
							    : (double)weight);
}

struct kp_module_label kp_section_module_label(const struct kp_section *section,
					       const struct kp_bin *bin)
{
	const struct kp_profile *profile = section->view->profile;
	const struct kp_module *module = bin ? kp_bin_module(profile, bin) : NULL;
	const char *name = bin ? kp_view_module_name(section->view, bin) : "";
	bool other_build = false;
	size_t same_id = 0; /* files that had this path and build id */
	size_t ordinal = 0;
	if (module && module->kind == KP_MODULE_FILE) {
		KP_EACH(other, &profile->catalog.modules) {
			if (other->name != module->name)
				continue;
			if (other->path != module->path)
				name = module->path;
			else if (!kp_build_id_equal(&other->build_id, &module->build_id))
				other_build = module->build_id.size;
			else if (other == module)
				ordinal = ++same_id;
			else
				same_id += kp_fingerprints_conflict(&other->fingerprint,
								    &module->fingerprint);
		}
	}
	struct kp_module_label label;
	if (same_id > 1)
		snprintf(label.text, sizeof label.text, "%s (build %.8s, file %zu)", name,
			 kp_build_id_format(&module->build_id).hex, ordinal);
	else if (other_build)
		snprintf(label.text, sizeof label.text, "%s (build %.8s)", name,
			 kp_build_id_format(&module->build_id).hex);
	else
		snprintf(label.text, sizeof label.text, "%s", name);
	return label;
}

void kp_section_add_inclusive(struct kp_text_table *table, const struct kp_groups *groups,
			      const struct kp_group *group)
{
	if (groups->inclusive && group->bin)
		kp_text_table_percent(table, group->inclusive_percent);
	else
		kp_text_table_text(table, "");
}

void kp_section_add_function(const struct kp_section *section, struct kp_text_table *table,
			     const struct kp_groups *groups, const struct kp_group *group)
{
	if (!group->bin) {
		kp_text_table_printf(table, "(%s%zu more)",
				     section->view->profile->has_unread_modules ? "at least " : "",
				     groups->rest_count);
		return;
	}
	kp_text_table_printf(table, "%s%s", kp_view_function_name(section->view, group->bin),
			     kp_view_assumed_suffix(section->view, group->bin));
	kp_text_table_mark(table, kp_view_aliases(section->view, group->bin),
			   group->percent >= KP_CLUE_PERCENT ||
				   section->view->options->zooms.count);
}

const struct kp_group *kp_section_next_group(const struct kp_groups *groups,
					     const struct kp_group *group)
{
	if (group == &groups->rest)
		return NULL;
	size_t next = group ? (size_t)(group - groups->rows.items) + 1 : 0;
	if (next < groups->rows.count)
		return &groups->rows.items[next];
	return groups->rest_count ? &groups->rest : NULL;
}
