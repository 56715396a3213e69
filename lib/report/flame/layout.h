/* layout.h - choose which calls of a tree a flame graph has room for, and place them. */
#ifndef KP_REPORT_FLAME_LAYOUT_H
#define KP_REPORT_FLAME_LAYOUT_H

#include "report/flame/call_walk.h"

enum {
	KP_MAX_BOXES = 16000,
	KP_MAX_BOX_DEPTH = 400,
};

struct kp_flame_box {
	struct kp_call
		call;       /* only a depth and totals, if it stands for callees that were merged */
	uint32_t merged;    /* the number of merged callees, or 0 */
	double left, width; /* the root is 1 wide */
};

struct kp_flame_layout {
	KP_VEC(struct kp_flame_box) list; /* depth first */
	struct kp_call_walk *walk;        /* owns the labels */
	struct kp_call root;
	size_t rows;
	size_t calls, hidden; /* all the calls of the tree, and those with no box of their own */
	double min_width;     /* a call narrower than this was merged for lack of room; or 0 */
	bool too_deep;        /* some calls were merged because of their depth */
};

/* Also merges the calls that have fewer hits than the view's --min-hits, and those that are not
 * among the --top widest callees of their caller. False if memory ran out. Call
 * kp_flame_layout_deinit() even after a failure. */
bool kp_flame_layout_init(struct kp_flame_layout *layout, const struct kp_calltree *tree);
void kp_flame_layout_deinit(struct kp_flame_layout *layout);

#endif
