#include "space/kernel/module_deps.h"

#include "base/file.h"
#include "base/text.h"

void kp_module_deps_deinit(struct kp_module_deps *deps)
{
	kp_vec_deinit(&deps->modules);
	kp_vec_deinit(&deps->uses);
}

static struct kp_module_facts *facts_of(const struct kp_module_deps *deps, const char *module)
{
	KP_EACH(facts, &deps->modules) {
		if (facts->name == module)
			return facts;
	}
	return NULL;
}

static bool has_use(const struct kp_module_deps *deps, struct kp_module_use wanted)
{
	KP_EACH(use, &deps->uses) {
		if (use->user == wanted.user && use->used == wanted.used)
			return true;
	}
	return false;
}

/* Records that `user` depends on a module, and so do the modules that depend on `user`. */
static bool add_use(struct kp_module_deps *deps, struct kp_module_use direct)
{
	size_t count = deps->uses.count;
	bool ok = direct.user && kp_vec_push(&deps->uses, direct);
	for (size_t i = 0; ok && i < count; i++) {
		struct kp_module_use indirect = { deps->uses.items[i].user, direct.used };
		if (deps->uses.items[i].used == direct.user && !has_use(deps, indirect))
			ok = kp_vec_push(&deps->uses, indirect);
	}
	return ok;
}

/* "libchacha 16384 2 chacha_x86_64,wireguard, Live 0xffffffffc0a00000". The newest module is listed
 * first, so a module's users come before it. */
static bool add_module(struct kp_module_deps *deps, char *line, bool (*has_devices)(const char *))
{
	const char *name = kp_intern(deps->names, kp_next_word(&line));
	if (!name || !kp_vec_push(&deps->modules,
				  (struct kp_module_facts){ name, has_devices(name), false }))
		return false;
	kp_next_word(&line);
	kp_next_word(&line);
	for (char *users = kp_next_word(&line), *user; (user = strsep(&users, ","));) {
		bool is_module = *user && *user != '-' && *user != '[';
		if (is_module &&
		    !add_use(deps, (struct kp_module_use){ kp_intern(deps->names, user), name }))
			return false;
	}
	return true;
}

static void mark_library(struct kp_module_facts *facts)
{
	if (facts && !facts->has_devices)
		facts->is_library = true;
}

bool kp_module_deps_parse(struct kp_module_deps *deps, struct kp_module_lists lists)
{
	deps->modules.count = deps->uses.count = 0;
	for (char *line; (line = kp_next_line(&lists.modules));) {
		if (!add_module(deps, line, lists.has_devices))
			return false;
	}
	/* "module       : aesni_intel" */
	for (char *line; (line = kp_next_line(&lists.crypto));) {
		if (strcmp(kp_next_word(&line), "module") == 0 && *kp_next_word(&line) == ':')
			mark_library(facts_of(deps, kp_intern(deps->names, kp_next_word(&line))));
	}
	KP_EACH(use, &deps->uses) {
		if (kp_module_is_library(deps, use->user))
			mark_library(facts_of(deps, use->used));
	}
	return true;
}

static bool is_bound_to_bus(const char *module)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "/sys/module/%s/drivers", module);
	return access(path, F_OK) == 0;
}

bool kp_module_deps_learn(struct kp_module_deps *deps, const char *module)
{
	if (facts_of(deps, module))
		return true;
	KP_AUTO_FREE char *modules = kp_read_text("/proc/modules");
	KP_AUTO_FREE char *crypto = kp_read_text("/proc/crypto");
	/* A module that has been unloaded gets an entry too, so that the lists are read once. */
	return kp_module_deps_parse(deps,
				    (struct kp_module_lists){ modules, crypto, is_bound_to_bus }) &&
	       (facts_of(deps, module) ||
		kp_vec_push(&deps->modules, (struct kp_module_facts){ .name = module }));
}

bool kp_module_is_library(const struct kp_module_deps *deps, const char *module)
{
	const struct kp_module_facts *facts = facts_of(deps, module);
	return facts && facts->is_library;
}

bool kp_module_serves(const struct kp_module_deps *deps, const char *module, const char *caller)
{
	const struct kp_module_facts *facts = facts_of(deps, module);
	return facts && !facts->has_devices &&
	       has_use(deps, (struct kp_module_use){ caller, module });
}
