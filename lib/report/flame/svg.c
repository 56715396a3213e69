/* svg.c - the svg format: the report's heading, a flame graph for each event, and the notes. */
#include "base/file.h"
#include "base/text.h"
#include "report/flame/flamegraph.h"
#include "report/output/markup.h"

enum {
	LINE_HEIGHT = 17,
	LINE_LENGTH = 132, /* in characters; this fits the narrowest page that the script makes */
};

enum passage {
	HEADING,
	WARNINGS,
	NOTES,
};

struct canvas {
	struct kp_writer writer;
	const struct kp_format_input *input;
	size_t height; /* of what has been drawn */
};

static void write_passage(const struct kp_format_input *input, const struct kp_view *view,
			  enum passage passage, struct kp_writer *writer)
{
	if (passage == HEADING && input->write_heading) {
		input->write_heading(input->source, writer);
	} else if (passage == HEADING) {
		kp_write_title(view->profile, writer);
		kp_write_sampled(view, writer);
	} else if (input->notes) {
		kp_write_notes(input->notes, passage == WARNINGS, writer);
	} else {
		KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_view(view);
		kp_write_notes(&notes, passage == WARNINGS, writer);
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
		write_passage(canvas->input, view, passage, &lines);
	canvas->writer.failed |=
		!lines.out || !kp_close_memstream(lines.out, &text) || lines.failed;

	FILE *out = canvas->writer.out;
	for (char *rest = text, *line; (line = kp_next_line(&rest));) {
		if (!*line)
			continue;
		canvas->height += LINE_HEIGHT;
		fprintf(out, "<text class=\"prose %s\" x=\"%d\" y=\"%zu\">%s", classes[passage],
			KP_FLAME_MARGIN, canvas->height, lead);
		kp_put_markup(line, &canvas->writer);
		fputs("</text>\n", out);
	}
}

static void draw_passages(struct canvas *canvas, enum passage passage)
{
	const struct kp_format_input *input = canvas->input;
	if (input->old)
		draw_passage(canvas, input->old, "Old  ", passage);
	draw_passage(canvas, input->view, input->old ? "New  " : "", passage);
}

static void draw_body(struct canvas *canvas, const kp_calltrees *trees)
{
	draw_passages(canvas, HEADING);
	draw_passages(canvas, WARNINGS);
	canvas->height += KP_FLAME_MARGIN;
	KP_EACH(tree, trees)
		canvas->height += kp_draw_flame(tree, canvas->height, &canvas->writer);
	draw_passages(canvas, NOTES);
	canvas->height += KP_FLAME_MARGIN;
}

int kp_draw_svg(const struct kp_format_input *input, struct kp_writer *writer, struct kp_error *err)
{
	KP_AUTO(kp_calltrees_deinit) kp_calltrees trees;
	if (kp_calltrees_init(&trees, input->old, input->view, input->grouping, err))
		return -1;

	/* The body is drawn in memory, because the file must start with its height. */
	KP_AUTO_FREE char *body = NULL;
	size_t size;
	struct canvas canvas = { { .out = open_memstream(&body, &size) },
				 input,
				 KP_FLAME_MARGIN / 2 };
	if (!canvas.writer.out)
		return kp_no_memory(err);
	draw_body(&canvas, &trees);
	if (!kp_close_memstream(canvas.writer.out, &body) || canvas.writer.failed)
		return kp_no_memory(err);

	fprintf(writer->out,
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
