#include "code/funcmap/from_elf.h"

#include <elf.h>

#include "base/decompress.h"
#include "code/elf/dynamic.h"
#include "code/symbols/fde_ranges.h"
#include "code/symbols/gopclntab.h"
#include "code/symbols/plt.h"
#include "code/symbols/symtab.h"

struct sources {
	struct kp_elf elf;
	struct kp_image image;
	struct kp_candidates evidence;
	struct kp_symbol_tables tables;
	bool complete; /* every function has been named */
};

static void sources_deinit(struct sources *sources)
{
	kp_candidates_deinit(&sources->evidence);
	kp_image_deinit(&sources->image);
	kp_elf_deinit(&sources->elf);
}

static bool claim_debug_frame(struct sources *sources, int fd)
{
	size_t size;
	KP_AUTO_FREE void *section = kp_read_section(fd, ".debug_frame", &size);
	return !section || kp_debug_frame_collect(&sources->elf, kp_cursor_make(section, size),
						  &sources->evidence);
}

static bool claim_debug_file(struct sources *sources, int fd)
{
	struct kp_symbol_tables tables;
	if (!kp_symtab_collect(fd, KP_NAME_DEBUG, &sources->evidence, &tables))
		return false;
	sources->complete |= tables.has_symtab;
	return claim_debug_frame(sources, fd);
}

/* MiniDebugInfo is a debug file of symbols alone, compressed into a section. */
static bool claim_minidebug(struct sources *sources)
{
	const struct kp_elf_section *section = kp_elf_section(&sources->elf, ".gnu_debugdata");
	KP_AUTO_CLOSE int fd =
		section ? kp_decompress(kp_image_section(&sources->image, section)) : -1;
	return fd < 0 || claim_debug_file(sources, fd);
}

static bool claim_golang(struct sources *sources)
{
	size_t before = sources->evidence.list.count;
	bool ok = kp_gopclntab_collect(&sources->elf, &sources->image, &sources->evidence);
	sources->complete |= sources->evidence.list.count > before;
	return ok;
}

static bool claim_all(struct sources *sources, int fd, int debug_fd)
{
	const struct kp_elf *elf = &sources->elf;
	const struct kp_image *image = &sources->image;
	struct kp_candidates *evidence = &sources->evidence;
	kp_image_drop_pages(image);
	/* Symbols that are found through damaged section headers cannot be trusted. */
	if (elf->sections.count &&
	    !kp_symtab_collect(fd, KP_NAME_SYMTAB, evidence, &sources->tables))
		return false;
	sources->complete = sources->tables.has_symtab;

	return (sources->tables.has_dynsym || kp_dynsym_collect(elf, image, evidence)) &&
	       (debug_fd < 0 || claim_debug_file(sources, debug_fd)) &&
	       (sources->complete || claim_minidebug(sources)) &&
	       (sources->complete || claim_golang(sources)) &&
	       kp_plt_collect(elf, image, evidence) && kp_eh_frame_collect(elf, image, evidence) &&
	       (!kp_elf_section(elf, ".debug_frame") || claim_debug_frame(sources, fd));
}

int kp_binary_init_listing(struct kp_binary *binary, int fd, int debug_fd,
			   kp_candidate_list *symbols, struct kp_error *err)
{
	*binary = (struct kp_binary){ 0 };
	KP_AUTO(sources_deinit) struct sources sources = { 0 };
	if (kp_elf_init(&sources.elf, fd, err))
		return -1;
	if (sources.elf.type == ET_REL || sources.elf.type == ET_CORE)
		return kp_fail(err, 0, "it is %s, not a program or a library",
			       sources.elf.type == ET_REL ? "an object file" : "a core dump");
	if (kp_image_load(&sources.image, &sources.elf, fd, err))
		return -1;
	if (!claim_all(&sources, fd, debug_fd))
		return kp_no_memory(err);

	/* On 32-bit Arm, the low bit of a symbol says only that its code is Thumb. */
	for (size_t i = 0; sources.elf.machine == EM_ARM && i < sources.evidence.list.count; i++) {
		struct kp_function *function = &sources.evidence.list.items[i].function;
		function->end -= function->start & 1;
		function->start -= function->start & 1;
	}
	KP_EACH(claim, &sources.evidence.list) {
		if (symbols && claim->function.name && !kp_vec_push(symbols, *claim))
			return kp_no_memory(err);
	}
	kp_image_drop_pages(&sources.image);
	binary->map = kp_funcmap_create(&sources.evidence, &sources.image, err);
	if (!binary->map)
		return -1;
	binary->stripped = !sources.complete;
	binary->damage = sources.elf.damage
				 ?: sources.tables.readable ? NULL
							    : "its symbol tables are damaged";
	return 0;
}

int kp_binary_init(struct kp_binary *binary, int fd, int debug_fd, struct kp_error *err)
{
	return kp_binary_init_listing(binary, fd, debug_fd, NULL, err);
}

void kp_binary_deinit(struct kp_binary *binary)
{
	kp_funcmap_destroy(binary->map);
	*binary = (struct kp_binary){ 0 };
}
