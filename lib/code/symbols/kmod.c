#include "code/symbols/kmod.h"

#include <gelf.h>

#include "base/macros.h"
#include "base/text.h"

#define NOT_PLACED UINT64_MAX

enum {
	CALL_SIZE = 5,
	/* A branch distance that leads outside any module, but can still be encoded. */
	EXTERNAL_DISTANCE = -(1 << 26),
};

struct ko {
	Elf *file;
	Elf_Data *symbols;
	size_t names;        /* the index of the string table */
	uint64_t *addresses; /* of each section */
	size_t section_count;
};

/* Returns the symbol's name, or NULL past the last symbol. */
static const char *read_symbol(const struct ko *ko, size_t index, GElf_Sym *symbol)
{
	if (index > INT32_MAX || !gelf_getsym(ko->symbols, (int)index, symbol))
		return NULL;
	return elf_strptr(ko->file, ko->names, symbol->st_name) ?: "";
}

static uint64_t section_address(const struct ko *ko, size_t section)
{
	return section < ko->section_count ? ko->addresses[section] : NOT_PLACED;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct kp_candidate *)a)->function.name,
		      ((const struct kp_candidate *)b)->function.name);
}

/* Static functions of different source files may share a name, which is then ambiguous. */
static const struct kp_candidate *find_unique(const kp_candidate_list *sorted, const char *name)
{
	struct kp_candidate key = { .function.name = name };
	const struct kp_candidate *found =
		bsearch(&key, sorted->items, sorted->count, sizeof key, by_name);
	bool repeated = found && ((found > sorted->items && !by_name(found - 1, found)) ||
				  (found < kp_vec_last(sorted) && !by_name(found + 1, found)));
	return repeated ? NULL : found;
}

static void place_first_code(const struct ko *ko)
{
	size_t names = SHN_UNDEF;
	elf_getshdrstrndx(ko->file, &names);
	for (Elf_Scn *each = NULL; (each = elf_nextscn(ko->file, each));) {
		GElf_Shdr header;
		if (!gelf_getshdr(each, &header) || !(header.sh_flags & SHF_EXECINSTR))
			continue;
		const char *name = elf_strptr(ko->file, names, header.sh_name) ?: "";
		if (strcmp(name, ".text") == 0 && elf_ndxscn(each) < ko->section_count)
			ko->addresses[elf_ndxscn(each)] = 0;
		if (!kp_starts_with(name, ".init"))
			return;
	}
}

/* The kallsyms candidate for a function symbol of the file, or NULL. */
static const struct kp_candidate *find_loaded(const kp_candidate_list *sorted, const char *name,
					      const GElf_Sym *symbol)
{
	return GELF_ST_TYPE(symbol->st_info) == STT_FUNC ? find_unique(sorted, name) : NULL;
}

/* A name that is unique in kallsyms may occur twice in the file, because init code is freed. */
static bool place_by_names(const struct ko *ko, const kp_candidate_list *sorted)
{
	KP_AUTO_FREE size_t *matches = calloc(sorted->count, sizeof *matches);
	GElf_Sym symbol;
	const char *name;
	for (size_t i = 0; matches && (name = read_symbol(ko, i, &symbol)); i++) {
		const struct kp_candidate *candidate = find_loaded(sorted, name, &symbol);
		if (candidate)
			matches[candidate - sorted->items]++;
	}
	for (size_t i = 0; matches && (name = read_symbol(ko, i, &symbol)); i++) {
		const struct kp_candidate *candidate = find_loaded(sorted, name, &symbol);
		if (candidate && matches[candidate - sorted->items] == 1 &&
		    symbol.st_shndx < ko->section_count &&
		    candidate->function.start >= symbol.st_value)
			ko->addresses[symbol.st_shndx] =
				candidate->function.start - symbol.st_value;
	}
	return matches;
}

static bool place_sections(const struct ko *ko, const struct kp_candidates *loaded)
{
	KP_AUTO_VEC kp_candidate_list sorted = { 0 };
	KP_EACH(candidate, &loaded->list) {
		if (!kp_vec_push(&sorted, *candidate))
			return false;
	}
	kp_vec_sort(&sorted, by_name);

	for (size_t i = 0; i < ko->section_count; i++)
		ko->addresses[i] = NOT_PLACED;
	if (sorted.count)
		return place_by_names(ko, &sorted);
	place_first_code(ko);
	return true;
}

static bool add_symbols(const struct ko *ko, struct kp_candidates *sized)
{
	GElf_Sym symbol;
	const char *name;
	for (size_t i = 0; (name = read_symbol(ko, i, &symbol)); i++) {
		uint64_t base = section_address(ko, symbol.st_shndx);
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || base == NOT_PLACED || !*name)
			continue;
		char *copy = kp_candidates_allocate(sized, strlen(name) + 1);
		uint64_t start = base + symbol.st_value;
		bool local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
		struct kp_function function = { start, start + symbol.st_size, copy, KP_NAME_DEBUG,
						.bounded_by = KP_BOUNDS_SYMBOL };
		if (!copy || !kp_candidates_add(sized, function,
						local ? KP_BINDING_LOCAL : KP_BINDING_EXPORTED))
			return false;
		memcpy(copy, name, strlen(name) + 1);
	}
	return true;
}

/* Applies only the relocations that affect control flow. */
static void relocate(const struct ko *ko, const GElf_Rela *entry, struct kp_range range,
		     uint8_t *bytes)
{
	static const uint8_t nop[CALL_SIZE] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	static const uint8_t ret[CALL_SIZE] = { 0xc3, 0xcc, 0xcc, 0xcc, 0xcc };
	GElf_Sym symbol;
	uint32_t word;
	const char *name = read_symbol(ko, GELF_R_SYM(entry->r_info), &symbol);
	if (!name || entry->r_offset >= kp_sub_sat(range.end - range.start + 1, sizeof word))
		return;
	uint8_t *at = bytes + entry->r_offset;
	uint64_t base = section_address(ko, symbol.st_shndx);
	uint64_t target = base + symbol.st_value + (uint64_t)entry->r_addend;
	uint32_t distance = base == NOT_PLACED
				    ? (uint32_t)EXTERNAL_DISTANCE
				    : (uint32_t)(target - (range.start + entry->r_offset));

	memcpy(&word, at, sizeof word);
	uint64_t type = GELF_R_TYPE(entry->r_info);
	if (type == R_X86_64_PC32 || type == R_X86_64_PLT32)
		word = distance;
	else if (type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26)
		word = (word & 0xfc000000) | (distance >> 2 & 0x03ffffff);
	memcpy(at, &word, sizeof word);

	if (entry->r_offset && at[-1] == 0xe8 && strcmp(name, "__fentry__") == 0)
		memcpy(at - 1, nop, sizeof nop);
	else if (entry->r_offset && at[-1] == 0xe9 && strcmp(name, "__x86_return_thunk") == 0)
		memcpy(at - 1, ret, sizeof ret);
}

/* NULL if the section has no relocations. */
static Elf_Data *relocations_of(const struct ko *ko, size_t section)
{
	for (Elf_Scn *each = NULL; (each = elf_nextscn(ko->file, each));) {
		GElf_Shdr header;
		if (gelf_getshdr(each, &header) && header.sh_type == SHT_RELA &&
		    header.sh_info == section)
			return elf_getdata(each, NULL);
	}
	return NULL;
}

static bool load_code(const struct ko *ko, struct kp_candidates *storage, struct kp_image *image)
{
	for (size_t i = 0; i < ko->section_count; i++) {
		const Elf_Data *data = ko->addresses[i] == NOT_PLACED
					       ? NULL
					       : elf_getdata(elf_getscn(ko->file, i), NULL);
		if (!data || !data->d_buf)
			continue;
		struct kp_range range = { ko->addresses[i], ko->addresses[i] + data->d_size };
		uint8_t *bytes = kp_candidates_allocate(storage, data->d_size);
		if (!bytes || !kp_vec_push(&image->spans, (struct kp_span){ range, bytes }))
			return false;
		memcpy(bytes, data->d_buf, data->d_size);
		Elf_Data *entries = relocations_of(ko, i);
		GElf_Rela entry;
		for (int n = 0; gelf_getrela(entries, n, &entry); n++)
			relocate(ko, &entry, range, bytes);
	}
	kp_image_sort_spans(image);
	return true;
}

/* A file without a symbol table is treated as having no sections. */
static bool ko_init(struct ko *ko, int fd, const struct kp_candidates *loaded)
{
	elf_version(EV_CURRENT);
	*ko = (struct ko){ .file = elf_begin(fd, ELF_C_READ, NULL) };
	for (Elf_Scn *each = NULL; (each = elf_nextscn(ko->file, each));) {
		GElf_Shdr header;
		if (gelf_getshdr(each, &header) && header.sh_type == SHT_SYMTAB) {
			ko->symbols = elf_getdata(each, NULL);
			ko->names = header.sh_link;
		}
	}
	if (!ko->symbols || elf_getshdrnum(ko->file, &ko->section_count))
		return true;
	ko->addresses = calloc(ko->section_count, sizeof *ko->addresses);
	return ko->addresses && place_sections(ko, loaded);
}

static void ko_deinit(struct ko *ko)
{
	free(ko->addresses);
	elf_end(ko->file);
}

bool kp_kmod_read(int fd, const struct kp_candidates *loaded, struct kp_candidates *sized,
		  struct kp_image *image)
{
	KP_AUTO(ko_deinit) struct ko ko;
	return ko_init(&ko, fd, loaded) && add_symbols(&ko, sized) &&
	       (image->spans.count || load_code(&ko, sized, image));
}

static bool add_imports(const struct ko *ko, size_t section, struct kp_kmod_layout *layout)
{
	Elf_Data *entries = relocations_of(ko, section);
	GElf_Rela entry;
	for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
		GElf_Sym symbol;
		const char *name = read_symbol(ko, GELF_R_SYM(entry.r_info), &symbol);
		if (!name || !*name || section_address(ko, symbol.st_shndx) != NOT_PLACED)
			continue;
		struct kp_kmod_import import = { ko->addresses[section] + entry.r_offset,
						 kp_intern(layout->names, name) };
		if (!import.name || !kp_vec_push(&layout->imports, import))
			return false;
	}
	return true;
}

static int by_address(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_kmod_import *)a)->address,
			  ((const struct kp_kmod_import *)b)->address);
}

bool kp_kmod_layout_init(struct kp_kmod_layout *layout, int fd, const struct kp_candidates *loaded)
{
	*layout = (struct kp_kmod_layout){ .names = kp_strings_create() };
	KP_AUTO(ko_deinit) struct ko ko;
	bool ok = ko_init(&ko, fd, loaded) && layout->names;
	for (size_t i = 0; ok && i < ko.section_count; i++) {
		GElf_Shdr header;
		if (ko.addresses[i] == NOT_PLACED || !gelf_getshdr(elf_getscn(ko.file, i), &header))
			continue;
		struct kp_kmod_section section = {
			i, { ko.addresses[i], ko.addresses[i] + header.sh_size }
		};
		ok = kp_vec_push(&layout->sections, section) && add_imports(&ko, i, layout);
	}
	kp_vec_sort(&layout->imports, by_address);
	return ok;
}

void kp_kmod_layout_deinit(struct kp_kmod_layout *layout)
{
	kp_vec_deinit(&layout->sections);
	kp_vec_deinit(&layout->imports);
	kp_strings_destroy(KP_TAKE(layout->names));
}
