/* symbols.h - the rows of kprof symbols: a whole function map, or the function at each address. */
#ifndef KP_REPORT_COMMANDS_SYMBOLS_H
#define KP_REPORT_COMMANDS_SYMBOLS_H

#include "report/output/rows.h"
#include "symbolize/lookup.h"

struct kp_symbols_listing {
	const char *path;
	struct kp_build_id build_id;
	const struct kp_lookup *lookup;
};

/* The rows borrow the listing. */
struct kp_rows kp_symbols_rows(const struct kp_symbols_listing *listing);

#endif
