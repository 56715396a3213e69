/* flamegraph.h - draw a call tree as an <svg> element, with a caption and a legend.
 *
 * The root is at the top, so that the wide frames are on the first screen however deep the stacks
 * are. The graph is complete without a script; web/flame.css colours it, and web/flame.js adds zoom
 * and search. Its size is bounded: the narrowest callees of a frame are merged into one box, and
 * the graph says so.
 *
 * In a comparison, a frame's width is the mean of its two shares, so that removed code is still
 * visible. Its colour shows the change.
 */
#ifndef KP_REPORT_FLAME_FLAMEGRAPH_H
#define KP_REPORT_FLAME_FLAMEGRAPH_H

#include "report/format_input.h"
#include "report/query/calltree.h"

enum {
	KP_FLAME_WIDTH = 1200, /* in pixels, until a script fits it to the window */
	KP_FLAME_MARGIN = 12,
};

/* Draws at y = `top`, and returns the height. Both are in pixels. */
size_t kp_draw_flame(const struct kp_calltree *tree, size_t top, struct kp_writer *writer);

/* The formats of svg.c and folded.c. */
int kp_draw_svg(const struct kp_format_input *input, struct kp_writer *writer,
		struct kp_error *err);
int kp_draw_folded(const struct kp_format_input *input, struct kp_writer *writer,
		   struct kp_error *err);

#endif
