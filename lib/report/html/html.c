/* The html format: web/page.html, with each {{slot}} filled. Its script makes the tables from the
 * data, a screenful at a time, so a large profile opens as fast as its JSON can be parsed. */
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

/* Only kprof's own files may run, so a name that did get loose as markup could do nothing. */
static void put_sources(const struct kp_format_input *drawing, struct kp_writer *page)
{
	(void)drawing;
	fputs("style-src", page->out);
	for (const struct kp_embedded *const *file = styles; *file; file++)
		fprintf(page->out, " '%s'", (*file)->digest);
	fputs("; script-src", page->out);
	for (const struct kp_embedded *const *file = scripts; *file; file++)
		fprintf(page->out, " '%s'", (*file)->digest);
}

static void put_styles(const struct kp_format_input *drawing, struct kp_writer *page)
{
	(void)drawing;
	for (const struct kp_embedded *const *file = styles; *file; file++)
		fprintf(page->out, "<style>%s</style>\n", (*file)->text);
}

static void put_scripts(const struct kp_format_input *drawing, struct kp_writer *page)
{
	(void)drawing;
	for (const struct kp_embedded *const *file = scripts; *file; file++)
		fprintf(page->out, "<script>%s</script>\n", (*file)->text);
}

static void put_title(const struct kp_format_input *drawing, struct kp_writer *page)
{
	const struct kp_run *run = &drawing->view->profile->run;
	kp_put_markup(run->target, page);
	fputs(*run->host ? " on " : "", page->out);
	kp_put_markup(run->host, page);
}

static void put_command(const struct kp_format_input *drawing, struct kp_writer *page)
{
	kp_put_markup(drawing->view->profile->run.command_line, page);
}

static void put_text_report(const struct kp_format_input *drawing, struct kp_writer *page)
{
	KP_AUTO_FREE char *text = NULL;
	size_t size;
	struct kp_writer lines = { .out = open_memstream(&text, &size), .width = TEXT_WIDTH };
	if (lines.out)
		kp_write_full_report(drawing->view, &lines);
	page->failed |= !lines.out || !kp_finish_text(lines.out, &text) || lines.failed;
	for (char *rest = text; rest && *rest;) {
		kp_put_markup(strsep(&rest, "\n"), page);
		fputc('\n', page->out);
	}
}

static void put_flames(const struct kp_format_input *drawing, struct kp_writer *page)
{
	if (!drawing->view->profile->has_stacks)
		return;
	KP_AUTO(kp_calltrees_deinit) kp_calltrees forest;
	struct kp_error ignored;
	page->failed |=
		kp_calltrees_init(&forest, NULL, drawing->view, drawing->grouping, &ignored) != 0;
	for (size_t i = 0; i < forest.count && !page->failed; i++)
		kp_draw_flame(&forest.items[i], 0, page);
}

static const struct slot {
	const char *name;
	void (*fill)(const struct kp_format_input *drawing, struct kp_writer *page);
} slots[] = {
	{ "{{sources}}", put_sources },   { "{{styles}}", put_styles },
	{ "{{title}}", put_title },       { "{{command}}", put_command },
	{ "{{text}}", put_text_report },  { "{{flames}}", put_flames },
	{ "{{data}}", kp_put_html_data }, { "{{scripts}}", put_scripts },
};

int kp_draw_html(const struct kp_format_input *drawing, struct kp_writer *page,
		 struct kp_error *err)
{
	for (const char *at = kp_web_page_html.text; *at && !page->failed;) {
		const struct slot *slot = slots;
		while (slot < slots + KP_COUNT(slots) && !kp_starts_with(at, slot->name))
			slot++;
		if (slot == slots + KP_COUNT(slots)) {
			fputc(*at++, page->out);
		} else {
			slot->fill(drawing, page);
			at += strlen(slot->name);
		}
	}
	return kp_writer_check(page, err);
}
