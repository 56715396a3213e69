/* loop_arrows.h - draw the loops of a listing beside its instructions, each from ",->" down to
 * "`--". */
#ifndef KP_REPORT_ANNOTATE_LOOP_ARROWS_H
#define KP_REPORT_ANNOTATE_LOOP_ARROWS_H

#include "report/annotate/listing.h"

/* Loops that are further out than this are not drawn. */
enum {
	KP_MOST_LANES = 5
};

struct kp_lanes {
	KP_VEC(struct kp_lane {
		struct kp_loop loop;
		size_t number; /* 0 is next to the instructions */
	}) drawn;
	size_t count;
};

/* All the gutters of one listing have one width. */
struct kp_gutter {
	char text[KP_MOST_LANES + sizeof "->"];
};

/* Takes the loops that have neither end in a fold. False if memory ran out. */
bool kp_lanes_init(struct kp_lanes *lanes, const struct kp_listing *listing);
void kp_lanes_deinit(struct kp_lanes *lanes);

/* For an instruction, and for whatever stands between it and the one before. */
struct kp_gutter kp_gutter_beside(const struct kp_lanes *lanes, uint32_t index);
struct kp_gutter kp_gutter_above(const struct kp_lanes *lanes, uint32_t index);

#endif
