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

/* In pixels. web/flame.js has those that it needs to draw a box again. */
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
	LONGEST_NAME = 240,
	BRIEF_NAME = 48, /* for a box with less room, this is cut at its end */
	SHORTEST_TEXT = 3,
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

static const char *const meanings[STYLE_COUNT] = {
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
	struct kp_flame_layout boxes;
	KP_VEC(const char *) modules; /* in the order in which they were first drawn */
	struct kp_writer *page;
};

static void put_amount(const struct painter *painter, struct kp_count count)
{
	FILE *out = painter->page->out;
	enum kp_unit unit = painter->tree->unit;
	if (unit == KP_UNIT_BYTES)
		fprintf(out, "%s in ", kp_format_bytes((double)count.units).text);
	else if (unit == KP_UNIT_EVENTS)
		fprintf(out, "%s events in ", kp_format_count((double)count.units).text);
	else if (unit == KP_UNIT_NANOSECONDS && count.units < 10 * KP_MILLISECOND)
		fprintf(out, "%.3f ms in ", kp_milliseconds(count.units));
	else if (unit == KP_UNIT_NANOSECONDS)
		fprintf(out, "%s in ", kp_format_time(count.units).text);
	fputs(kp_counted(count.hits, kp_calltree_has_waits(painter->tree) ? "wait" : "hit").text,
	      out);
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
	struct kp_share shares[KP_SIDE_COUNT];
	for (enum kp_side side = 0; side < KP_SIDE_COUNT; side++)
		shares[side] = (struct kp_share){ percent_of(painter, box->total, side),
						  painter->tree->whole[side].hits };
	return kp_exceeds_noise(shares[0], shares[1], painter->boxes.list.count);
}

static unsigned int style_of(const struct painter *painter, const struct kp_flame_box *box)
{
	if (!kp_calltree_compares(painter->tree))
		return box->call ? box->call->label.kind : MERGED;
	if (!exceeds_noise(painter, box))
		return STEADY;
	return change_of(painter, box->total) > 0 ? GREW : SHRANK;
}

static const char *class_of(unsigned int style)
{
	static const char *const classes[STYLE_COUNT] = {
		[MERGED] = "merged", [GREW] = "grew", [SHRANK] = "shrank", [STEADY] = "steady"
	};
	return classes[style] ?: kp_frame_kind_name(style);
}

/* In a comparison, deeper for a larger change. Otherwise the same for all the code of a module, so
 * that a call into a library shows. */
static unsigned int shade_of(struct painter *painter, const struct kp_flame_box *box)
{
	if (kp_calltree_compares(painter->tree)) {
		double larger = fmax(percent_of(painter, box->total, KP_SIDE_NEW),
				     percent_of(painter, box->total, KP_SIDE_OLD));
		double part = larger > 0 ? fabs(change_of(painter, box->total)) / larger : 0;
		return KP_MIN((unsigned int)(part * SHADES), SHADES - 1U);
	}
	const char *module = box->call ? box->call->label.module : NULL;
	size_t index = 0;
	while (index < painter->modules.count && painter->modules.items[index] != module)
		index++;
	if (index == painter->modules.count)
		painter->page->failed |= !kp_vec_push(&painter->modules, module);
	return (unsigned int)(index % SHADES);
}

static void put_figures(const struct painter *painter, const struct kp_flame_box *box)
{
	FILE *out = painter->page->out;
	if (kp_calltree_compares(painter->tree)) {
		for (enum kp_side side = KP_SIDE_COUNT; side--;) {
			fprintf(out, "\n%s: %.2f%%, ", side == KP_SIDE_OLD ? "old" : "new",
				percent_of(painter, box->total, side));
			put_amount(painter, box->total[side]);
		}
		fprintf(out, "\n%+.2f points", change_of(painter, box->total));
		if (box->call)
			fprintf(out, ", %+.2f in itself", change_of(painter, box->call->self));
		return;
	}
	fprintf(out, "\n%.2f%%, ", percent_of(painter, box->total, KP_SIDE_NEW));
	put_amount(painter, box->total[KP_SIDE_NEW]);
	if (box->call && box->call->self[KP_SIDE_NEW].units)
		fprintf(out, "; %.2f%% in itself",
			percent_of(painter, box->call->self, KP_SIDE_NEW));
}

/* As much of a name as fits in a box; the script does the same when the box changes. */
static void put_fitted(const struct painter *painter, const char *name, char *brief, double width)
{
	size_t room = (size_t)fmax((width - PADDING) / CHARACTER_WIDTH, 0);
	if (room < SHORTEST_TEXT)
		return;
	if (kp_text_width(name) <= room) {
		kp_put_markup(name, painter->page);
		return;
	}
	bool cut = kp_text_width(brief) > room;
	if (cut)
		brief[kp_fitting_length(brief, room - 1)] = '\0';
	kp_put_markup(brief, painter->page);
	fputs(cut ? "…" : "", painter->page->out);
}

static void put_box(struct painter *painter, const struct kp_flame_box *box)
{
	FILE *out = painter->page->out;
	char more[sizeof(struct kp_number_text)];
	snprintf(more, sizeof more, "(%" PRIu32 " more)", box->merged);
	KP_AUTO_FREE char *name =
		kp_escaped(box->call ? box->call->label.name : more, KP_ESCAPE_CONTROLS);
	KP_AUTO_FREE char *brief = name ? strdup(name) : NULL;
	if (!brief) {
		painter->page->failed = true;
		return;
	}
	kp_shorten_name(name, LONGEST_NAME);
	kp_trim_name(brief);
	kp_shorten(brief, BRIEF_NAME);

	fprintf(out, "<g class=\"%s s%u\" data-box=\"%" PRIu32 " %.8g %.6g\"",
		class_of(style_of(painter, box)), shade_of(painter, box), box->depth, box->left,
		box->width);
	if (strcmp(name, brief) != 0) {
		fputs(" data-brief=\"", out);
		kp_put_markup(brief, painter->page);
		fputc('"', out);
	}
	fputs("><title>", out);
	kp_put_markup(name, painter->page);
	if (box->call && box->call->label.module) {
		fputs("\nin ", out);
		kp_put_markup(box->call->label.module, painter->page);
	}
	put_figures(painter, box);

	double x = KP_FLAME_MARGIN + box->left * BOXES_WIDTH;
	double width = box->width * BOXES_WIDTH;
	uint32_t y = BOXES_Y + box->depth * ROW_HEIGHT;
	/* A gap keeps neighbours apart, but must not take all of a narrow box. */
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
	const struct kp_count *total = tree->calls.items[0].total;
	FILE *out = painter->page->out;
	fprintf(out, "<text class=\"caption\" x=\"%d\" y=\"%d\">", KP_FLAME_MARGIN, CAPTION_Y);
	kp_put_markup(kp_calltree_event(tree), painter->page);
	fputs(": ", out);
	if (kp_calltree_compares(tree)) {
		put_amount(painter, total[KP_SIDE_OLD]);
		fputs(" before, ", out);
	}
	put_amount(painter, total[KP_SIDE_NEW]);
	if (kp_calltree_compares(tree))
		fputs(" after", out);
	const char *lead = ", in stacks through ";
	KP_EACH(zoom, &tree->source.views[KP_SIDE_NEW]->options->zooms) {
		fputs(lead, out);
		kp_put_markup(zoom->text, painter->page);
		lead = " or ";
	}
	fputs("</text>\n", out);
}

/* Only what is in the picture gets an entry. */
static void put_legend(const struct painter *painter)
{
	FILE *out = painter->page->out;
	bool used[STYLE_COUNT] = { 0 };
	KP_EACH(box, &painter->boxes.list)
		used[style_of(painter, box)] = true;
	int x = KP_FLAME_MARGIN;
	fputs("<g class=\"legend\">\n", out);
	for (unsigned int style = 0; style < STYLE_COUNT; style++) {
		if (!used[style] || !meanings[style])
			continue;
		fprintf(out,
			"<g class=\"%s s1\"><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\"/>"
			"<text x=\"%d\" y=\"%d\">%s</text></g>\n",
			class_of(style), x, LEGEND_Y, SWATCH, SWATCH, x + SWATCH + PADDING,
			LEGEND_Y + SWATCH - 2, meanings[style]);
		x += SWATCH + 4 * PADDING +
		     (int)((double)strlen(meanings[style]) * CHARACTER_WIDTH);
	}
	fputs("</g>\n", out);
}

static void put_remark(const struct painter *painter)
{
	const struct kp_flame_layout *boxes = &painter->boxes;
	const struct kp_view *view = painter->tree->source.views[KP_SIDE_NEW];
	FILE *out = painter->page->out;
	fprintf(out, "<text class=\"remark\" x=\"%d\" y=\"%d\">", KP_FLAME_MARGIN, REMARK_Y);
	if (!boxes->list.count)
		fputs("There is nothing to draw.", out);
	else if (kp_calltree_compares(painter->tree))
		fputs("Width is the mean of both shares.", out);
	else if (!view->profile->has_stacks)
		fputs("This profile has no stacks, so callers are not known.", out);
	else
		fputs("Callers are above their callees.", out);
	if (boxes->hidden) {
		fprintf(out,
			" Merged %s of %s frames:", kp_format_count((double)boxes->hidden).text,
			kp_format_count((double)painter->tree->calls.count).text);
		const char *lead = " those";
		if (boxes->narrowest > 0) {
			fprintf(out, "%s under %.2g%% of the width", lead, 100 * boxes->narrowest);
			lead = ", or";
		}
		if (boxes->too_deep) {
			fprintf(out, "%s %d or more deep", lead, KP_MAX_BOX_DEPTH);
			lead = ", or";
		}
		if (view->options->top || view->options->min_hits)
			fprintf(out, "%s cut by --top or --min-hits", lead);
		fputc('.', out);
	}
	fputs("</text>\n", out);
}

size_t kp_draw_flame(const struct kp_calltree *tree, size_t top, struct kp_writer *page)
{
	struct painter painter = { .tree = tree, .page = page };
	page->failed |= !kp_flame_layout_init(&painter.boxes, tree);
	size_t height = BOXES_Y + painter.boxes.rows * ROW_HEIGHT + KP_FLAME_MARGIN;
	fprintf(page->out,
		"<svg class=\"flame\" y=\"%zu\" width=\"%d\" height=\"%zu\" data-merged=\"%zu\"",
		top, KP_FLAME_WIDTH, height, painter.boxes.hidden);
	/* The share of the event that the whole width stands for. */
	if (!kp_calltree_compares(tree))
		fprintf(page->out, " data-percent=\"%.6g\"",
			percent_of(&painter, tree->calls.items[0].total, KP_SIDE_NEW));
	fputs(">\n", page->out);
	put_caption(&painter);
	put_legend(&painter);
	put_remark(&painter);
	fputs("<g class=\"boxes\">\n", page->out);
	KP_EACH(box, &painter.boxes.list)
		put_box(&painter, box);
	fputs("</g>\n</svg>\n", page->out);
	kp_flame_layout_deinit(&painter.boxes);
	kp_vec_deinit(&painter.modules);
	return height;
}
