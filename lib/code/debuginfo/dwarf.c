#include "code/debuginfo/dwarf.h"

#include <zstd.h>

#include "base/macros.h"
#include "base/text.h"

enum {
	COMPRESSED_BY_ZSTD = 2 /* ELFCOMPRESS_ZSTD, which libelf knows from 0.189 */
};

static const uint64_t largest_section = UINT64_C(4) << 30;

static int unreadable(const char *reason, struct kp_error *err)
{
	return kp_fail(err, 0, "its DWARF cannot be read: %s", reason);
}

static bool says_nothing_of_lines(const char *name)
{
	static const char *const prefixes[] = { ".debug_loc", ".debug_mac", ".debug_frame",
						".debug_pub", ".debug_aranges" };
	for (size_t i = 0; i < KP_COUNT(prefixes); i++) {
		if (kp_starts_with(name, prefixes[i]))
			return true;
	}
	return false;
}

static bool unpack_zstd(struct kp_dwarf_file *file, Elf_Scn *section, const GElf_Chdr *packing)
{
	Elf_Data *data = elf_getdata(section, NULL);
	size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	KP_AUTO_FREE void *bytes =
		packing->ch_size <= largest_section ? malloc(packing->ch_size) : NULL;
	if (!bytes || !data || data->d_size < skipped ||
	    ZSTD_decompress(bytes, packing->ch_size, (char *)data->d_buf + skipped,
			    data->d_size - skipped) != packing->ch_size ||
	    !kp_vec_push(&file->unpacked, bytes))
		return false;
	data->d_buf = KP_TAKE(bytes);
	data->d_size = packing->ch_size;
	data->d_type = ELF_T_BYTE;
	return true;
}

/* libdw unpacks every section that it knows as soon as it opens a file, and that is most of what
 * lines cost. So those that are of no use are hidden from it. */
static void prepare_sections(struct kp_dwarf_file *file)
{
	size_t names = 0;
	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		GElf_Chdr packing;
		if (!gelf_getshdr(section, &header) || !gelf_getchdr(section, &packing))
			continue;
		if (says_nothing_of_lines(elf_strptr(file->elf, names, header.sh_name) ?: ""))
			header.sh_type = SHT_NOBITS;
		else if (packing.ch_type == COMPRESSED_BY_ZSTD &&
			 unpack_zstd(file, section, &packing))
			header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
		gelf_update_shdr(section, &header);
	}
}

static int open_file(struct kp_dwarf_file *file, int fd, struct kp_error *err)
{
	file->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	if (!file->elf)
		return unreadable(elf_errmsg(-1), err);
	prepare_sections(file);
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	return file->dwarf ? 0 : unreadable(dwarf_errmsg(-1), err);
}

static void close_file(struct kp_dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	KP_EACH(bytes, &file->unpacked)
		free(*bytes);
	kp_vec_deinit(&file->unpacked);
}

static int link_object(struct kp_dwarf *dwarf, int fd, struct kp_error *err)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_build_id_find_debuginfo,
						  .section_address = dwfl_offline_section_address };
	dwarf->linker = dwfl_begin(&callbacks);
	KP_AUTO_CLOSE int copy = dup(fd);
	Dwfl_Module *module = dwarf->linker && copy >= 0
				      ? dwfl_report_offline(dwarf->linker, "object", "object", copy)
				      : NULL;
	if (!module)
		return unreadable(dwfl_errmsg(-1), err);
	kp_take_fd(&copy);
	dwfl_report_end(dwarf->linker, NULL, NULL);
	Dwarf_Addr bias;
	dwarf->dwarf = dwfl_module_getdwarf(module, &bias);
	dwarf->object = dwarf_getelf(dwarf->dwarf);
	return dwarf->dwarf ? 0 : unreadable(dwfl_errmsg(-1), err);
}

static bool is_object(int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Ehdr header;
	bool is = gelf_getehdr(elf, &header) && header.e_type == ET_REL;
	elf_end(elf);
	return is;
}

int kp_dwarf_init(struct kp_dwarf *dwarf, int fd, int shared_fd, struct kp_error *err)
{
	*dwarf = (struct kp_dwarf){ 0 };
	elf_version(EV_CURRENT);
	if (is_object(fd))
		return link_object(dwarf, fd, err);
	if (open_file(&dwarf->own, fd, err) ||
	    (shared_fd >= 0 && open_file(&dwarf->shared, shared_fd, err)))
		return -1;
	dwarf->dwarf = dwarf->own.dwarf;
	if (shared_fd >= 0)
		dwarf_setalt(dwarf->dwarf, dwarf->shared.dwarf);
	return 0;
}

void kp_dwarf_deinit(struct kp_dwarf *dwarf)
{
	dwfl_end(dwarf->linker);
	close_file(&dwarf->own);
	close_file(&dwarf->shared);
}

bool kp_dwarf_section_address(const struct kp_dwarf *dwarf, size_t section, uint64_t *address)
{
	GElf_Shdr header;
	if (!gelf_getshdr(elf_getscn(dwarf->object, section), &header))
		return false;
	*address = header.sh_addr;
	return true;
}

bool kp_dwarf_next_range(Dwarf_Die *entry, struct kp_dwarf_ranges *ranges)
{
	ranges->at = dwarf_ranges(entry, ranges->at, &ranges->base, &ranges->range.start,
				  &ranges->range.end);
	return ranges->at > 0;
}
