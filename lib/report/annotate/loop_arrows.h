/* loop_arrows.h - draw the loops of a listing beside its instructions, each from ",->" down to
 * "`--". */
#ifndef KP_REPORT_ANNOTATE_LOOP_ARROWS_H
#define KP_REPORT_ANNOTATE_LOOP_ARROWS_H

#include "report/annotate/listing.h"

/* Loops that are further out than this are not drawn. */
enum {
	KP_MAX_LOOP_ARROWS = 5
};

struct kp_loop_arrows {
	KP_VEC(struct kp_loop_arrow {
		struct kp_loop loop;
		size_t number; /* 0 is next to the instructions */
	}) drawn;
	size_t count;
};

/* All the gutters of one listing have one width. */
struct kp_gutter {
	char text[KP_MAX_LOOP_ARROWS + sizeof "->"];
};

/* Takes the loops that have neither end in a fold. False if memory ran out. */
bool kp_loop_arrows_init(struct kp_loop_arrows *lanes, const struct kp_listing *listing);
void kp_loop_arrows_deinit(struct kp_loop_arrows *lanes);

/* For an instruction, and for whatever stands between it and the one before. */
struct kp_gutter kp_gutter_beside(const struct kp_loop_arrows *lanes, uint32_t index);
struct kp_gutter kp_gutter_above(const struct kp_loop_arrows *lanes, uint32_t index);

#endif
