#include "report/flame/flamegraph.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/flame/layout.h"
#include "report/output/markup.h"
#include "report/output/shorten.h"
#include "report/query/significance.h"

/* In pixels. web/flame.js repeats the values that it needs to redraw a box. */
#define CHARACTER_WIDTH 7.25
enum {
	ROW_HEIGHT = 18,
	BASELINE = 13,
	PADDING = 4,
	SWATCH = 12,
	CAPTION_Y = 18,
	LEGEND_Y = 34,
	REMARK_Y = 70,
	BOXES_Y = 80,
	BOXES_WIDTH = KP_FLAME_WIDTH - 2 * KP_FLAME_MARGIN,
};

/* In characters. */
enum {
	MAX_NAME_WIDTH = 240,
	BRIEF_WIDTH = 48, /* in a narrower box, the brief name is cut off at its end */
	MIN_TEXT_WIDTH = 3,
};

enum {
	SHADES = 3
};

/* A box has the style of its enum kp_frame_kind, or one of these. */
enum {
	MERGED = KP_FRAME_KIND_COUNT,
	GREW,
	SHRANK,
	STEADY,
	STYLE_COUNT,
};

static const char *const legends[STYLE_COUNT] = {
	[KP_FRAME_USER] = "user",
	[KP_FRAME_KERNEL] = "kernel",
	[KP_FRAME_JIT] = "JIT",
	[KP_FRAME_UNNAMED] = "unnamed",
	[KP_FRAME_UNNAMED_KERNEL] = "unnamed kernel",
	[KP_FRAME_TRUNCATED] = "stack cut",
	[MERGED] = "merged",
	[GREW] = "share grew",
	[SHRANK] = "share shrank",
	[STEADY] = "within sampling noise",
};

struct painter {
	const struct kp_calltree *tree;
	struct kp_flame_layout layout;
	KP_VEC(const char *) modules; /* in the order in which they were first drawn */
	struct kp_writer *writer;
};

static void put_count(const struct painter *painter, struct kp_count count)
{
	FILE *out = painter->writer->out;
	enum kp_unit unit = painter->tree->unit;
	if (unit == KP_UNIT_BYTES)
		fprintf(out, "%s in ", kp_format_bytes((double)count.units).text);
	else if (unit == KP_UNIT_EVENTS)
		fprintf(out, "%s events in ", kp_format_count((double)count.units).text);
	else if (unit == KP_UNIT_NANOSECONDS && count.units < 10 * KP_MILLISECOND)
		fprintf(out, "%.3f ms in ", kp_milliseconds(count.units));
	else if (unit == KP_UNIT_NANOSECONDS)
		fprintf(out, "%s in ", kp_format_time(count.units).text);
	bool waits = kp_calltree_event(painter->tree)->kind == KP_EVENT_OFF_CPU;
	fputs(kp_counted(count.hits, waits ? "wait" : "hit").text, out);
}

static double percent_of(const struct painter *painter, const struct kp_count *counts,
			 enum kp_side side)
{
	return kp_percent(counts[side].units, painter->tree->whole[side].units);
}

static double change_of(const struct painter *painter, const struct kp_count *counts)
{
	return percent_of(painter, counts, KP_SIDE_NEW) - percent_of(painter, counts, KP_SIDE_OLD);
}

static bool exceeds_noise(const struct painter *painter, const struct kp_flame_box *box)
{
	struct kp_proportion shares[KP_SIDE_COUNT];
	for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++)
		shares[side] = (struct kp_proportion){ percent_of(painter, box->call.total, side),
						       painter->tree->whole[side].hits };
	return kp_exceeds_noise(shares[0], shares[1], painter->layout.list.count);
}

static unsigned int style_of(const struct painter *painter, const struct kp_flame_box *box)
{
	if (!kp_calltree_compares(painter->tree))
		return box->merged ? MERGED : box->call.label.kind;
	if (!exceeds_noise(painter, box))
		return STEADY;
	return change_of(painter, box->call.total) > 0 ? GREW : SHRANK;
}

static const char *class_of(unsigned int style)
{
	static const char *const classes[STYLE_COUNT] = {
		[MERGED] = "merged", [GREW] = "grew", [SHRANK] = "shrank", [STEADY] = "steady"
	};
	return classes[style] ?: kp_frame_kind_name(style);
}

/* In a comparison, a larger change has a deeper shade. Otherwise all the code of a module has one
 * shade, so that a call into a library stands out. */
static unsigned int shade_of(struct painter *painter, const struct kp_flame_box *box)
{
	if (kp_calltree_compares(painter->tree)) {
		double larger = fmax(percent_of(painter, box->call.total, KP_SIDE_NEW),
				     percent_of(painter, box->call.total, KP_SIDE_OLD));
		double part = larger > 0 ? fabs(change_of(painter, box->call.total)) / larger : 0;
		return KP_MIN((unsigned int)(part * SHADES), SHADES - 1U);
	}
	const char *module = box->call.label.module;
	size_t index = 0;
	while (index < painter->modules.count && painter->modules.items[index] != module)
		index++;
	if (index == painter->modules.count)
		painter->writer->failed |= !kp_vec_push(&painter->modules, module);
	return (unsigned int)(index % SHADES);
}

static void put_shares(const struct painter *painter, const struct kp_flame_box *box)
{
	FILE *out = painter->writer->out;
	if (kp_calltree_compares(painter->tree)) {
		for (enum kp_side side = KP_SIDE_COUNT; side--;) {
			fprintf(out, "\n%s: %.2f%%, ", side == KP_SIDE_OLD ? "old" : "new",
				percent_of(painter, box->call.total, side));
			put_count(painter, box->call.total[side]);
		}
		fprintf(out, "\n%+.2f points", change_of(painter, box->call.total));
		if (!box->merged)
			fprintf(out, ", %+.2f in itself", change_of(painter, box->call.self));
		return;
	}
	fprintf(out, "\n%.2f%%, ", percent_of(painter, box->call.total, KP_SIDE_NEW));
	put_count(painter, box->call.total[KP_SIDE_NEW]);
	if (box->call.self[KP_SIDE_NEW].units)
		fprintf(out, "; %.2f%% in itself",
			percent_of(painter, box->call.self, KP_SIDE_NEW));
}

/* Writes as much of a name as fits in a box. web/flame.js does the same when the box is resized. */
static void put_fitted(const struct painter *painter, const char *name, char *brief, double width)
{
	size_t room = (size_t)fmax((width - PADDING) / CHARACTER_WIDTH, 0);
	if (room < MIN_TEXT_WIDTH)
		return;
	if (kp_text_width(name) <= room) {
		kp_put_markup(name, painter->writer);
		return;
	}
	bool cut = kp_text_width(brief) > room;
	if (cut)
		brief[kp_fitting_length(brief, room - 1)] = '\0';
	kp_put_markup(brief, painter->writer);
	fputs(cut ? "…" : "", painter->writer->out);
}

/* Replaces *name with a copy that ends in the mark of the box's aliases. */
static void append_mark(const struct painter *painter, const struct kp_flame_box *box, size_t room,
			char **name)
{
	if (!kp_aliases_distinct(box->call.label.aliases))
		return;
	KP_AUTO_FREE char *mark = kp_aliases_mark(box->call.label.aliases, room);
	KP_AUTO_FREE char *shown = mark ? kp_escaped(mark, KP_ESCAPE_CONTROLS) : NULL;
	char *marked = shown ? kp_writer_format(painter->writer, "%s%s", *name, shown) : NULL;
	painter->writer->failed |= !marked;
	if (!marked)
		return;
	free(*name);
	*name = marked;
}

static void put_box(struct painter *painter, const struct kp_flame_box *box)
{
	FILE *out = painter->writer->out;
	char more[sizeof(struct kp_number_text)];
	snprintf(more, sizeof more, "(%" PRIu32 " more)", box->merged);
	KP_AUTO_FREE char *name =
		kp_escaped(box->merged ? more : box->call.label.name, KP_ESCAPE_CONTROLS);
	KP_AUTO_FREE char *brief = name ? strdup(name) : NULL;
	if (!brief) {
		painter->writer->failed = true;
		return;
	}
	kp_shorten_name(name, MAX_NAME_WIDTH);
	kp_trim_name(brief);
	kp_shorten(brief, BRIEF_WIDTH);
	append_mark(painter, box, MAX_NAME_WIDTH, &name);
	append_mark(painter, box, kp_sub_sat(BRIEF_WIDTH, kp_text_width(brief)), &brief);

	fprintf(out, "<g class=\"%s s%u\" data-box=\"%" PRIu32 " %.8g %.6g\"",
		class_of(style_of(painter, box)), shade_of(painter, box), box->call.depth,
		box->left, box->width);
	if (strcmp(name, brief) != 0) {
		fputs(" data-brief=\"", out);
		kp_put_markup(brief, painter->writer);
		fputc('"', out);
	}
	fputs("><title>", out);
	kp_put_markup(name, painter->writer);
	if (box->call.label.module) {
		fputs("\nin ", out);
		kp_put_markup(box->call.label.module, painter->writer);
	}
	put_shares(painter, box);

	double x = KP_FLAME_MARGIN + box->left * BOXES_WIDTH;
	double width = box->width * BOXES_WIDTH;
	uint32_t y = BOXES_Y + box->call.depth * ROW_HEIGHT;
	/* A gap separates the boxes, but must not take all of a narrow box. */
	fprintf(out,
		"</title><rect x=\"%.1f\" y=\"%" PRIu32 "\" width=\"%.2f\" height=\"%d\"/>"
		"<text x=\"%.1f\" y=\"%" PRIu32 "\">",
		x, y, width - fmin(1, width / 4), ROW_HEIGHT - 1, x + PADDING, y + BASELINE);
	put_fitted(painter, name, brief, width);
	fputs("</text></g>\n", out);
}

static void put_caption(const struct painter *painter)
{
	const struct kp_calltree *tree = painter->tree;
	const struct kp_count *total = painter->layout.root.total;
	FILE *out = painter->writer->out;
	fprintf(out, "<text class=\"caption\" x=\"%d\" y=\"%d\">", KP_FLAME_MARGIN, CAPTION_Y);
	kp_put_markup(kp_calltree_event(tree)->name, painter->writer);
	fputs(": ", out);
	if (kp_calltree_compares(tree)) {
		put_count(painter, total[KP_SIDE_OLD]);
		fputs(" before, ", out);
	}
	put_count(painter, total[KP_SIDE_NEW]);
	if (kp_calltree_compares(tree))
		fputs(" after", out);
	const char *lead = ", in stacks through ";
	KP_EACH(zoom, &tree->source.views[KP_SIDE_NEW]->options->zooms) {
		fputs(lead, out);
		kp_put_markup(zoom->text, painter->writer);
		lead = " or ";
	}
	fputs("</text>\n", out);
}

/* Only the styles that the graph uses get an entry. */
static void put_legend(const struct painter *painter)
{
	FILE *out = painter->writer->out;
	bool used[STYLE_COUNT] = { 0 };
	KP_EACH(box, &painter->layout.list)
		used[style_of(painter, box)] = true;
	int x = KP_FLAME_MARGIN;
	fputs("<g class=\"legend\">\n", out);
	for (unsigned int style = 0; style < STYLE_COUNT; style++) {
		if (!used[style] || !legends[style])
			continue;
		fprintf(out,
			"<g class=\"%s s1\"><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\"/>"
			"<text x=\"%d\" y=\"%d\">%s</text></g>\n",
			class_of(style), x, LEGEND_Y, SWATCH, SWATCH, x + SWATCH + PADDING,
			LEGEND_Y + SWATCH - 2, legends[style]);
		x += SWATCH + 4 * PADDING + (int)((double)strlen(legends[style]) * CHARACTER_WIDTH);
	}
	fputs("</g>\n", out);
}

static void put_remark(const struct painter *painter)
{
	const struct kp_flame_layout *layout = &painter->layout;
	const struct kp_view *view = painter->tree->source.views[KP_SIDE_NEW];
	FILE *out = painter->writer->out;
	fprintf(out, "<text class=\"remark\" x=\"%d\" y=\"%d\">", KP_FLAME_MARGIN, REMARK_Y);
	if (!layout->list.count)
		fputs("There is nothing to draw.", out);
	else if (kp_calltree_compares(painter->tree))
		fputs("Width is the mean of both shares.", out);
	else if (!view->profile->has_stacks)
		fputs("This profile has no stacks, so callers are not known.", out);
	else
		fputs("Callers are above their callees.", out);
	if (layout->hidden) {
		fprintf(out,
			" Merged %s of %s frames:", kp_format_count((double)layout->hidden).text,
			kp_format_count((double)layout->calls).text);
		const char *lead = " those";
		if (layout->min_width > 0) {
			fprintf(out, "%s under %.2g%% of the width", lead, 100 * layout->min_width);
			lead = ", or";
		}
		if (layout->too_deep) {
			fprintf(out, "%s %d or more deep", lead, KP_MAX_BOX_DEPTH);
			lead = ", or";
		}
		if (view->options->top || view->options->min_hits)
			fprintf(out, "%s cut by --top or --min-hits", lead);
		fputc('.', out);
	}
	fputs("</text>\n", out);
}

size_t kp_draw_flame(const struct kp_calltree *tree, size_t top, struct kp_writer *writer)
{
	struct painter painter = { .tree = tree, .writer = writer };
	writer->failed |= !kp_flame_layout_init(&painter.layout, tree);
	size_t height = BOXES_Y + painter.layout.rows * ROW_HEIGHT + KP_FLAME_MARGIN;
	fprintf(writer->out,
		"<svg class=\"flame\" y=\"%zu\" width=\"%d\" height=\"%zu\" data-merged=\"%zu\"",
		top, KP_FLAME_WIDTH, height, painter.layout.hidden);
	/* The share of the event that the whole width stands for. */
	if (!kp_calltree_compares(tree))
		fprintf(writer->out, " data-percent=\"%.6g\"",
			percent_of(&painter, painter.layout.root.total, KP_SIDE_NEW));
	fputs(">\n", writer->out);
	put_caption(&painter);
	put_legend(&painter);
	put_remark(&painter);
	fputs("<g class=\"boxes\">\n", writer->out);
	KP_EACH(box, &painter.layout.list)
		put_box(&painter, box);
	fputs("</g>\n</svg>\n", writer->out);
	kp_flame_layout_deinit(&painter.layout);
	kp_vec_deinit(&painter.modules);
	return height;
}
