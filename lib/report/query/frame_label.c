#include "report/query/frame_label.h"

enum kp_frame_kind kp_frame_kind_of(const struct kp_view *view, const struct kp_bin *bin)
{
	const struct kp_module *module = kp_bin_module(view->profile, bin);
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	bool named = function && kp_function_is_named(function);
	if (!module)
		return KP_FRAME_OTHER;
	switch (module->kind) {
	case KP_MODULE_MARKER:
		return strcmp(module->name, KP_TRUNCATED_NAME) == 0 ? KP_FRAME_TRUNCATED
								    : KP_FRAME_OTHER;
	case KP_MODULE_KERNEL:
	case KP_MODULE_LOADED_CODE:
		return named ? KP_FRAME_KERNEL : KP_FRAME_UNNAMED_KERNEL;
	case KP_MODULE_JIT:
		return KP_FRAME_JIT;
	default:
		return named ? KP_FRAME_USER : KP_FRAME_UNNAMED;
	}
}

const char *kp_frame_kind_name(enum kp_frame_kind kind)
{
	static const char *const names[KP_FRAME_KIND_COUNT] = {
		[KP_FRAME_USER] = "user",
		[KP_FRAME_KERNEL] = "kernel",
		[KP_FRAME_JIT] = "jit",
		[KP_FRAME_UNNAMED] = "unnamed",
		[KP_FRAME_UNNAMED_KERNEL] = "unnamed-kernel",
		[KP_FRAME_TRUNCATED] = "cut",
		[KP_FRAME_OTHER] = "other",
	};
	return names[kind];
}

bool kp_was_rebuilt(const struct kp_module *module, const struct kp_profile *other)
{
	bool same_name = false;
	KP_EACH(each, &other->catalog.modules) {
		if (kp_modules_are_one_build(module, each))
			return false;
		same_name = same_name || strcmp(each->name, module->name) == 0;
	}
	return same_name;
}

/* As in "sub_4bb0 [libz.so.1]". `lead` may be empty. */
static const char *with_module(struct kp_strings *pool, const char *lead, const char *module)
{
	const char *blank = *lead ? " " : "";
	return kp_internf(pool, module[0] == '[' ? "%s%s%s" : "%s%s[%s]", lead, blank, module);
}

bool kp_label_site(const struct kp_view *view, const struct kp_bin *bin,
		   const struct kp_view *other, struct kp_strings *pool,
		   struct kp_frame_label *label)
{
	const struct kp_function *function = kp_bin_function(view->profile, bin);
	const char *module = kp_view_module_name(view, bin);
	*label = (struct kp_frame_label){ .kind = kp_frame_kind_of(view, bin) };
	if (function && kp_function_is_named(function)) {
		label->name =
			kp_internf(pool, "%s%s", *function->name ? function->name : KP_UNKNOWN,
				   kp_view_assumed_suffix(view, bin));
		label->module = kp_intern(pool, module);
		label->aliases = function->aliases;
		return label->name && label->module;
	}

	const struct kp_module *entry = kp_bin_module(view->profile, bin);
	bool is_code = entry && entry->kind != KP_MODULE_MARKER;
	label->lumped = other && is_code && kp_was_rebuilt(entry, other->profile);
	if (label->lumped)
		label->name = with_module(pool, "unnamed code", module);
	else
		label->name = with_module(pool, function ? function->name : "", module);
	return label->name;
}
