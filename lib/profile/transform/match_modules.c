#include "profile/transform/match_modules.h"

#include <limits.h>

#include "base/macros.h"
#include "base/text.h"
#include "capture/sys/procfs.h"
#include "code/symbols/name_match.h"
#include "profile/transform/upgrade_names.h"

enum {
	MAX_MODULES = 30000, /* matching takes quadratic time */
	MAX_SEARCHES = 100,  /* by function name; each search walks all the sites */
};

/* Prefers a module of the same name, since a stripped file may fit several with its build id. */
static uint32_t find_by_build_id(const struct kp_profile *profile, const struct kp_module *module)
{
	const struct kp_module *found = NULL;
	KP_EACH(each, &profile->catalog.modules) {
		if (kp_modules_are_one_build(module, each) &&
		    each->file_offsets == module->file_offsets &&
		    !each->text_start == !module->text_start &&
		    (!found || (strcmp(found->name, module->name) != 0 &&
				strcmp(each->name, module->name) == 0)))
			found = each;
	}
	return found ? (uint32_t)(found - profile->catalog.modules.items) : KP_NONE;
}

static bool is_unmatched(const struct kp_module *module, const struct kp_profile *other)
{
	if (module->kind != KP_MODULE_FILE || find_by_build_id(other, module) != KP_NONE)
		return false;
	KP_EACH(each, &other->catalog.modules) {
		if (strcmp(each->name, module->name) == 0)
			return false;
	}
	return true;
}

static const struct kp_module *find_other_version(const struct kp_profile *old,
						  const struct kp_profile *new,
						  const struct kp_module *module)
{
	char base[NAME_MAX + 1];
	char name[NAME_MAX + 1];
	kp_short_module_name(module->name, base, sizeof base);
	KP_EACH(each, &new->catalog.modules) {
		if (!kp_starts_with(each->name, base))
			continue;
		kp_short_module_name(each->name, name, sizeof name);
		if (strcmp(name, base) == 0 && is_unmatched(each, old))
			return each;
	}
	return NULL;
}

/* Returns the name of the module's hottest function, or NULL. Every program has main() and PLT
 * entries, so they prove nothing and are skipped. */
static const char *hottest_name(const struct kp_profile *profile, uint32_t module)
{
	const struct kp_bin *hottest = NULL;
	KP_EACH(bin, &profile->bins) {
		const struct kp_site *site = kp_bin_site(profile, bin);
		if (site->module == module && kp_has_checked_name(profile, site) &&
		    (!hottest || bin->value.hits > hottest->value.hits) &&
		    kp_bin_function(profile, bin)->named_by != KP_NAME_PLT &&
		    strcmp(kp_bin_function(profile, bin)->name, "main") != 0)
			hottest = bin;
	}
	return hottest ? kp_bin_function(profile, hottest)->name : NULL;
}

static const struct kp_module *find_by_function(const struct kp_profile *old,
						const struct kp_profile *new, const char *name)
{
	const struct kp_module *rejected = NULL;
	KP_EACH(site, &new->sites) {
		if (!name || site->function == KP_NONE ||
		    strcmp(new->functions.items[site->function].name, name) != 0)
			continue;
		const struct kp_module *module = &new->catalog.modules.items[site->module];
		if (module != rejected && is_unmatched(module, old))
			return module;
		rejected = module;
	}
	return NULL;
}

/* A task's comm is the name of its program, truncated to KP_COMM_LENGTH. */
static void rename_tasks(kp_task_list *tasks, const char *from, const char *to)
{
	char name[KP_COMM_LENGTH + 1];
	snprintf(name, sizeof name, "%s", to);
	for (uint32_t i = 0; i < tasks->count; i++) {
		if (strncmp(tasks->items[i].name, from, KP_COMM_LENGTH) == 0)
			kp_catalog_rename_task(tasks, i, name);
	}
}

static bool rename_module(struct kp_profile *old, struct kp_module *module, const char *name)
{
	if (strcmp(module->name, name) == 0)
		return true;
	rename_tasks(&old->catalog.processes, module->name, name);
	rename_tasks(&old->catalog.threads, module->name, name);
	module->name = kp_intern(old->catalog.strings, name);
	return module->name;
}

static bool match_modules(struct kp_profile *old, struct kp_profile *new)
{
	unsigned int searches = 0;
	for (uint32_t i = 0; i < old->catalog.modules.count; i++) {
		struct kp_module *module = &old->catalog.modules.items[i];
		uint32_t same_build = find_by_build_id(new, module);
		const struct kp_module *match =
			same_build == KP_NONE ? NULL : &new->catalog.modules.items[same_build];
		if (match && match->text_start && !kp_rebase_kernel(old, i, match->text_start))
			return false;
		if (is_unmatched(module, new)) {
			match = find_other_version(old, new, module);
			if (!match && searches++ < MAX_SEARCHES)
				match = find_by_function(old, new, hottest_name(old, i));
			if (match &&
			    !kp_profile_warn(new, "%s is compared with the old profile's %s",
					     match->name, module->name))
				return false;
		}
		if (match && !rename_module(old, module, match->name))
			return false;
	}
	return true;
}

/* Copies each named function of a shared build to `to`, with a site that has no hits, so that
 * kp_share_names() can use it. */
static bool copy_names(const struct kp_profile *from, struct kp_profile *to)
{
	KP_AUTO_VEC KP_VEC(uint32_t) same_build = { 0 };
	KP_AUTO_FREE bool *copied = calloc(from->functions.count + 1, sizeof *copied);
	bool ok = copied;
	KP_EACH(module, &from->catalog.modules)
		ok = ok && kp_vec_push(&same_build, find_by_build_id(to, module));
	KP_EACH(site, &from->sites) {
		if (!ok || !kp_has_checked_name(from, site) || site->module >= same_build.count ||
		    same_build.items[site->module] == KP_NONE || copied[site->function])
			continue;
		copied[site->function] = true;
		struct kp_function function = from->functions.items[site->function];
		struct kp_site copy = { .address = site->address,
					.module = same_build.items[site->module],
					.function = (uint32_t)to->functions.count };
		ok = kp_reintern(to->catalog.strings, &function.name) &&
		     kp_aliases_reintern(to->catalog.strings, &function.aliases) &&
		     kp_vec_push(&to->functions, function) && kp_vec_push(&to->sites, copy);
	}
	return ok && kp_share_names(to);
}

int kp_match_modules(struct kp_profile *old, struct kp_profile *new, struct kp_error *err)
{
	if (KP_MAX(old->catalog.modules.count, new->catalog.modules.count) > MAX_MODULES)
		return kp_fail(err, 0, "a profile with more than %d modules cannot be compared",
			       MAX_MODULES);
	return match_modules(old, new) && copy_names(old, new) && copy_names(new, old)
		       ? 0
		       : kp_no_memory(err);
}
