#include "code/unwind/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <endian.h>

#include "base/macros.h"

enum {
	FORMAT_MASK = 0x0f,
	BASE_MASK = 0x70,
	SIZE_MASK = 0x07,
	INDEX_HEADER_SIZE = 4,
	LARGEST_COMMON = 1024, /* since it may be read again for each record */
};

/* What a common entry says of the records that refer to it. */
struct common {
	Dwarf_Off offset;
	uint8_t encoding; /* DW_EH_PE_omit if they cannot be read */
	bool has_extras;  /* each has a block of them before its program */
	struct kp_fde shared;
};

static bool is_big_endian(const struct kp_elf *elf)
{
	return elf->native_order == (BYTE_ORDER == BIG_ENDIAN);
}

static uint64_t read_number(const struct kp_elf *elf, struct kp_cursor *in, uint8_t encoding)
{
	if ((encoding & SIZE_MASK) == DW_EH_PE_uleb128)
		return kp_cursor_varint(in);
	size_t size = encoding & SIZE_MASK ? 1U << ((encoding & SIZE_MASK) - 1) : elf->word_size;
	uint64_t value = kp_cursor_number(in, size, is_big_endian(elf));
	return !in->failed && (encoding & DW_EH_PE_signed)
		       ? (uint64_t)kp_sign_extend(value, 8 * (unsigned int)size)
		       : value;
}

static uint64_t read_pointer(const struct kp_elf *elf, struct kp_cursor *in, uint8_t encoding,
			     uint64_t place)
{
	uint64_t value = read_number(elf, in, encoding);
	if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
		value += place;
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
		[EI_DATA] = is_big_endian(section->elf) ? ELFDATA2MSB : ELFDATA2LSB,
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

static struct common read_common(const struct kp_frame_section *section, Dwarf_Off offset)
{
	struct common common = { .offset = offset, .encoding = DW_EH_PE_omit };
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	struct kp_frame_section near = *section;
	near.bytes.left = KP_MIN(near.bytes.left, offset + LARGEST_COMMON);
	if (read_entry(&near, offset, &next, &entry) || !dwarf_cfi_cie_p(&entry))
		return common;

	const Dwarf_CIE *cie = &entry.cie;
	common.encoding = DW_EH_PE_absptr;
	common.has_extras = cie->augmentation[0] == 'z';
	common.shared = (struct kp_fde){
		.common_program = between(cie->initial_instructions, cie->initial_instructions_end),
		.code_factor = cie->code_alignment_factor,
		.data_factor = cie->data_alignment_factor,
		.return_register = cie->return_address_register,
	};
	struct kp_cursor in = kp_cursor_make(cie->augmentation_data, cie->augmentation_data_size);
	for (const char *letter = cie->augmentation; *letter; letter++) {
		if (*letter == 'R')
			common.encoding = kp_cursor_u8(&in);
		else if (*letter == 'L')
			kp_cursor_u8(&in);
		else if (*letter == 'P')
			read_number(section->elf, &in, kp_cursor_u8(&in));
		else if (*letter == 'S')
			common.shared.signal_frame = true;
	}
	if (in.failed)
		common.encoding = DW_EH_PE_omit;
	return common;
}

/* *common is that of the last record, and most often of this one too. */
static bool read_record(const struct kp_frame_section *section, Dwarf_Off offset,
			const Dwarf_FDE *entry, struct common *common, struct kp_fde *record)
{
	if (entry->CIE_pointer != common->offset)
		*common = read_common(section, entry->CIE_pointer);
	if (common->encoding == DW_EH_PE_omit)
		return false;

	struct kp_cursor in = between(entry->start, entry->end);
	uint64_t place = section->address + (uint64_t)(entry->start - section->bytes.at);
	*record = common->shared;
	record->offset = offset;
	record->code.start = read_pointer(section->elf, &in, common->encoding, place);
	record->code.end = record->code.start + read_number(section->elf, &in, common->encoding);
	if (common->has_extras)
		kp_cursor_take(&in, kp_cursor_varint(&in));
	record->program = in;
	return !in.failed && record->code.start < record->code.end;
}

static const struct common no_common = { .offset = UINT64_MAX, .encoding = DW_EH_PE_omit };

bool kp_each_fde(const struct kp_frame_section *section,
		 bool (*visit)(void *context, const struct kp_fde *record), void *context)
{
	struct common common = no_common;
	for (Dwarf_Off offset = 0, next;; offset = next) {
		Dwarf_CFI_Entry entry;
		struct kp_fde record;
		int status = read_entry(section, offset, &next, &entry);
		if (status > 0 || next <= offset)
			return true;
		if (status == 0 && !dwarf_cfi_cie_p(&entry) &&
		    read_record(section, offset, &entry.fde, &common, &record) &&
		    !visit(context, &record))
			return false;
	}
}

bool kp_fde_at(const struct kp_frame_section *section, uint64_t offset, struct kp_fde *record)
{
	struct common common = no_common;
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	return read_entry(section, offset, &next, &entry) == 0 && !dwarf_cfi_cie_p(&entry) &&
	       read_record(section, offset, &entry.fde, &common, record);
}

uint64_t kp_eh_frame_address(const struct kp_elf *elf, struct kp_cursor index, uint64_t address)
{
	const uint8_t *header = kp_cursor_take(&index, INDEX_HEADER_SIZE);
	if (!header || header[0] != 1)
		return 0;
	uint64_t records = read_pointer(elf, &index, header[1], address + INDEX_HEADER_SIZE);
	return index.failed ? 0 : records;
}
