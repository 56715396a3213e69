/* frame_label.h - what a frame of a call tree is called, and what kind of code it is. */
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
	KP_FRAME_OTHER, /* not code: the root, a process, idle time, or what was given up */
	KP_FRAME_KIND_COUNT,
};

struct kp_frame_label {
	const char *name;   /* any bytes, never empty; it tells the module if it is no real name */
	const char *module; /* NULL if the name tells it, or there is none */
	enum kp_frame_kind kind;
	bool lumped; /* it stands for all of a module's unnamed code */
};

enum kp_frame_kind kp_frame_kind_of(const struct kp_view *view, const struct kp_bin *bin);

/* The class that the files of web/ know it by. */
const char *kp_frame_kind_name(enum kp_frame_kind kind);

/* True if the other profile has a module of its name, in which its addresses may mean other code.
 */
bool kp_was_rebuilt(const struct kp_module *module, const struct kp_profile *other);

/* Labels the site of a bin, with strings from the pool. If the view is to be compared with `other`,
 * which is otherwise NULL, what should match gets one name in both. False if memory ran out. */
bool kp_label_site(const struct kp_view *view, const struct kp_bin *bin,
		   const struct kp_view *other, struct kp_strings *pool,
		   struct kp_frame_label *label);

#endif
