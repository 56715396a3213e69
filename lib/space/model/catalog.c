#include "space/model/catalog.h"

#include "base/macros.h"
#include "base/text.h"
#include "space/model/container_id.h"

bool kp_modules_are_one_build(const struct kp_module *a, const struct kp_module *b)
{
	return a->build_id.size && kp_build_id_equal(&a->build_id, &b->build_id) &&
	       !kp_fingerprints_conflict(&a->fingerprint, &b->fingerprint) &&
	       (!kp_fingerprints_link_to_different_files(&a->fingerprint, &b->fingerprint) ||
		strcmp(a->name, b->name) == 0);
}

bool kp_module_is_wrapper(const struct kp_module *module, const struct kp_module *probed,
			  bool allocation)
{
	static const char *const runtimes[] = { "libc.so",      "libc-2.",   "ld-musl-",
						"libstdc++.so", "libc++.so", "libc++abi.so" };
	if (!module || module->kind != KP_MODULE_FILE)
		return false;
	for (size_t i = 0; allocation && i < KP_COUNT(runtimes); i++) {
		if (kp_starts_with(module->name, runtimes[i]))
			return true;
	}
	return module == probed && strstr(module->name, ".so");
}

bool kp_catalog_init(struct kp_catalog *catalog)
{
	*catalog = (struct kp_catalog){ .strings = kp_strings_create() };
	return catalog->strings;
}

void kp_task_deinit(struct kp_task *task)
{
	free(KP_TAKE(task->name));
	free(KP_TAKE(task->command));
	free(KP_TAKE(task->main_name));
}

static void free_tasks(kp_task_list *list)
{
	KP_EACH(task, list)
		kp_task_deinit(task);
	kp_vec_deinit(list);
}

void kp_catalog_deinit(struct kp_catalog *catalog)
{
	kp_strings_destroy(catalog->strings);
	kp_vec_deinit(&catalog->modules);
	kp_vec_deinit(&catalog->drivers);
	free_tasks(&catalog->processes);
	free_tasks(&catalog->threads);
	kp_vec_deinit(&catalog->cgroups);
	catalog->strings = NULL;
}

bool kp_catalog_empty(struct kp_catalog *catalog, bool keep_strings)
{
	struct kp_strings *strings = keep_strings ? KP_TAKE(catalog->strings) : kp_strings_create();
	kp_catalog_deinit(catalog);
	*catalog = (struct kp_catalog){ .strings = strings };
	return strings;
}

size_t kp_catalog_size(const struct kp_catalog *catalog)
{
	return catalog->modules.count + catalog->drivers.count + catalog->processes.count +
	       catalog->threads.count + catalog->cgroups.count;
}

uint32_t kp_catalog_add_module(struct kp_catalog *catalog, enum kp_module_kind kind,
			       const char *name, const char *path)
{
	struct kp_module module = { .kind = kind,
				    .name = kp_intern(catalog->strings, name),
				    .path = kp_intern(catalog->strings, path) };
	if (!module.name || !module.path || !kp_vec_push(&catalog->modules, module))
		return KP_NONE;
	return (uint32_t)catalog->modules.count - 1;
}

uint32_t kp_catalog_add_driver(struct kp_catalog *catalog, const char *name, bool guessed)
{
	struct kp_driver driver = { kp_intern(catalog->strings, name), guessed };
	KP_EACH(known, &catalog->drivers) {
		if (known->name == driver.name && known->guessed == guessed)
			return (uint32_t)(known - catalog->drivers.items);
	}
	if (!driver.name || !kp_vec_push(&catalog->drivers, driver))
		return KP_NONE;
	return (uint32_t)catalog->drivers.count - 1;
}

uint32_t kp_catalog_add_cgroup(struct kp_catalog *catalog, const char *path)
{
	struct kp_cgroup cgroup = { .path = kp_intern(catalog->strings, path) };
	if (!cgroup.path || !kp_catalog_find_container(catalog, &cgroup, path) ||
	    !kp_vec_push(&catalog->cgroups, cgroup))
		return KP_NONE;
	return (uint32_t)catalog->cgroups.count - 1;
}

bool kp_catalog_find_container(struct kp_catalog *catalog, struct kp_cgroup *cgroup,
			       const char *path)
{
	struct kp_container_id id = kp_container_of_path(path);
	if (cgroup->container || !*id.text)
		return true;
	cgroup->container = kp_intern(catalog->strings, id.text);
	return cgroup->container;
}

bool kp_cgroup_is_in_container(const struct kp_cgroup *cgroup, const char *prefix)
{
	return cgroup->container && (kp_starts_with(cgroup->container, prefix) ||
				     kp_path_is_in_container(cgroup->path, prefix));
}

uint32_t kp_catalog_add_task(kp_task_list *list, uint32_t id, const char *name)
{
	if (list->count >= KP_MAX_TASKS || !kp_vec_reserve(list, 1))
		return KP_NONE;
	struct kp_task task = { .id = id, .name = strdup(name) };
	return task.name && kp_vec_push(list, task) ? (uint32_t)list->count - 1 : KP_NONE;
}

void kp_catalog_rename_task(kp_task_list *list, uint32_t task, const char *name)
{
	char *copy = task == KP_NONE ? NULL : strdup(name);
	if (!copy)
		return;
	free(list->items[task].name);
	list->items[task].name = copy;
}

static bool may_be_another_file(const struct kp_module *a, const struct kp_module *b)
{
	if (a->kind != KP_MODULE_FILE || !a->build_id.size ||
	    !kp_build_id_equal(&a->build_id, &b->build_id))
		return false;
	return kp_fingerprints_conflict(&a->fingerprint, &b->fingerprint) ||
	       (strcmp(a->name, b->name) != 0 &&
		!kp_fingerprints_have_same_names(&a->fingerprint, &b->fingerprint));
}

bool kp_catalog_identify(const struct kp_catalog *catalog, const struct kp_module *module,
			 struct kp_identity *identity)
{
	*identity = (struct kp_identity){ .own = { module->name, module->fingerprint } };
	KP_EACH(other, &catalog->modules) {
		if (may_be_another_file(module, other) &&
		    !kp_vec_push(&identity->others,
				 (struct kp_known_file){ other->name, other->fingerprint }))
			return false;
	}
	return true;
}

void kp_catalog_set_problem(struct kp_catalog *catalog, uint32_t module,
			    const struct kp_error *problem)
{
	struct kp_module *entry = &catalog->modules.items[module];
	entry->problem = entry->remedy = NULL;
	if (!problem)
		return;
	entry->problem = kp_intern(catalog->strings, problem->text) ?: "out of memory";
	if (problem->hint[0])
		entry->remedy = kp_intern(catalog->strings, problem->hint);
}
