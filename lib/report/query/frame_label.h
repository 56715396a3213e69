/* frame_label.h - the name and the kind of a frame in a call tree. */
#ifndef KP_REPORT_QUERY_FRAME_LABEL_H
#define KP_REPORT_QUERY_FRAME_LABEL_H

#include "report/query/view.h"

enum kp_frame_kind {
	KP_FRAME_USER,
	KP_FRAME_KERNEL,
	KP_FRAME_JIT,
	KP_FRAME_UNNAMED,
	KP_FRAME_UNNAMED_KERNEL,
	KP_FRAME_TRUNCATED,
	KP_FRAME_OTHER, /* not code: the root, a process, idle time, or [other] */
	KP_FRAME_KIND_COUNT,
};

struct kp_frame_label {
	const char *name;   /* any bytes, never empty; includes the module for unnamed code */
	const char *module; /* NULL if `name` includes it, or there is no module */
	const struct kp_aliases *aliases; /* or NULL; shown, but no part of the frame's identity */
	enum kp_frame_kind kind;
	bool lumped; /* it stands for all of a module's unnamed code */
};

enum kp_frame_kind kp_frame_kind_of(const struct kp_view *view, const struct kp_bin *bin);

/* The CSS class of the kind, as used in lib/report/web. */
const char *kp_frame_kind_name(enum kp_frame_kind kind);

/* True if the other profile has a module of this name, but none with this build id. */
bool kp_was_rebuilt(const struct kp_module *module, const struct kp_profile *other);

/* Labels the site of a bin, with strings from the pool. `other` is the view to compare with, or
 * NULL; code that should match gets the same name in both views. False if memory ran out. */
bool kp_label_site(const struct kp_view *view, const struct kp_bin *bin,
		   const struct kp_view *other, struct kp_strings *pool,
		   struct kp_frame_label *label);

#endif
