#include "report/formats.h"

#include <strings.h>

#include "report/flame/flamegraph.h"
#include "report/html/html.h"

const struct kp_format kp_formats[] = {
	{ "text", KP_FORMAT_ROWS | KP_FORMAT_HUMAN, .ops = &kp_text_ops },
	{ "tsv", KP_FORMAT_ROWS, .ops = &kp_tsv_ops },
	{ "csv", KP_FORMAT_ROWS, .ops = &kp_csv_ops },
	{ "json", KP_FORMAT_ROWS | KP_FORMAT_SUMMARY, .ops = &kp_json_ops },
	{ "jsonl", KP_FORMAT_ROWS, .ops = &kp_jsonl_ops },
	{ "folded", KP_FORMAT_VIEW | KP_FORMAT_STACKS | KP_FORMAT_DIFF, .draw = kp_draw_folded },
	{ "svg", KP_FORMAT_VIEW | KP_FORMAT_STACKS | KP_FORMAT_DIFF | KP_FORMAT_PLOT,
	  .draw = kp_draw_svg },
	{ "html", KP_FORMAT_VIEW | KP_FORMAT_CODE, .draw = kp_draw_html },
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

void kp_hint_formats(struct kp_error *err, const char *lead, unsigned int capabilities)
{
	kp_hint(err, "%s", lead);
	for (const struct kp_format *format = kp_formats; format->name; format++) {
		if (kp_format_has(format, capabilities))
			kp_hint_append(err, format->name);
	}
}

int kp_write_rows(const struct kp_format *format, const struct kp_rows *rows,
		  struct kp_writer *writer, struct kp_error *err)
{
	if (format->ops->begin && !rows->continued)
		format->ops->begin(rows, writer);
	format->ops->rows(rows, writer);
	if (format->ops->end && !rows->unfinished)
		format->ops->end(rows, writer);
	return kp_writer_check(writer, err);
}
