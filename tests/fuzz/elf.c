/* An ELF file: its headers, dynamic section and stubs, and the layout of a kernel module. */
#include <elf.h>

#include "base/file.h"
#include "code/debuginfo/debugfile.h"
#include "code/funcmap/from_elf.h"
#include "code/symbols/kmod.h"
#include "fuzz.h"

static void try_program(struct kp_elf *elf)
{
	KP_AUTO(kp_binary_deinit) struct kp_binary binary;
	struct kp_error err;
	if (kp_binary_init(&binary, elf, NULL, NULL, &err))
		return;
	KP_AUTO_VEC kp_functions functions = check_map(binary.map);
	KP_EACH(function, &functions)
		touch_text(function->name);
}

static void try_module(struct kp_elf *elf)
{
	KP_AUTO(kp_candidates_deinit) struct kp_candidates loaded = { 0 };
	KP_AUTO(kp_kmod_layout_deinit) struct kp_kmod_layout layout = { 0 };
	struct kp_candidates sized = { 0 };
	struct kp_image image = { .machine = EM_X86_64, .is_kernel = true };
	struct kp_function heavy = { 0x1000, 0x1100, "heavy", KP_NAME_KALLSYMS,
				     .bounded_by = KP_BOUNDS_ASSUMED };
	insist(kp_candidates_add(&loaded, heavy, KP_BINDING_LOCAL) &&
	       kp_vec_push(&image.code, (struct kp_range){ 0x1000, 0x2000 }));
	insist(kp_kmod_layout_init(&layout, elf->fd, &loaded) &&
	       kp_kmod_read(elf->fd, &loaded, &sized, &image));
	struct kp_error err;
	KP_AUTO(kp_funcmap_destroy_p)
	struct kp_funcmap *map = kp_funcmap_create(&sized, &image, &err);
	insist(map);
	free(check_map(map).items);
}

static void try_links(const struct kp_elf *elf)
{
	const struct kp_debug_paths paths = { 0 };
	KP_AUTO(kp_debug_search_deinit) struct kp_debug_search search = { 0 };
	struct kp_error err;
	KP_AUTO_ELF struct kp_elf *alt = NULL;
	insist(kp_debug_search_init(&search, &paths, &err) == 0);
	insist(!kp_debug_find(&search, elf, "/bin/input", NULL, NULL, &err));
	struct kp_fingerprint fingerprint = kp_fingerprint_of(elf);
	insist(!kp_fingerprints_conflict(&fingerprint, &fingerprint));
	kp_debug_find_alt(&search, elf, "/bin/input", NULL, &alt, &err);
}

FUZZ(in)
{
	KP_AUTO_ELF struct kp_elf *elf = kp_elf_from_fd(kp_memfd_from(in.at, in.left));
	if (!elf)
		return;
	struct kp_build_id id = kp_elf_build_id(elf->fd);
	insist(kp_build_id_equal(&id, &elf->build_id));
	try_links(elf);
	kp_elf_restore_code(elf, 0x1000, 0x1000, &(struct kp_segment){ 0 });
	(elf->type == ET_REL ? try_module : try_program)(elf);
}
