#include "space/process/jit_code.h"

#include <fcntl.h>
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "capture/sys/procfs.h"
#include "space/files/open_mapped.h"

enum {
	MAX_PAGES = 1 << 15,
	MAX_PAGES_WITHOUT_HITS = MAX_PAGES / 4 * 3,
	POLLS_PER_ROUND = 8,
	MIN_PAGES_PER_POLL = 8,
	UNREAD_PAGES_PER_POLL = 2048,
};

/* The descriptor is of one address space, so it never shows the next program or a reused pid. */
struct kp_jit_code kp_jit_code_make(pid_t pid, pid_t tid, size_t *all_pages)
{
	return (struct kp_jit_code){ .pid = pid,
				     .tid = tid,
				     .memory = kp_keep_fd_if_plentiful(kp_proc_open_memory(tid)),
				     .all_pages = all_pages };
}

void kp_jit_code_stop(struct kp_jit_code *code)
{
	kp_close(&code->memory);
	kp_vec_deinit(&code->hit_pages);
	kp_vec_deinit(&code->unread);
}

void kp_jit_code_deinit(struct kp_jit_code *code)
{
	kp_jit_code_stop(code);
	if (code->pages)
		*code->all_pages -= code->pages;
	code->pages = 0;
}

/* Reading an unmapped address fails, but an address space that has gone is an empty file. */
bool kp_jit_code_has_ended(const struct kp_jit_code *code)
{
	char byte;
	return code->memory >= 0 ? pread(code->memory, &byte, 1, 0) == 0
				 : kill(code->pid, 0) && errno == ESRCH;
}

/* A page that cannot be read stays as it was. A new page is added only below `max_pages`. */
static bool read_page(struct kp_jit_code *code, struct kp_jit_history *history, uint64_t address,
		      size_t max_pages)
{
	struct kp_code_page *page = kp_jit_history_page(history, address);
	uint8_t bytes[KP_CODE_PAGE_SIZE];
	uint64_t before = kp_now();
	if ((!page && *code->all_pages >= max_pages) ||
	    pread(code->memory, bytes, sizeof bytes, (off_t)address) != sizeof bytes)
		return true;
	if (!page) {
		page = kp_jit_history_add_page(history, address);
		code->pages++;
		++*code->all_pages;
	}
	return page && kp_code_page_update(page, bytes, (struct kp_range){ before, kp_now() });
}

bool kp_jit_code_add_hit(struct kp_jit_code *code, struct kp_jit_history *history, uint64_t address,
			 uint64_t time)
{
	if (code->memory < 0)
		return true;
	address -= address % KP_CODE_PAGE_SIZE;
	struct kp_code_page *page = kp_jit_history_page(history, address);
	if ((!page || page->last_read <= time) && !read_page(code, history, address, MAX_PAGES))
		return false;
	page = page ?: kp_jit_history_page(history, address);
	if (!page || page->has_hits)
		return true;
	page->has_hits = true;
	return kp_vec_push(&code->hit_pages, address);
}

/* Leaves out the holes of the file, since reading those of shared memory would fill them. */
static bool add_file_data(struct kp_jit_code *code, const struct kp_mmap_event *map, uint64_t size)
{
	KP_AUTO_FREE char *path = strndup(map->path, kp_mapped_path_length(map->path));
	struct kp_mapping_ref ref = { code->pid, map->start, map->end,
				      path,      &map->file, KP_STILL_GROWING };
	struct kp_open_file file;
	struct kp_error ignored;
	if (!path || kp_open_mapped(&ref, &file, &ignored))
		return path;
	KP_AUTO_ELF struct kp_elf *opened = file.elf;
	uint64_t shift = map->start - map->offset;
	off_t end = (off_t)(map->offset + size);
	for (off_t at = (off_t)map->offset; at < end;) {
		off_t data = lseek(opened->fd, at, SEEK_DATA);
		at = data < 0 ? -1 : lseek(opened->fd, data, SEEK_HOLE);
		if (at <= data || data >= end)
			break;
		struct kp_range pages = { (uint64_t)(data - data % KP_CODE_PAGE_SIZE) + shift,
					  (uint64_t)KP_MIN(at, end) + shift };
		if (!kp_vec_push(&code->unread, pages))
			return false;
	}
	return true;
}

bool kp_jit_code_read_all(struct kp_jit_code *code)
{
	KP_AUTO(kp_proc_maps_deinit) struct kp_proc_maps maps = { 0 };
	if (code->memory < 0)
		return true;
	/* The thread that mapped or first ran the code may have exited. */
	if (!kp_proc_maps_init(&maps, code->pid, code->tid)) {
		kp_proc_maps_deinit(&maps);
		if (!kp_proc_maps_init(&maps, code->pid, code->pid))
			return true;
	}
	code->unread.count = 0;
	uint64_t left = (uint64_t)MAX_PAGES * KP_CODE_PAGE_SIZE;
	for (struct kp_mmap_event map; left && kp_proc_maps_next(&maps, &map);) {
		uint64_t size = KP_MIN(map.end - map.start, left);
		if (!kp_may_hold_generated_code(&map))
			continue;
		struct kp_range whole = { map.start, map.start + size };
		if (!(map.file.inode ? add_file_data(code, &map, size)
				     : kp_vec_push(&code->unread, whole)))
			return false;
		left -= size;
	}
	return true;
}

static bool poll_hit_pages(struct kp_jit_code *code, struct kp_jit_history *history, size_t count)
{
	for (size_t i = 0; i < count && i < code->hit_pages.count; i++) {
		code->next_polled = (code->next_polled + 1) % code->hit_pages.count;
		if (!read_page(code, history, code->hit_pages.items[code->next_polled], 0))
			return false;
	}
	return true;
}

bool kp_jit_code_poll(struct kp_jit_code *code, struct kp_jit_history *history)
{
	for (size_t i = 0; i < UNREAD_PAGES_PER_POLL && code->unread.count; i++) {
		struct kp_range *range = kp_vec_last(&code->unread);
		if (!read_page(code, history, range->start, MAX_PAGES_WITHOUT_HITS))
			return false;
		range->start += KP_CODE_PAGE_SIZE;
		code->unread.count -= range->start >= range->end;
	}
	return poll_hit_pages(code, history,
			      code->hit_pages.count / POLLS_PER_ROUND + MIN_PAGES_PER_POLL);
}

bool kp_jit_code_poll_all(struct kp_jit_code *code, struct kp_jit_history *history)
{
	return poll_hit_pages(code, history, SIZE_MAX);
}
