/* zoom.h - what -z MODULE[:FUNCTION] matches. */
#ifndef KP_REPORT_QUERY_ZOOM_H
#define KP_REPORT_QUERY_ZOOM_H

#include "profile/data/profile.h"

struct kp_zoom {
	const char *text;     /* as the user gave it */
	char *module;         /* a glob, or "" for any */
	const char *function; /* a glob, or NULL for all */
};

int kp_zoom_init(struct kp_zoom *zoom, const char *text, struct kp_error *err);
void kp_zoom_deinit(struct kp_zoom *zoom);

/* See code/symbols/name_match.h. */
bool kp_zoom_has_module(const struct kp_zoom *zoom, const struct kp_module *module);

/* A function also matches the code that was inlined into it. */
bool kp_zoom_has_bin(const struct kp_zoom *zoom, const struct kp_profile *profile,
		     const struct kp_bin *bin);

#endif
