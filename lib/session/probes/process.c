#include "session/probes/process.h"

#include "base/text.h"
#include "space/files/open_mapped.h"

#define DELETED " (deleted)"

static const char *describe_refusal(int errnum)
{
	static const int kernel_not_supported = 524; /* ENOTSUPP, which libc has no text for */
	if (errnum == EMFILE)
		return "there were too few descriptors; raise ulimit -n";
	return errnum == kernel_not_supported || errnum == EOPNOTSUPP || errnum == ENOEXEC
		       ? KP_CANNOT_STEP
		       : strerror(errnum);
}

/* Returns 1 if the file got probes that count, 0 if not, and -1 if memory ran out. */
static int place(const struct kp_probed_process *process, struct kp_probed_file *file, int fd,
		 struct kp_point_range run, struct kp_point_cache *spotter,
		 struct kp_uprobes *uprobes)
{
	KP_AUTO_VEC kp_uprobe_list list = { 0 };
	bool counts = false;
	for (uint32_t i = run.first; i < run.end; i++) {
		const struct kp_cached_point *spot = &spotter->spots.items[i];
		bool is_bell = spot->event == KP_LOADER_PROBE;
		if (spot->at.unsafe || (is_bell && !process->held))
			continue;
		file->has_bell |= is_bell;
		counts |= !is_bell;
		struct kp_probe_tag tag = { (uint32_t)process->pid, spot->event, i };
		if (!kp_vec_push(&list, (struct kp_uprobe){ spot->at.offset, tag, 0 }))
			return -1;
	}
	if (!kp_uprobes_attach(uprobes, process->pid, process->anchor, fd, &list, &file->links))
		return -1;
	KP_EACH(probe, &list) {
		if (!probe->errnum || probe->errnum == ESRCH)
			continue;
		const char **refusal = &spotter->spots.items[probe->tag.point].refusal;
		*refusal = kp_intern(spotter->strings, describe_refusal(probe->errnum));
		if (!*refusal)
			return -1;
	}
	return counts;
}

static bool is_running(const struct kp_probed_process *process)
{
	KP_AUTO(kp_proc_maps_deinit) struct kp_proc_maps maps;
	return kp_proc_maps_init(&maps, process->pid, process->anchor);
}

/* Returns as place() does. */
static int add_file(struct kp_probed_process *process, const struct kp_mmap_event *mapped,
		    struct kp_point_cache *spotter, struct kp_uprobes *uprobes)
{
	size_t length = strlen(mapped->path);
	KP_AUTO_FREE char *path = strndup(
		mapped->path, length - (kp_ends_with(mapped->path, DELETED) ? strlen(DELETED) : 0));
	struct kp_probed_file file = { .device = mapped->file.device, .inode = mapped->file.inode };
	if (!path || !kp_vec_push(&process->files, file))
		return -1;

	struct kp_mapping_ref sighting = { process->anchor, mapped->start, mapped->end, path,
					   &mapped->file,   UINT64_MAX };
	struct kp_open_file held;
	struct kp_error problem;
	if (kp_open_mapped(&sighting, &held, &problem))
		return !is_running(process) || kp_point_cache_miss(spotter, path, problem.text)
			       ? 0
			       : -1;
	KP_AUTO_CLOSE int fd = held.fd;
	struct kp_point_range run;
	if (!kp_point_cache_examine(spotter, path, fd, &run))
		return -1;
	return place(process, kp_vec_last(&process->files), fd, run, spotter, uprobes);
}

static struct kp_probed_file *find_file(const struct kp_probed_process *process,
					const struct kp_file_id *id)
{
	KP_EACH(file, &process->files) {
		if (file->device == id->device && file->inode == id->inode)
			return file;
	}
	return NULL;
}

/* A library that was unloaded may be written over and loaded again, with its code elsewhere. */
static void drop_unmapped(struct kp_probed_process *process)
{
	size_t kept = 0;
	KP_EACH(file, &process->files) {
		if (file->last_seen ? file->last_seen == process->looked_at : file->links.count > 0)
			process->files.items[kept++] = *file;
		else
			kp_links_close(&file->links);
	}
	process->files.count = kept;
}

int kp_probed_process_update(struct kp_probed_process *process, struct kp_point_cache *spotter,
			     struct kp_uprobes *uprobes)
{
	uint64_t now = kp_now();
	KP_AUTO(kp_proc_maps_deinit) struct kp_proc_maps maps;
	if (!kp_proc_maps_init(&maps, process->pid, process->anchor))
		return 0;
	process->looked_at = now;
	process->mapped_since = 0;

	int given = 0;
	for (struct kp_mmap_event mapped; kp_proc_maps_next(&maps, &mapped);) {
		if (!mapped.file.inode)
			continue;
		struct kp_probed_file *file = find_file(process, &mapped.file);
		int added = file ? 0 : add_file(process, &mapped, spotter, uprobes);
		if (added < 0)
			return -1;
		given += added;
		file = file ?: kp_vec_last(&process->files);
		file->last_seen = now;
		if (file->has_bell)
			file->loader = (struct kp_range){ mapped.start, mapped.end };
	}
	drop_unmapped(process);
	return given;
}

void kp_probed_process_exec(struct kp_probed_process *process)
{
	KP_EACH(file, &process->files)
		file->last_seen = 0;
	drop_unmapped(process);
}

void kp_probed_process_detach(struct kp_probed_process *process, bool wait)
{
	KP_EACH(file, &process->files)
		(wait ? kp_links_close : kp_links_close_async)(&file->links);
	kp_vec_deinit(&process->files);
}

bool kp_probed_process_in_loader(const struct kp_probed_process *process, uint64_t address)
{
	KP_EACH(file, &process->files) {
		if (file->last_seen && kp_range_has(file->loader, address))
			return true;
	}
	return false;
}
