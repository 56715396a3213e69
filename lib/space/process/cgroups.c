#include "space/process/cgroups.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <mntent.h>
#include <sys/stat.h>

#include "base/containers/idmap.h"
#include "base/file.h"
#include "base/text.h"

struct kp_cgroups {
	struct kp_catalog *catalog;
	char *mount;               /* of the hierarchy, or NULL */
	char *target;              /* without a final slash, so the root is ""; or NULL */
	struct kp_idmap *by_id;    /* indices in the catalog */
	struct kp_idmap *recorded; /* interned paths by id; NULL except for a recording */
	bool ids_usable;
};

KP_DEFINE_CLEANUP(struct kp_cgroups, kp_cgroups_destroy)

static char *find_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	if (!mounts)
		return NULL;
	char *found = NULL;
	for (const struct mntent *each; !found && (each = getmntent(mounts));) {
		if (strcmp(each->mnt_type, "cgroup2") == 0)
			found = strdup(each->mnt_dir);
	}
	endmntent(mounts);
	return found;
}

static bool is_within(const char *path, const char *directory)
{
	size_t length = strlen(directory);
	return strncmp(path, directory, length) == 0 && (path[length] == '/' || !path[length]);
}

static bool is_cgroup_directory(const struct kp_cgroups *cgroups, const char *path,
				char resolved[PATH_MAX])
{
	struct stat status;
	return realpath(path, resolved) && is_within(resolved, cgroups->mount) &&
	       stat(resolved, &status) == 0 && S_ISDIR(status.st_mode);
}

static int set_target(struct kp_cgroups *cgroups, const char *given, struct kp_error *err)
{
	if (!cgroups->mount)
		return kp_fail(err, 0, "cannot find cgroup %s: no cgroup2 file system is mounted",
			       given);
	char from_root[PATH_MAX];
	char resolved[PATH_MAX];
	snprintf(from_root, sizeof from_root, "%s/%s", cgroups->mount, given);
	if (!is_cgroup_directory(cgroups, from_root, resolved) &&
	    !is_cgroup_directory(cgroups, given, resolved)) {
		kp_error_set(err, 0, "there is no cgroup %s under %s", given, cgroups->mount);
		kp_hint(err, "kprof --by cgroup lists the busy ones. Version 1 hierarchies are not "
			     "supported.");
		return -1;
	}
	cgroups->target = strdup(resolved + strlen(cgroups->mount));
	return cgroups->target ? 0 : kp_no_memory(err);
}

/* On Linux 6.1, perf events put every task in the root cgroup until a controller is enabled there,
 * which systemd does at boot. Only the real root cgroup has no cgroup.type file. */
static bool ids_are_all_root(const char *mount)
{
	KP_AUTO_FREE char *type = kp_read_text("%s/cgroup.type", mount);
	KP_AUTO_FREE char *controllers = kp_read_text("%s/cgroup.subtree_control", mount);
	return !type && controllers && !*kp_trim(controllers);
}

struct kp_cgroups *kp_cgroups_create(const char *target, struct kp_catalog *catalog,
				     struct kp_error *err)
{
	KP_AUTO(kp_cgroups_destroy_p) struct kp_cgroups *cgroups = calloc(1, sizeof *cgroups);
	if (!cgroups)
		return kp_no_memory_null(err);
	cgroups->catalog = catalog;
	cgroups->mount = find_mount();
	cgroups->by_id = kp_idmap_create(sizeof(uint32_t));
	if (!cgroups->by_id)
		return kp_no_memory_null(err);

	KP_AUTO_FREE char *own = kp_read_text("/proc/self/cgroup");
	cgroups->ids_usable = own && cgroups->mount && !strstr(own, "perf_event:") &&
			      !strstr(own, "perf_event,") && !ids_are_all_root(cgroups->mount);
	if (target && set_target(cgroups, target, err))
		return NULL;
	return KP_TAKE(cgroups);
}

struct kp_cgroups *kp_cgroups_create_recorded(struct kp_catalog *catalog)
{
	KP_AUTO(kp_cgroups_destroy_p) struct kp_cgroups *cgroups = malloc(sizeof *cgroups);
	if (!cgroups)
		return NULL;
	*cgroups = (struct kp_cgroups){ .catalog = catalog,
					.by_id = kp_idmap_create(sizeof(uint32_t)),
					.recorded = kp_idmap_create(sizeof(const char *)),
					.ids_usable = true };
	return cgroups->by_id && cgroups->recorded ? KP_TAKE(cgroups) : NULL;
}

bool kp_cgroups_learn(struct kp_cgroups *cgroups, uint64_t id, const char *path)
{
	if (!cgroups->recorded)
		return true;
	const char *copy = kp_intern(cgroups->catalog->strings, path);
	const char **known = copy ? kp_idmap_insert(cgroups->recorded, id) : NULL;
	if (known)
		*known = copy;
	return known;
}

void kp_cgroups_destroy(struct kp_cgroups *cgroups)
{
	if (!cgroups)
		return;
	free(cgroups->mount);
	free(cgroups->target);
	kp_idmap_destroy(cgroups->by_id);
	kp_idmap_destroy(cgroups->recorded);
	free(cgroups);
}

int kp_cgroups_open_target(const struct kp_cgroups *cgroups)
{
	char directory[2 * PATH_MAX];
	snprintf(directory, sizeof directory, "%s%s", cgroups->mount, cgroups->target);
	return open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool kp_cgroups_ids_are_usable(const struct kp_cgroups *cgroups)
{
	return cgroups->ids_usable;
}

static bool read_path(pid_t tid, char path[PATH_MAX])
{
	KP_AUTO_FREE char *text = kp_read_text("/proc/%d/cgroup", tid);
	const char *found = kp_labelled_value(text, "0::");
	if (found)
		snprintf(path, PATH_MAX, "%.*s", (int)strcspn(found, "\n"), found);
	return found;
}

uint32_t kp_cgroups_of_thread(struct kp_cgroups *cgroups, pid_t tid)
{
	char path[PATH_MAX];
	return !cgroups->recorded && read_path(tid, path)
		       ? kp_catalog_add_cgroup(cgroups->catalog, path)
		       : KP_NONE;
}

/* A cgroup's id is the inode number of its directory. */
static bool has_id(const struct kp_cgroups *cgroups, const char *path, uint64_t id)
{
	char directory[2 * PATH_MAX];
	struct stat status;
	snprintf(directory, sizeof directory, "%s%s", cgroups->mount, path);
	return stat(directory, &status) == 0 && status.st_ino == id;
}

static bool search_hierarchy(const struct kp_cgroups *cgroups, uint64_t id, char path[PATH_MAX])
{
	char *roots[] = { cgroups->mount, NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
	if (!walk)
		return false;
	bool found = false;
	for (const FTSENT *entry; !found && (entry = fts_read(walk));) {
		found = entry->fts_info == FTS_D && entry->fts_ino == id;
		if (found)
			snprintf(path, PATH_MAX, "%s",
				 entry->fts_level ? entry->fts_path + strlen(cgroups->mount) : "/");
	}
	fts_close(walk);
	return found;
}

static bool find_path(const struct kp_cgroups *cgroups, uint64_t id, pid_t tid, char path[PATH_MAX])
{
	if (cgroups->recorded) {
		const char **recorded = kp_idmap_find(cgroups->recorded, id);
		return recorded && snprintf(path, PATH_MAX, "%s", *recorded) > 0;
	}
	/* Reading the thread's cgroup is quick, but the thread may have exited or moved. */
	return (read_path(tid, path) && has_id(cgroups, path, id)) ||
	       search_hierarchy(cgroups, id, path);
}

uint32_t kp_cgroups_of_id(struct kp_cgroups *cgroups, uint64_t id, pid_t tid)
{
	uint32_t *known = kp_idmap_find(cgroups->by_id, id);
	if (known)
		return *known;

	char path[PATH_MAX];
	bool found = find_path(cgroups, id, tid, path);
	uint32_t cgroup = found ? kp_catalog_add_cgroup(cgroups->catalog, path) : KP_NONE;
	known = kp_idmap_insert(cgroups->by_id, id);
	if (known)
		*known = cgroup;
	return cgroup;
}

bool kp_cgroups_in_target(const struct kp_cgroups *cgroups, uint32_t cgroup)
{
	if (!cgroups->target || !*cgroups->target)
		return true;
	return cgroup != KP_NONE &&
	       is_within(cgroups->catalog->cgroups.items[cgroup], cgroups->target);
}

bool kp_cgroups_forget(struct kp_cgroups *cgroups)
{
	kp_idmap_destroy(cgroups->by_id);
	cgroups->by_id = kp_idmap_create(sizeof(uint32_t));
	return cgroups->by_id;
}
