#include "report/output/format.h"

#include <strings.h>

const struct kp_format kp_formats[] = {
	{ .name = "text", .write = kp_write_columns, .for_people = true },
	{ .name = "tsv", .write = kp_write_tsv },
	{ .name = "csv", .write = kp_write_csv },
	{ .name = "json", .write = kp_write_json },
	{ .name = "jsonl", .write = kp_write_jsonl },
	{ .name = "folded", .draw = kp_draw_folded, .needs_stacks = true, .compares = true },
	{ .name = "svg", .draw = kp_draw_svg, .needs_stacks = true, .compares = true },
	{ .name = "html", .draw = kp_draw_html, .annotates = true },
	{ 0 },
};

const struct kp_format *kp_format_find(const char *name)
{
	for (const struct kp_format *format = kp_formats; format->name; format++) {
		if (strcasecmp(format->name, name) == 0)
			return format;
	}
	return NULL;
}
