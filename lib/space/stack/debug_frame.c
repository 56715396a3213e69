#include "space/stack/debug_frame.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/process/worker.h"
#include "code/symbols/symtab.h"

/* Samples queue up meanwhile. Real sections take milliseconds. */
static const uint64_t read_timeout = 2 * KP_SECOND;

struct section {
	int fd;
	const char *name; /* NULL if the file has no such section */
};

static struct section find_section(const struct kp_elf *elf)
{
	const struct kp_elf_section *found =
		kp_elf_section(elf, ".debug_frame") ?: kp_elf_section(elf, ".zdebug_frame");
	return (struct section){ elf->fd, found ? found->name : NULL };
}

bool kp_has_debug_frame(const struct kp_elf *elf)
{
	return find_section(elf).name;
}

static void send_section(int channel, void *context)
{
	const struct section *section = context;
	size_t size;
	KP_AUTO_FREE void *contents = kp_read_section(section->fd, section->name, &size);
	if (contents)
		kp_worker_send(channel, contents, KP_MIN(size, (size_t)KP_MAX_FRAME_SECTION_SIZE));
}

void kp_load_debug_frame(struct kp_fde_table *table, struct kp_debug_search *search,
			 const char *path, const struct kp_root *root)
{
	const struct kp_elf *elf = kp_fde_table_elf(table);
	struct section section = find_section(elf);
	struct kp_error ignored;
	KP_AUTO_ELF struct kp_elf *debug =
		section.name ? NULL : kp_debug_find(search, elf, path, root, NULL, &ignored);
	if (debug)
		section = find_section(debug);

	KP_AUTO(kp_worker_stop) struct kp_worker worker = { 0 };
	struct kp_job job = { send_section, &section, &section.fd, 1 };
	struct kp_cursor contents;
	if (section.name && kp_worker_start(&worker, job, &ignored) == 0 &&
	    kp_worker_receive(&worker, read_timeout, &contents, &ignored) == 0)
		kp_fde_table_add_debug_frame(table, contents);
}
