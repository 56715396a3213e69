#include "code/funcmap/from_elf.h"

#include "base/decompress.h"
#include "code/elf/dynamic.h"
#include "code/symbols/fde_ranges.h"
#include "code/symbols/gopclntab.h"
#include "code/symbols/plt.h"
#include "code/symbols/symtab.h"

struct sources {
	const struct kp_elf *elf;
	struct kp_image image;
	struct kp_candidates candidates;
	struct kp_symbol_tables tables;
	bool complete; /* some source lists every function */
};

static void sources_deinit(struct sources *sources)
{
	kp_candidates_deinit(&sources->candidates);
	kp_image_deinit(&sources->image);
}

static bool add_debug_frame(struct sources *sources, int fd)
{
	size_t size;
	KP_AUTO_FREE void *section = kp_read_section(fd, ".debug_frame", &size);
	return !section || kp_debug_frame_collect(sources->elf, kp_cursor_make(section, size),
						  &sources->candidates);
}

static bool add_debug_file(struct sources *sources, int fd)
{
	struct kp_symbol_tables tables;
	if (!kp_symtab_collect(fd, KP_NAME_DEBUG, &sources->candidates, &tables))
		return false;
	sources->complete |= tables.has_symtab;
	return add_debug_frame(sources, fd);
}

/* MiniDebugInfo is a debug file with only symbols, compressed into .gnu_debugdata. */
static bool add_minidebug(struct sources *sources)
{
	const struct kp_elf_section *section = kp_elf_section(sources->elf, ".gnu_debugdata");
	KP_AUTO_CLOSE int fd =
		section ? kp_decompress(kp_image_section(&sources->image, section)) : -1;
	return fd < 0 || add_debug_file(sources, fd);
}

static bool add_gopclntab(struct sources *sources)
{
	size_t before = sources->candidates.list.count;
	bool ok = kp_gopclntab_collect(sources->elf, &sources->image, &sources->candidates);
	sources->complete |= sources->candidates.list.count > before;
	return ok;
}

static bool add_all(struct sources *sources, const struct kp_elf *debug)
{
	const struct kp_elf *elf = sources->elf;
	const struct kp_image *image = &sources->image;
	struct kp_candidates *candidates = &sources->candidates;
	kp_image_drop_pages(image);
	/* Symbols that are found through damaged section headers cannot be trusted. */
	if (elf->sections.count &&
	    !kp_symtab_collect(elf->fd, KP_NAME_SYMTAB, candidates, &sources->tables))
		return false;
	sources->complete = sources->tables.has_symtab;

	return (sources->tables.has_dynsym || kp_dynsym_collect(elf, image, candidates)) &&
	       (!debug || add_debug_file(sources, debug->fd)) &&
	       (sources->complete || add_minidebug(sources)) &&
	       (sources->complete || add_gopclntab(sources)) &&
	       kp_plt_collect(elf, image, candidates) &&
	       kp_eh_frame_collect(elf, image, candidates) &&
	       (!kp_elf_section(elf, ".debug_frame") || add_debug_frame(sources, elf->fd));
}

int kp_binary_init(struct kp_binary *binary, struct kp_elf *elf, const struct kp_elf *debug,
		   kp_candidate_list *symbols, struct kp_error *err)
{
	*binary = (struct kp_binary){ 0 };
	KP_AUTO(sources_deinit) struct sources sources = { .elf = elf };
	if (kp_elf_load(elf, err))
		return -1;
	if (elf->type == ET_REL || elf->type == ET_CORE)
		return kp_fail(err, 0, "it is %s, not a program or a library",
			       elf->type == ET_REL ? "an object file" : "a core dump");
	if (kp_image_load(&sources.image, elf, err))
		return -1;
	if (!kp_dynamic_read(elf, &sources.image) || !add_all(&sources, debug))
		return kp_no_memory(err);

	/* On 32-bit Arm, the low bit of a symbol says only that its code is Thumb. */
	for (size_t i = 0; elf->machine == EM_ARM && i < sources.candidates.list.count; i++) {
		struct kp_function *function = &sources.candidates.list.items[i].function;
		function->end -= function->start & 1;
		function->start -= function->start & 1;
	}
	KP_EACH(candidate, &sources.candidates.list) {
		if (symbols && candidate->function.name && !kp_vec_push(symbols, *candidate))
			return kp_no_memory(err);
	}
	kp_image_drop_pages(&sources.image);
	binary->map = kp_funcmap_create(&sources.candidates, &sources.image, err);
	if (!binary->map)
		return -1;
	binary->stripped = !sources.complete;
	binary->damage =
		elf->damage ?: (sources.tables.readable ? NULL : "its symbol tables are damaged");
	return 0;
}

void kp_binary_deinit(struct kp_binary *binary)
{
	kp_funcmap_destroy(binary->map);
	*binary = (struct kp_binary){ 0 };
}
