/* The svg format: the heading of the text report, a flame graph for each event, and the notes. */
#include "base/file.h"
#include "base/text.h"
#include "report/flame/flamegraph.h"
#include "report/output/markup.h"

enum {
	LINE_HEIGHT = 17,
	LINE_LENGTH = 132, /* in characters; it fits the narrowest that the script makes the page */
};

enum passage {
	HEADING,
	WARNINGS,
	NOTES,
};

struct canvas {
	struct kp_writer page;
	const struct kp_format_input *drawing;
	size_t height; /* of what has been drawn */
};

static void write_passage(const struct kp_format_input *drawing, const struct kp_view *view,
			  enum passage passage, struct kp_writer *page)
{
	if (passage == HEADING && drawing->write_heading) {
		drawing->write_heading(drawing->source, page);
	} else if (passage == HEADING) {
		kp_write_heading(view, page);
	} else if (drawing->notes) {
		kp_write_notes(drawing->notes, passage == WARNINGS, page);
	} else {
		KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_view(view);
		kp_write_notes(&notes, passage == WARNINGS, page);
	}
}

/* SVG cannot wrap text, so this takes the lines that a terminal would get. */
static void draw_passage(struct canvas *canvas, const struct kp_view *view, const char *lead,
			 enum passage passage)
{
	static const char *const classes[] = {
		[HEADING] = "heading", [WARNINGS] = "warning", [NOTES] = "note"
	};
	KP_AUTO_FREE char *text = NULL;
	size_t size;
	struct kp_writer lines = { .out = open_memstream(&text, &size), .width = LINE_LENGTH };
	if (lines.out)
		write_passage(canvas->drawing, view, passage, &lines);
	canvas->page.failed |= !lines.out || !kp_finish_text(lines.out, &text) || lines.failed;

	FILE *out = canvas->page.out;
	for (char *rest = text, *line; (line = kp_next_line(&rest));) {
		if (!*line)
			continue;
		canvas->height += LINE_HEIGHT;
		fprintf(out, "<text class=\"prose %s\" x=\"%d\" y=\"%zu\">%s", classes[passage],
			KP_FLAME_MARGIN, canvas->height, lead);
		kp_put_markup(line, &canvas->page);
		fputs("</text>\n", out);
	}
}

static void draw_passages(struct canvas *canvas, enum passage passage)
{
	const struct kp_format_input *drawing = canvas->drawing;
	if (drawing->old)
		draw_passage(canvas, drawing->old, "Old  ", passage);
	draw_passage(canvas, drawing->view, drawing->old ? "New  " : "", passage);
}

static void draw_body(struct canvas *canvas, const kp_calltrees *forest)
{
	draw_passages(canvas, HEADING);
	draw_passages(canvas, WARNINGS);
	canvas->height += KP_FLAME_MARGIN;
	KP_EACH(tree, forest)
		canvas->height += kp_draw_flame(tree, canvas->height, &canvas->page);
	draw_passages(canvas, NOTES);
	canvas->height += KP_FLAME_MARGIN;
}

int kp_draw_svg(const struct kp_format_input *drawing, struct kp_writer *page, struct kp_error *err)
{
	KP_AUTO(kp_calltrees_deinit) kp_calltrees forest;
	if (kp_calltrees_init(&forest, drawing->old, drawing->view, drawing->grouping, err))
		return -1;

	/* The height comes first in the file, and is known last. */
	KP_AUTO_FREE char *body = NULL;
	size_t size;
	struct canvas canvas = { { .out = open_memstream(&body, &size) },
				 drawing,
				 KP_FLAME_MARGIN / 2 };
	if (!canvas.page.out)
		return kp_no_memory(err);
	draw_body(&canvas, &forest);
	if (!kp_finish_text(canvas.page.out, &body) || canvas.page.failed)
		return kp_no_memory(err);

	fprintf(page->out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"sheet\" width=\"%d\" "
		"height=\"%zu\">\n"
		"<title>kprof flame graph</title>\n"
		"<style><![CDATA[\n%s]]></style>\n"
		"<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
		"%s"
		"<script><![CDATA[\n%s]]></script>\n"
		"</svg>\n",
		KP_FLAME_WIDTH, canvas.height, kp_web_flame_css.text, body, kp_web_flame_js.text);
	return 0;
}
