#include "space/files/moved_text.h"

#include <sys/stat.h>

#include "base/macros.h"
#include "capture/sys/procfs.h"
#include "space/files/open_mapped.h"

enum {
	COMPARED_SIZE = 4096
};

void kp_text_finder_deinit(struct kp_text_finder *finder)
{
	free(KP_TAKE(finder->text));
	kp_vec_deinit(&finder->mappings);
	finder->pid = 0;
}

static bool read_mappings(struct kp_text_finder *finder, pid_t pid, pid_t tid)
{
	kp_text_finder_deinit(finder);
	char *rest = finder->text = kp_read_text("/proc/%d/maps", tid);
	if (!rest || !*rest)
		return false;
	for (char *line; (line = kp_next_line(&rest));) {
		struct kp_mmap_event mapped;
		bool executable;
		if (kp_proc_parse_mapping(line, &mapped, &executable) && !mapped.is_shared &&
		    !kp_mapped_path_is_anonymous(mapped.path) && mapped.file.inode &&
		    !kp_vec_push(&finder->mappings, mapped))
			return false;
	}
	finder->pid = pid;
	return true;
}

static bool is_same_inode(const struct kp_file_id *a, const struct kp_file_id *b)
{
	return a->device == b->device && a->inode == b->inode;
}

static void add_program(struct kp_text_finder *finder, pid_t tid, const struct kp_file_id *own,
			struct kp_text_origins *origins)
{
	char link[KP_PROC_PATH_SIZE];
	snprintf(link, sizeof link, "/proc/%d/exe", tid);
	ssize_t length = readlink(link, finder->program.text, sizeof finder->program.text - 1);
	struct stat status;
	struct kp_proc_stat process;
	if (length <= 0 || stat(link, &status) || !kp_proc_read_stat(tid, &process))
		return;
	finder->program.text[length] = '\0';
	struct kp_text_origin origin = {
		.mapping = { .path = finder->program.text,
			     .file = { .device = status.st_dev, .inode = status.st_ino } },
		.code_start = process.layout.code_start,
	};
	if (origin.code_start > 1 && !is_same_inode(&origin.mapping.file, own))
		origins->items[origins->count++] = origin;
}

bool kp_find_text_origins(struct kp_text_finder *finder, pid_t pid, pid_t tid, uint64_t address,
			  const struct kp_file_id *own, struct kp_text_origins *origins)
{
	origins->count = 0;
	if (finder->pid != pid && !read_mappings(finder, pid, tid))
		return false;
	const struct kp_mmap_event *below = NULL;
	const struct kp_mmap_event *above = NULL;
	KP_EACH(mapping, &finder->mappings) {
		if (!above && !is_same_inode(&mapping->file, own))
			*(mapping->start <= address ? &below : &above) = mapping;
	}
	if (below)
		origins->items[origins->count++] = (struct kp_text_origin){ *below, 0 };
	if (above)
		origins->items[origins->count++] = (struct kp_text_origin){ *above, 0 };
	add_program(finder, tid, own, origins);
	return true;
}

static bool add_page(kp_moved_texts *equal, struct kp_moved_text page)
{
	KP_EACH(run, equal) {
		if (run->addresses.end == page.addresses.start &&
		    run->offset - run->addresses.start == page.offset - page.addresses.start) {
			run->addresses.end = page.addresses.end;
			return true;
		}
	}
	return kp_vec_push(equal, page);
}

/* Compares one segment, supposing that it was loaded at `start`. */
static bool compare_segment(const struct kp_elf *elf, const struct kp_segment *segment,
			    uint64_t start, pid_t tid, struct kp_range window,
			    kp_moved_texts *equal)
{
	uint64_t end = KP_MIN(window.end, start + segment->size);
	for (uint64_t at = KP_MAX(window.start, start), next; at < end; at = next) {
		next = KP_MIN(end, at - at % COMPARED_SIZE + COMPARED_SIZE);
		struct kp_moved_text page = { { at, next },
					      segment->offset + (at - start),
					      *segment };
		size_t size = next - at;
		uint8_t in_memory[COMPARED_SIZE];
		uint8_t in_file[COMPARED_SIZE];
		if (pread(elf->fd, in_file, size, (off_t)page.offset) != (ssize_t)size)
			break;
		if (kp_proc_copy(tid, at, in_memory, size) != size ||
		    (memcmp(in_memory, in_file, size) == 0 && !add_page(equal, page)))
			return false;
	}
	return true;
}

/* The load bias, supposing that the origin is a mapping of this segment. False if it cannot be. */
static bool bias_from(const struct kp_text_origin *origin, const struct kp_segment *segment,
		      uint64_t *bias)
{
	const struct kp_mmap_event *mapping = &origin->mapping;
	if (origin->code_start) {
		*bias = origin->code_start - segment->address;
		return kp_segment_is_code(segment);
	}
	*bias = mapping->start - mapping->offset + segment->offset - segment->address;
	return segment->type == PT_LOAD && kp_range_has(kp_segment_pages(segment), mapping->offset);
}

bool kp_compare_text(const struct kp_text_origin *origin, const struct kp_elf *elf, pid_t tid,
		     struct kp_range window, kp_moved_texts *equal)
{
	/* A page of the file can be the last of one segment and the first of the next. */
	uint64_t biases[2];
	size_t count = 0;
	size_t most = origin->code_start ? 1 : KP_COUNT(biases);
	KP_EACH(segment, &elf->segments) {
		if (count < most && bias_from(origin, segment, &biases[count]) &&
		    (!count || biases[count] != biases[0]))
			count++;
	}
	for (size_t i = 0; i < count; i++) {
		/* Overlapping segments must not multiply the work. */
		struct kp_range rest = window;
		KP_EACH(segment, &elf->segments) {
			uint64_t start = biases[i] + segment->address;
			if (!kp_segment_is_code(segment))
				continue;
			if (!compare_segment(elf, segment, start, tid, rest, equal))
				return false;
			rest.start = KP_MAX(rest.start, start + segment->size);
		}
	}
	return true;
}
