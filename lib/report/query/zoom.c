#include "report/query/zoom.h"

#include "code/symbols/demangle.h"
#include "code/symbols/name_match.h"
#include "report/output/shorten.h"

int kp_zoom_init(struct kp_zoom *zoom, const char *text, struct kp_error *err)
{
	const char *colon = strchrnul(text, ':');
	*zoom = (struct kp_zoom){ .text = text, .function = *colon && colon[1] ? colon + 1 : NULL };
	if (colon == text && !zoom->function)
		return kp_fail(err, 0, "'%s' names no module", text);
	if (zoom->function && !(zoom->demangled = kp_demangle(zoom->function)))
		return kp_no_memory(err);
	zoom->module = strndup(text, (size_t)(colon - text));
	return zoom->module ? 0 : kp_no_memory(err);
}

void kp_zoom_deinit(struct kp_zoom *zoom)
{
	free(KP_TAKE(zoom->module));
	free(KP_TAKE(zoom->demangled));
}

bool kp_zoom_has_module(const struct kp_zoom *zoom, const struct kp_module *module)
{
	return kp_module_matches(zoom->module, module->name, module->path);
}

bool kp_zoom_has_driver(const struct kp_zoom *zoom, const struct kp_driver *driver)
{
	return driver && *zoom->module && kp_module_matches(zoom->module, driver->name, "");
}

bool kp_zoom_reaches(const struct kp_zoom *zoom, const struct kp_catalog *catalog,
		     const struct kp_module *module)
{
	KP_EACH(driver, &catalog->drivers) {
		if (kp_module_is_kernel_code(module) && kp_zoom_has_driver(zoom, driver))
			return true;
	}
	return kp_zoom_has_module(zoom, module);
}

/* The full name of a template or a Java method is too long to type, so shorter forms match too. */
static bool has_function(const struct kp_zoom *zoom, const char *name)
{
	if (kp_function_matches(zoom->function, name) || strcmp(zoom->demangled, name) == 0)
		return true;
	if (!strstr(name, zoom->function))
		return false;
	KP_AUTO_FREE char *bare = kp_bare_name(name);
	KP_AUTO_FREE char *trimmed = strdup(name);
	if (!bare || !trimmed)
		return false;
	kp_trim_name(trimmed);
	return strcmp(bare, zoom->function) == 0 || kp_function_matches(zoom->function, trimmed);
}

static bool has_any_name(const struct kp_zoom *zoom, const struct kp_function *function)
{
	bool found = has_function(zoom, function->name);
	for (uint32_t i = 0; !found && function->aliases && i < function->aliases->count; i++)
		found = has_function(zoom, function->aliases->names[i]);
	return found;
}

bool kp_zoom_has_bin(const struct kp_zoom *zoom, const struct kp_profile *profile,
		     const struct kp_bin *bin)
{
	const struct kp_module *module = kp_bin_module(profile, bin);
	const struct kp_function *function = kp_bin_function(profile, bin);
	bool in_driver =
		!bin->key.above_driver && kp_zoom_has_driver(zoom, kp_bin_driver(profile, bin));
	if (!module || !(in_driver || kp_zoom_has_module(zoom, module)))
		return false;
	if (!zoom->function || !function)
		return !zoom->function;
	const struct kp_function *host = kp_bin_host_function(profile, bin);
	return has_any_name(zoom, function) || (host != function && has_any_name(zoom, host));
}
