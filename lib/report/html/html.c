/* html.c - fill each {{slot}} of web/page.html.
 *
 * The page's script builds the tables from JSON, a screenful at a time, so a large profile opens as
 * fast as its JSON can be parsed.
 */
#include "report/html/html.h"

#include "base/macros.h"
#include "base/text.h"
#include "report/flame/flamegraph.h"
#include "report/output/markup.h"

enum {
	TEXT_WIDTH = 120
};

static const struct kp_embedded *const styles[] = { &kp_web_flame_css, &kp_web_page_css, NULL };
static const struct kp_embedded *const scripts[] = { &kp_web_flame_js, &kp_web_table_js,
						     &kp_web_code_js, &kp_web_page_js, NULL };

/* The Content-Security-Policy allows only kprof's own files, so even a name that escaped as markup
 * could not run. */
static void put_sources(const struct kp_format_input *input, struct kp_writer *writer)
{
	(void)input;
	fputs("style-src", writer->out);
	for (const struct kp_embedded *const *file = styles; *file; file++)
		fprintf(writer->out, " '%s'", (*file)->digest);
	fputs("; script-src", writer->out);
	for (const struct kp_embedded *const *file = scripts; *file; file++)
		fprintf(writer->out, " '%s'", (*file)->digest);
}

static void put_styles(const struct kp_format_input *input, struct kp_writer *writer)
{
	(void)input;
	for (const struct kp_embedded *const *file = styles; *file; file++)
		fprintf(writer->out, "<style>%s</style>\n", (*file)->text);
}

static void put_scripts(const struct kp_format_input *input, struct kp_writer *writer)
{
	(void)input;
	for (const struct kp_embedded *const *file = scripts; *file; file++)
		fprintf(writer->out, "<script>%s</script>\n", (*file)->text);
}

static void put_title(const struct kp_format_input *input, struct kp_writer *writer)
{
	const struct kp_run *run = &input->view->profile->run;
	kp_put_markup(run->target, writer);
	fputs(*run->host ? " on " : "", writer->out);
	kp_put_markup(run->host, writer);
}

static void put_command(const struct kp_format_input *input, struct kp_writer *writer)
{
	kp_put_markup(input->view->profile->run.command_line, writer);
}

static void put_text_report(const struct kp_format_input *input, struct kp_writer *writer)
{
	KP_AUTO_FREE char *text = NULL;
	size_t size;
	struct kp_writer lines = { .out = open_memstream(&text, &size), .width = TEXT_WIDTH };
	if (lines.out)
		kp_write_full_report(input->view, &lines);
	writer->failed |= !lines.out || !kp_close_memstream(lines.out, &text) || lines.failed;
	for (char *rest = text; rest && *rest;) {
		kp_put_markup(strsep(&rest, "\n"), writer);
		fputc('\n', writer->out);
	}
}

static void put_flames(const struct kp_format_input *input, struct kp_writer *writer)
{
	if (!input->view->profile->has_stacks)
		return;
	KP_AUTO(kp_calltrees_deinit) kp_calltrees trees;
	struct kp_error ignored;
	writer->failed |=
		kp_calltrees_init(&trees, NULL, input->view, input->grouping, &ignored) != 0;
	for (size_t i = 0; i < trees.count && !writer->failed; i++)
		kp_draw_flame(&trees.items[i], 0, writer);
}

static const struct slot {
	const char *name;
	void (*fill)(const struct kp_format_input *input, struct kp_writer *writer);
} slots[] = {
	{ "{{sources}}", put_sources },   { "{{styles}}", put_styles },
	{ "{{title}}", put_title },       { "{{command}}", put_command },
	{ "{{text}}", put_text_report },  { "{{flames}}", put_flames },
	{ "{{data}}", kp_put_html_data }, { "{{scripts}}", put_scripts },
};

int kp_draw_html(const struct kp_format_input *input, struct kp_writer *writer,
		 struct kp_error *err)
{
	for (const char *at = kp_web_page_html.text; *at && !writer->failed;) {
		const struct slot *slot = slots;
		while (slot < slots + KP_COUNT(slots) && !kp_starts_with(at, slot->name))
			slot++;
		if (slot == slots + KP_COUNT(slots)) {
			fputc(*at++, writer->out);
		} else {
			slot->fill(input, writer);
			at += strlen(slot->name);
		}
	}
	return kp_writer_check(writer, err);
}
