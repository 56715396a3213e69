#include "space/files/module_files.h"

#include "base/clock.h"
#include "base/containers/idmap.h"
#include "base/file.h"
#include "base/macros.h"

enum {
	LARGEST_COPY = 4 << 20,
	COPY_BUDGET = 16 << 20,
	RECENT_SECONDS = 600,
};

bool kp_module_files_init(struct kp_module_files *holdings, struct kp_catalog *catalog)
{
	*holdings = (struct kp_module_files){ .catalog = catalog,
					      .by_module = kp_idmap_create(
						      sizeof(struct kp_module_file)),
					      .by_path = kp_idmap_create(sizeof(uint32_t)) };
	return holdings->by_module && holdings->by_path;
}

static void close_holding(void *holding, void *unused)
{
	(void)unused;
	kp_close(&((struct kp_module_file *)holding)->held.fd);
}

void kp_module_files_deinit(struct kp_module_files *holdings)
{
	if (holdings->by_module)
		kp_idmap_each(holdings->by_module, close_holding, NULL);
	kp_idmap_destroy(KP_TAKE(holdings->by_module));
	kp_idmap_destroy(KP_TAKE(holdings->by_path));
}

struct kp_module_file *kp_module_file_of(const struct kp_module_files *holdings, uint32_t module)
{
	return module == KP_NONE ? NULL : kp_idmap_find(holdings->by_module, module);
}

static bool belongs_with(const struct kp_module_file *holding, const struct kp_file_evidence *file)
{
	const struct kp_file_id *id = &file->id;
	if (!kp_file_ids_agree(&holding->id, id))
		return false;
	if (id->build_id.size || !id->inode)
		return true;
	if (file->recorded)
		return holding->id.generation == id->generation || !id->generation ||
		       !holding->id.generation;

	/* With no build id, only the same contents make the same module. */
	if (holding->held.fd < 0 || file->held->fd < 0)
		return holding->held.fd < 0 && file->held->fd < 0;
	return holding->held.size == file->held->size &&
	       holding->held.modified == file->held->modified;
}

static uint32_t latest_with_path(const struct kp_module_files *holdings, const char *path)
{
	const uint32_t *latest = kp_idmap_find(
		holdings->by_path, (uintptr_t)kp_intern(holdings->catalog->strings, path));
	return latest ? *latest : KP_NONE;
}

uint32_t kp_module_files_find(const struct kp_module_files *holdings,
			      const struct kp_file_evidence *file)
{
	uint32_t module = latest_with_path(holdings, file->path);
	while (module != KP_NONE && !belongs_with(kp_module_file_of(holdings, module), file))
		module = kp_module_file_of(holdings, module)->same_path;
	return module;
}

uint32_t kp_module_files_add(struct kp_module_files *holdings, const struct kp_file_evidence *file)
{
	struct kp_catalog *catalog = holdings->catalog;
	const char *path = kp_intern(catalog->strings, file->path);
	uint32_t previous = latest_with_path(holdings, file->path);
	bool vdso = strcmp(file->path, KP_VDSO) == 0;
	uint32_t module = kp_catalog_add_module(catalog, vdso ? KP_MODULE_VDSO : KP_MODULE_FILE,
						kp_base_name(file->path), vdso ? "" : file->path);
	if (!path || module == KP_NONE)
		return KP_NONE;
	uint32_t *latest = kp_idmap_insert(holdings->by_path, (uintptr_t)path);
	struct kp_module_file *holding =
		latest ? kp_idmap_insert(holdings->by_module, module) : NULL;
	if (!holding)
		return KP_NONE;
	*holding = (struct kp_module_file){ .held.fd = -1, .id = file->id, .same_path = previous };
	*latest = module;
	catalog->modules.items[module].build_id = file->id.build_id;
	return module;
}

void kp_module_files_copy_if_volatile(struct kp_module_files *holdings, struct kp_open_file *held)
{
	uint64_t age = kp_sub_sat(kp_clock_read(CLOCK_REALTIME), held->changed);
	if (held->copied || age > RECENT_SECONDS * KP_SECOND || held->size > LARGEST_COPY ||
	    holdings->copied_bytes + held->size > COPY_BUDGET)
		return;
	if (kp_open_file_copy(held))
		holdings->copied_bytes += held->size;
}
