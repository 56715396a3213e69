/* loop_arrows.h - draw each loop of a listing as an arrow in a gutter, from ",->" down to "`--". */
#ifndef KP_REPORT_ANNOTATE_LOOP_ARROWS_H
#define KP_REPORT_ANNOTATE_LOOP_ARROWS_H

#include "report/annotate/listing.h"

/* The most arrows side by side. Loops that are further out are not drawn. */
enum {
	KP_MAX_LOOP_ARROWS = 5
};

struct kp_loop_arrows {
	KP_VEC(struct kp_loop_arrow {
		struct kp_loop loop;
		size_t number; /* its column; 0 is next to the instructions */
	}) list;
	size_t count;
};

/* The gutter of one line. All the gutters of a listing have the same width. */
struct kp_gutter {
	char text[KP_MAX_LOOP_ARROWS + sizeof "->"];
};

/* Takes the loops whose first and last instructions are not cold. False if memory ran out. */
bool kp_loop_arrows_init(struct kp_loop_arrows *arrows, const struct kp_listing *listing);
void kp_loop_arrows_deinit(struct kp_loop_arrows *arrows);

/* The gutter of an instruction, and the gutter of any extra line above that instruction. */
struct kp_gutter kp_gutter_beside(const struct kp_loop_arrows *arrows, uint32_t index);
struct kp_gutter kp_gutter_above(const struct kp_loop_arrows *arrows, uint32_t index);

#endif
