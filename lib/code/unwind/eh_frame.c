#include "code/unwind/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/macros.h"

enum {
	FORMAT_MASK = 0x0f,
	BASE_MASK = 0x70,
	SIZE_MASK = 0x07,
	INDEX_HEADER_SIZE = 4,
	TERMINATOR_SIZE = 4,
	MAX_CIE_SIZE = 1024, /* a CIE may be parsed again for each FDE */
};

/* What a CIE says about its FDEs. */
struct cie {
	Dwarf_Off offset;
	uint8_t encoding;      /* of pointers; DW_EH_PE_omit if the CIE is invalid */
	bool has_augmentation; /* each FDE has augmentation data before its instructions */
	struct kp_fde defaults;
};

static uint64_t read_number(const struct kp_elf *elf, struct kp_cursor *in, uint8_t encoding)
{
	if ((encoding & SIZE_MASK) == DW_EH_PE_uleb128)
		return kp_cursor_varint(in);
	size_t size = encoding & SIZE_MASK ? 1U << ((encoding & SIZE_MASK) - 1) : elf->word_size;
	uint64_t value = kp_cursor_number(in, size, kp_elf_is_big_endian(elf));
	return !in->failed && (encoding & DW_EH_PE_signed)
		       ? (uint64_t)kp_sign_extend(value, 8 * (unsigned int)size)
		       : value;
}

static uint64_t read_pointer(const struct kp_elf *elf, struct kp_cursor *in, uint8_t encoding,
			     uint64_t location)
{
	uint64_t value = read_number(elf, in, encoding);
	if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
		value += location;
	else if (encoding & ~FORMAT_MASK)
		in->failed = true;
	return elf->word_size == sizeof(uint32_t) ? (uint32_t)value : value;
}

static int read_entry(const struct kp_frame_section *section, Dwarf_Off offset, Dwarf_Off *next,
		      Dwarf_CFI_Entry *entry)
{
	Elf_Data data = { .d_buf = (void *)section->bytes.at, .d_size = section->bytes.left };
	const unsigned char identity[EI_NIDENT] = {
		[EI_CLASS] = section->elf->word_size == sizeof(uint64_t) ? ELFCLASS64 : ELFCLASS32,
		[EI_DATA] = kp_elf_is_big_endian(section->elf) ? ELFDATA2MSB : ELFDATA2LSB,
	};
	*next = offset;
	return offset < data.d_size
		       ? dwarf_next_cfi(identity, &data, section->is_eh_frame, offset, next, entry)
		       : 1;
}

static struct kp_cursor between(const uint8_t *start, const uint8_t *end)
{
	return kp_cursor_make(start, end > start ? (size_t)(end - start) : 0);
}

static struct cie read_cie(const struct kp_frame_section *section, Dwarf_Off offset)
{
	struct cie cie = { .offset = offset, .encoding = DW_EH_PE_omit };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	struct kp_frame_section limited = *section;
	limited.bytes.left = KP_MIN(limited.bytes.left, offset + MAX_CIE_SIZE);
	if (read_entry(&limited, offset, &next, &entry) || !dwarf_cfi_cie_p(&entry))
		return cie;

	const Dwarf_CIE *raw = &entry.cie;
	cie.encoding = DW_EH_PE_absptr;
	cie.has_augmentation = raw->augmentation[0] == 'z';
	cie.defaults = (struct kp_fde){
		.initial_instructions =
			between(raw->initial_instructions, raw->initial_instructions_end),
		.code_alignment = raw->code_alignment_factor,
		.data_alignment = raw->data_alignment_factor,
		.return_register = raw->return_address_register,
	};
	struct kp_cursor in = kp_cursor_make(raw->augmentation_data, raw->augmentation_data_size);
	for (const char *letter = raw->augmentation; *letter; letter++) {
		if (*letter == 'R')
			cie.encoding = kp_cursor_u8(&in);
		else if (*letter == 'L')
			kp_cursor_u8(&in);
		else if (*letter == 'P')
			read_number(section->elf, &in, kp_cursor_u8(&in));
		else if (*letter == 'S')
			cie.defaults.signal_frame = true;
	}
	if (in.failed)
		cie.encoding = DW_EH_PE_omit;
	return cie;
}

/* *cie caches the CIE of the previous FDE, which is usually the same. */
static bool read_fde(const struct kp_frame_section *section, Dwarf_Off offset,
		     const Dwarf_FDE *entry, struct cie *cie, struct kp_fde *fde)
{
	if (entry->CIE_pointer != cie->offset)
		*cie = read_cie(section, entry->CIE_pointer);
	if (cie->encoding == DW_EH_PE_omit)
		return false;

	struct kp_cursor in = between(entry->start, entry->end);
	uint64_t location = section->address + (uint64_t)(entry->start - section->bytes.at);
	*fde = cie->defaults;
	fde->offset = offset;
	fde->code.start = read_pointer(section->elf, &in, cie->encoding, location);
	fde->code.end = fde->code.start + read_number(section->elf, &in, cie->encoding);
	if (cie->has_augmentation)
		kp_cursor_take(&in, kp_cursor_varint(&in));
	fde->instructions = in;
	return !in.failed && fde->code.start < fde->code.end;
}

static const struct cie no_cie = { .offset = UINT64_MAX, .encoding = DW_EH_PE_omit };

bool kp_each_fde(const struct kp_frame_section *section,
		 bool (*visit)(void *context, const struct kp_fde *fde), void *context)
{
	struct cie cie = no_cie;
	for (Dwarf_Off offset = 0, next;; offset = next) {
		Dwarf_CFI_Entry entry;
		struct kp_fde fde;
		int status = read_entry(section, offset, &next, &entry);
		/* A zero length is meant to end the section, but tools such as BOLT append more. */
		if (status > 0 && offset < section->bytes.left)
			next = offset + TERMINATOR_SIZE;
		else if (status > 0 || next <= offset)
			return true;
		if (status == 0 && !dwarf_cfi_cie_p(&entry) &&
		    read_fde(section, offset, &entry.fde, &cie, &fde) && !visit(context, &fde))
			return false;
	}
}

bool kp_fde_at(const struct kp_frame_section *section, uint64_t offset, struct kp_fde *fde)
{
	struct cie cie = no_cie;
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	return read_entry(section, offset, &next, &entry) == 0 && !dwarf_cfi_cie_p(&entry) &&
	       read_fde(section, offset, &entry.fde, &cie, fde);
}

uint64_t kp_eh_frame_address(const struct kp_elf *elf, struct kp_cursor index, uint64_t address)
{
	const uint8_t *header = kp_cursor_take(&index, INDEX_HEADER_SIZE);
	if (!header || header[0] != 1)
		return 0;
	uint64_t eh_frame = read_pointer(elf, &index, header[1], address + INDEX_HEADER_SIZE);
	return index.failed ? 0 : eh_frame;
}
