#include "space/files/mapped_files.h"

#include <elf.h>
#include <fcntl.h>
#include <libiberty/hashtab.h>

#include "base/clock.h"
#include "base/containers/hash.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "space/files/container_roots.h"
#include "space/files/module_files.h"

#define DELETED " (deleted)"

struct kp_mapped_file {
	struct kp_mapped_files *owner;
	const char *path;
	struct kp_file_id id;
	size_t references;
	bool listed;              /* it is in the owner's table; if not, it has been written over */
	uint64_t mapped_at;       /* first, on CLOCK_REALTIME */
	struct kp_open_file held; /* until it has a module to hand this to */
	const struct kp_root *root; /* in which that was found, or NULL */
	uint32_t module;
	pid_t tried_pid;
	enum {
		CONTENTS_UNKNOWN,
		CONTENTS_PROGRAM,
		CONTENTS_GENERATED
	} contents;
	char path_storage[];
};

struct kp_mapped_files {
	struct kp_catalog *catalog;
	htab_t table; /* of struct kp_mapped_file */
	struct kp_module_files holdings;
	struct kp_roots roots;
	const struct kp_recorded_files *archive; /* NULL if the processes are running now */
};

static hashval_t hash_file(const void *entry)
{
	const struct kp_mapped_file *file = entry;
	return (hashval_t)kp_hash_mix(htab_hash_string(file->path), file->id.inode);
}

static int same_file(const void *first, const void *second)
{
	const struct kp_mapped_file *a = first;
	const struct kp_mapped_file *b = second;
	return kp_file_ids_agree(&a->id, &b->id) && a->id.generation == b->id.generation &&
	       strcmp(a->path, b->path) == 0;
}

struct kp_mapped_files *kp_mapped_files_create(struct kp_catalog *catalog)
{
	struct kp_mapped_files *files = calloc(1, sizeof *files);
	if (!files)
		return NULL;
	files->catalog = catalog;
	files->table = htab_create_alloc(0, hash_file, same_file, NULL, calloc, free);
	if (files->table && kp_module_files_init(&files->holdings, catalog))
		return files;
	kp_mapped_files_destroy(files);
	return NULL;
}

void kp_mapped_files_destroy(struct kp_mapped_files *files)
{
	if (!files)
		return;
	if (files->table)
		htab_delete(files->table);
	kp_module_files_deinit(&files->holdings);
	kp_roots_deinit(&files->roots);
	free(files);
}

void kp_mapped_files_use_recording(struct kp_mapped_files *files,
				   const struct kp_recorded_files *archive)
{
	files->archive = archive;
}

bool kp_mapped_files_are_live(const struct kp_mapped_files *files)
{
	return !files->archive;
}

static void unlist(struct kp_mapped_file *file)
{
	if (file->listed)
		htab_remove_elt(file->owner->table, file);
	file->listed = false;
}

void kp_mapped_file_retain(struct kp_mapped_file *file)
{
	if (file)
		file->references++;
}

void kp_mapped_file_release(struct kp_mapped_file *file)
{
	if (!file || --file->references)
		return;
	unlist(file);
	kp_close(&file->held.fd);
	free(file);
}

static struct kp_module_file *holding_of(const struct kp_mapped_file *file)
{
	return kp_module_file_of(&file->owner->holdings, file->module);
}

/* Without a build id, an inode that has been written over looks like the file that it was. */
static bool may_be_stale(const struct kp_mapped_file *file)
{
	const struct kp_module_file *holding = holding_of(file);
	const struct kp_open_file *held = holding ? &holding->held : &file->held;
	if (file->id.build_id.size || !file->id.inode || file->owner->archive)
		return false;
	return held->fd < 0 || held->copied || !kp_open_file_is_intact(held);
}

static bool is_generated_code(const struct kp_mmap_event *mapped)
{
	const char *path = mapped->path;
	bool anonymous = path[0] != '/' || kp_starts_with(path, "//anon") ||
			 kp_starts_with(path, "/dev/zero") || kp_starts_with(path, "/SYSV") ||
			 kp_starts_with(path, "/anon_hugepage");
	return anonymous && strcmp(path, KP_VDSO) != 0;
}

static struct kp_mapped_file *create_file(struct kp_mapped_files *files,
					  const struct kp_mmap_event *mapped, uint64_t time)
{
	size_t length = strlen(mapped->path);
	if (kp_ends_with(mapped->path, DELETED))
		length -= strlen(DELETED);
	struct kp_mapped_file *file = calloc(1, sizeof *file + length + 1);
	if (!file)
		return NULL;
	file->owner = files;
	file->path = memcpy(file->path_storage, mapped->path, length);
	file->id = mapped->file;
	file->mapped_at = kp_clock_read(CLOCK_REALTIME) - kp_sub_sat(kp_now(), time);
	file->held.fd = -1;
	file->module = KP_NONE;
	/* A 32-bit process has another vDSO, known by its low address, that kprof cannot read. */
	if (strcmp(file->path, KP_VDSO) == 0)
		file->id = (struct kp_file_id){ .build_id = mapped->file.build_id,
						.device = mapped->start <= UINT32_MAX };
	return file;
}

bool kp_mapped_files_resolve(struct kp_mapped_files *files, const struct kp_mmap_event *mapped,
			     uint64_t time, struct kp_mapping *mapping)
{
	*mapping = (struct kp_mapping){ mapped->start, mapped->end, mapped->offset, NULL };
	if (is_generated_code(mapped))
		return true;
	/* Old kernels give the vDSO's address as its offset. */
	if (strcmp(mapped->path, KP_VDSO) == 0 && mapped->offset >= mapped->start)
		mapping->offset = 0;

	KP_AUTO_FREE struct kp_mapped_file *fresh = create_file(files, mapped, time);
	void **slot = fresh ? htab_find_slot(files->table, fresh, INSERT) : NULL;
	if (!slot)
		return false;
	struct kp_mapped_file *known = *slot;
	if (!known || may_be_stale(known)) {
		if (known)
			known->listed = false;
		fresh->listed = true;
		*slot = KP_TAKE(fresh);
	}
	mapping->file = *slot;
	kp_mapped_file_retain(mapping->file);
	return true;
}

const char *kp_mapped_file_path(const struct kp_mapped_file *file)
{
	return file->path;
}

static struct kp_mapping_ref sighting_of(const struct kp_mapping *mapping, pid_t tid)
{
	const struct kp_mapped_file *file = mapping->file;
	return (struct kp_mapping_ref){ tid,        mapping->start, mapping->end,
					file->path, &file->id,      file->mapped_at };
}

static int reach(const struct kp_mapped_files *files, const struct kp_mapping_ref *sighting,
		 struct kp_open_file *held, struct kp_error *err)
{
	if (files->archive)
		return kp_recorded_files_open(files->archive, sighting, held, err);
	if (strcmp(sighting->path, KP_VDSO) != 0)
		return kp_open_mapped(sighting, held, err);
	return sighting->id->device ? kp_fail(err, 0, "it is the vDSO of a 32-bit process")
				    : kp_open_vdso(held, err);
}

int kp_mapped_files_open_growing(const struct kp_mapping *mapping, pid_t tid)
{
	struct kp_mapping_ref sighting = sighting_of(mapping, tid);
	struct kp_open_file held;
	struct kp_error ignored;
	sighting.time = KP_STILL_GROWING;
	return reach(mapping->file->owner, &sighting, &held, &ignored) ? -1 : held.fd;
}

bool kp_mapped_files_is_generated(const struct kp_mapping *mapping, pid_t tid)
{
	struct kp_mapped_file *file = mapping->file;
	if (file && file->contents == CONTENTS_UNKNOWN) {
		char magic[SELFMAG] = ELFMAG;
		if (kp_starts_with(file->path, "/memfd:") && !file->id.build_id.size) {
			KP_AUTO_CLOSE int fd = kp_mapped_files_open_growing(mapping, tid);
			if (pread(fd, magic, sizeof magic, 0) != sizeof magic)
				magic[0] = '\0';
		}
		file->contents =
			memcmp(magic, ELFMAG, SELFMAG) ? CONTENTS_GENERATED : CONTENTS_PROGRAM;
	}
	return !file || file->contents == CONTENTS_GENERATED;
}

static int hold(const struct kp_mapping *mapping, pid_t tid, struct kp_error *err)
{
	struct kp_mapped_file *file = mapping->file;
	struct kp_mapping_ref sighting = sighting_of(mapping, tid);
	if (file->held.fd >= 0)
		return 0;
	/* The root comes first: if the process has ended by then, only kprof's own can give the
	 * file. */
	if (!file->owner->archive)
		file->root = kp_root_of(&file->owner->roots, tid);
	if (reach(file->owner, &sighting, &file->held, err))
		return -1;
	file->held.fd = kp_keep_fd_if_spare(file->held.fd);
	if (file->held.fd >= 0)
		return 0;
	kp_describe(err, errno, "it could not be kept open");
	kp_hint(err, "Raise the limit with ulimit -n.");
	return -1;
}

static bool is_held(const struct kp_mapped_file *file)
{
	const struct kp_module_file *holding = holding_of(file);
	return holding && holding->held.fd >= 0;
}

void kp_mapped_files_open_early(const struct kp_mapping *mapping, pid_t tid)
{
	struct kp_error ignored;
	struct kp_mapped_file *file = mapping->file;
	if (file && !is_held(file) && hold(mapping, tid, &ignored) == 0 &&
	    file->held.fd > sysconf(_SC_OPEN_MAX) / 2)
		kp_close(&file->held.fd);
}

static struct kp_file_evidence evidence_of(const struct kp_mapping *mapping)
{
	const struct kp_mapped_file *file = mapping->file;
	const struct kp_recorded_files *archive = file->owner->archive;
	struct kp_mapping_ref sighting = sighting_of(mapping, 0);
	struct kp_file_id id = { 0 };
	if (file->held.fd >= 0)
		id.build_id = file->held.build_id;
	else if (archive)
		id.build_id = kp_recorded_files_build_id(archive, &sighting);
	return (struct kp_file_evidence){ file->path, id.build_id.size ? id : file->id, &file->held,
					  archive };
}

static uint32_t find_module(const struct kp_mapped_files *files, const struct kp_mapping *mapping)
{
	struct kp_file_evidence evidence = evidence_of(mapping);
	return kp_module_files_find(&files->holdings, &evidence);
}

static uint32_t find_or_add_module(struct kp_mapped_files *files, const struct kp_mapping *mapping)
{
	struct kp_file_evidence evidence = evidence_of(mapping);
	uint32_t module = kp_module_files_find(&files->holdings, &evidence);
	if (module != KP_NONE ||
	    (module = kp_module_files_add(&files->holdings, &evidence)) == KP_NONE)
		return module;
	struct kp_module *entry = &files->catalog->modules.items[module];
	entry->file_offsets = true;
	entry->mapped_offset = mapping->offset;
	entry->mapped_size = mapping->end - mapping->start;
	return module;
}

uint32_t kp_mapped_files_module(const struct kp_mapping *mapping, pid_t pid, pid_t tid)
{
	struct kp_mapped_file *file = mapping->file;
	struct kp_mapped_files *files = file->owner;
	if (file->module != KP_NONE && (files->archive || file->tried_pid == pid || is_held(file)))
		return file->module;

	/* What a recording's last process did not lead to, the next will not either. */
	if (files->archive && (file->module = find_module(files, mapping)) != KP_NONE)
		return file->module;

	/* Each process that runs the file is a new chance to reach it. */
	struct kp_error problem;
	bool found = hold(mapping, tid, &problem) == 0;
	file->tried_pid = pid;
	if (file->module == KP_NONE || (found && !file->id.build_id.size))
		file->module = find_or_add_module(files, mapping);

	struct kp_module_file *holding = holding_of(file);
	if (holding && holding->held.fd < 0) {
		kp_catalog_set_problem(files->catalog, file->module, found ? NULL : &problem);
		holding->held = file->held;
		holding->root = file->root;
		file->held.fd = -1;
		if (found && !files->archive)
			kp_module_files_copy_if_volatile(&files->holdings, &holding->held);
	}
	kp_close(&file->held.fd);
	return file->module;
}

void kp_mapped_file_forget_module(struct kp_mapped_file *file)
{
	const struct kp_module_file *holding = file ? holding_of(file) : NULL;
	if (!holding)
		return;
	if (file->held.fd < 0 && holding->held.fd >= 0) {
		file->held = holding->held;
		file->root = holding->root;
		file->held.fd = kp_keep_fd_if_spare(fcntl(holding->held.fd, F_DUPFD_CLOEXEC, 0));
	}
	file->module = KP_NONE;
}

bool kp_mapped_files_forget_modules(struct kp_mapped_files *files)
{
	kp_module_files_deinit(&files->holdings);
	return kp_module_files_init(&files->holdings, files->catalog);
}

int kp_mapped_files_descriptor(struct kp_mapped_files *files, uint32_t module)
{
	const struct kp_module_file *holding = kp_module_file_of(&files->holdings, module);
	if (!holding || holding->held.fd < 0)
		return -1;
	if (kp_open_file_is_intact(&holding->held))
		return holding->held.fd;

	struct kp_error problem;
	kp_describe(&problem, 0, "it was written over during the run");
	kp_catalog_set_problem(files->catalog, module, &problem);
	return -1;
}

const struct kp_root *kp_mapped_files_root(const struct kp_mapped_files *files, uint32_t module)
{
	const struct kp_module_file *holding = kp_module_file_of(&files->holdings, module);
	return holding ? holding->root : NULL;
}
