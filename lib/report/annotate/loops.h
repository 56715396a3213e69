/* loops.h - find the loops of a listing. */
#ifndef KP_REPORT_ANNOTATE_LOOPS_H
#define KP_REPORT_ANNOTATE_LOOPS_H

#include "report/annotate/listing.h"

/* Fills in the listing's loops, and how many each instruction is in, from their flow, `jumps_to`
 * and hits. False if memory ran out. */
bool kp_find_loops(struct kp_listing *listing);

#endif
