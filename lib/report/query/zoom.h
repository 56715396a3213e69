/* zoom.h - what -z MODULE[:FUNCTION] matches. MODULE may also be a row of the table of drivers. */
#ifndef KP_REPORT_QUERY_ZOOM_H
#define KP_REPORT_QUERY_ZOOM_H

#include "profile/data/profile.h"

struct kp_zoom {
	const char *text;     /* as the user gave it */
	char *module;         /* a glob, or "" for any */
	const char *function; /* a glob, or NULL for all */
	char *demangled;      /* of `function`, which may be a symbol; or NULL */
};

int kp_zoom_init(struct kp_zoom *zoom, const char *text, struct kp_error *err);
void kp_zoom_deinit(struct kp_zoom *zoom);

/* See code/symbols/name_match.h. */
bool kp_zoom_has_module(const struct kp_zoom *zoom, const struct kp_module *module);

/* Accepts NULL. */
bool kp_zoom_has_driver(const struct kp_zoom *zoom, const struct kp_driver *driver);

/* True if the zoom can match code in the module, by the module's name or by a driver's. */
bool kp_zoom_reaches(const struct kp_zoom *zoom, const struct kp_catalog *catalog,
		     const struct kp_module *module);

/* A driver matches its own frames and the helpers that they call. A function matches by any of its
 * aliases, and also matches the code that was inlined into it. */
bool kp_zoom_has_bin(const struct kp_zoom *zoom, const struct kp_profile *profile,
		     const struct kp_bin *bin);

#endif
