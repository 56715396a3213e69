/* flamegraph.h - draw a call tree as an <svg> element, with a caption and a legend.
 *
 * The root is at the top, so that the wide frames are on the first screen however deep the stacks
 * are. The picture is whole without a script; web/flame.css colours it, and web/flame.js makes it
 * zoom and search. Its size has a bound: beyond that the narrowest callees of a frame are drawn as
 * one, and the caption says so.
 *
 * In a comparison a frame is as wide as the mean of its two shares, so that code which has gone is
 * still there to be seen, and its colour is the change.
 */
#ifndef KP_REPORT_FLAME_FLAMEGRAPH_H
#define KP_REPORT_FLAME_FLAMEGRAPH_H

#include "report/format_input.h"
#include "report/query/calltree.h"

enum {
	KP_FLAME_WIDTH = 1200, /* in pixels, until a script fits it to the window */
	KP_FLAME_MARGIN = 12,
};

/* Draws at `top`, in pixels, and returns the height. The page fails if memory runs out. */
size_t kp_draw_flame(const struct kp_calltree *tree, size_t top, struct kp_writer *page);

/* The formats of svg.c and folded.c. */
int kp_draw_svg(const struct kp_format_input *drawing, struct kp_writer *page,
		struct kp_error *err);
int kp_draw_folded(const struct kp_format_input *drawing, struct kp_writer *page,
		   struct kp_error *err);

#endif
