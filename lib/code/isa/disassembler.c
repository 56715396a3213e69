#include "code/isa/disassembler.h"

#include "base/macros.h"
#include "code/isa/isa.h"

struct kp_disassembler {
	const struct kp_image *image;
	const struct kp_isa *isa;
	struct kp_capstone capstone;
	struct kp_convention convention;
	void *state;
};

static const struct kp_isa *isa_of(const struct kp_image *image)
{
	static const struct kp_isa *const known[] = { &kp_x86_64, &kp_arm64 };
	int major_version = 0;
	cs_version(&major_version, &(int){ 0 });
	/* Each major version of capstone renumbers its instructions. */
	for (size_t i = 0; i < KP_COUNT(known) && major_version == CS_API_MAJOR; i++) {
		if (known[i]->machine == image->machine)
			return known[i];
	}
	return NULL;
}

bool kp_can_disassemble(const struct kp_image *image)
{
	return isa_of(image);
}

struct kp_disassembler *kp_disassembler_create(const struct kp_image *image)
{
	const struct kp_isa *isa = isa_of(image);
	struct kp_disassembler *disassembler = isa ? calloc(1, sizeof *disassembler) : NULL;
	if (!disassembler)
		return NULL;
	disassembler->image = image;
	disassembler->isa = isa;
	disassembler->convention = isa->convention;
	disassembler->convention.aligns_stack = !image->is_kernel;
	disassembler->state = calloc(1, isa->state_size);

	struct kp_capstone *capstone = &disassembler->capstone;
	if (cs_open(isa->architecture, isa->mode, &capstone->handle) == CS_ERR_OK &&
	    cs_option(capstone->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
		capstone->instruction = cs_malloc(capstone->handle);
	if (capstone->instruction && disassembler->state)
		return disassembler;
	kp_disassembler_destroy(disassembler);
	return NULL;
}

void kp_disassembler_destroy(struct kp_disassembler *disassembler)
{
	if (!disassembler)
		return;
	if (disassembler->capstone.instruction)
		cs_free(disassembler->capstone.instruction, 1);
	cs_close(&disassembler->capstone.handle);
	free(disassembler->state);
	free(disassembler);
}

const cs_insn *kp_capstone_decode(const struct kp_capstone *capstone, const struct kp_code *code)
{
	struct kp_code rest = *code;
	return cs_disasm_iter(capstone->handle, &rest.bytes, &rest.size, &rest.address,
			      capstone->instruction)
		       ? capstone->instruction
		       : NULL;
}

bool kp_capstone_format(const struct kp_capstone *capstone, const struct kp_code *code,
			struct kp_insn_text *text)
{
	const cs_insn *decoded = kp_capstone_decode(capstone, code);
	if (!decoded || decoded->size != code->size)
		return false;
	snprintf(text->text, sizeof text->text, "%s%s%s", decoded->mnemonic,
		 decoded->op_str[0] ? " " : "", decoded->op_str);
	return true;
}

void kp_disassembler_restart(struct kp_disassembler *disassembler)
{
	memset(disassembler->state, 0, disassembler->isa->restart_size);
}

static struct kp_code code_in(const struct kp_image *image, struct kp_range range)
{
	struct kp_cursor bytes = kp_image_bytes(image, range);
	return (struct kp_code){ image, bytes.at, bytes.left, range.start };
}

bool kp_disassemble(struct kp_disassembler *disassembler, uint64_t address, uint64_t end,
		    struct kp_instruction *instruction)
{
	struct kp_code code = code_in(disassembler->image, (struct kp_range){ address, end });
	*instruction = (struct kp_instruction){ 0 };
	if (code.size)
		disassembler->isa->decode(disassembler->state, &disassembler->capstone, &code,
					  instruction);
	return code.size;
}

bool kp_disassemble_towards(struct kp_disassembler *disassembler, uint64_t address, uint64_t site,
			    struct kp_instruction *instruction)
{
	if (!kp_disassemble(disassembler, address, UINT64_MAX, instruction))
		return false;
	/* Fixed-width instructions cannot be desynchronised. */
	if (site > address && site - address < instruction->size &&
	    disassembler->isa->alignment == 1 &&
	    !(instruction->flow == KP_FLOW_CALL && site - address + 1 == instruction->size))
		*instruction = (struct kp_instruction){ .size = (uint8_t)(site - address),
							.flow = KP_FLOW_NEXT };
	return true;
}

struct kp_insn_text kp_disassembler_format(const struct kp_disassembler *disassembler,
					   struct kp_range instruction)
{
	struct kp_insn_text text;
	struct kp_code code = code_in(disassembler->image, instruction);
	if (code.size && disassembler->isa->format(&disassembler->capstone, &code, &text))
		return text;
	text = (struct kp_insn_text){ ".byte" };
	for (size_t i = 0; i < code.size; i++) {
		size_t used = strlen(text.text);
		snprintf(text.text + used, sizeof text.text - used, "%s 0x%02x", i ? "," : "",
			 code.bytes[i]);
	}
	return text;
}

bool kp_disassemble_fully(struct kp_disassembler *disassembler, uint64_t address,
			  struct kp_instruction *instruction, struct kp_reg_usage *usage)
{
	*usage = (struct kp_reg_usage){ 0 };
	if (!kp_disassemble(disassembler, address, UINT64_MAX, instruction))
		return false;
	struct kp_code code = code_in(disassembler->image,
				      (struct kp_range){ address, address + instruction->size });
	if (!kp_flow_is_padding(instruction->flow))
		disassembler->isa->usage(disassembler->state, &disassembler->capstone, &code,
					 usage);
	return true;
}

const struct kp_convention *kp_disassembler_convention(const struct kp_disassembler *disassembler)
{
	return &disassembler->convention;
}

uint64_t kp_disassembler_alignment(const struct kp_disassembler *disassembler)
{
	return disassembler->isa->alignment;
}

bool kp_disassembler_scan(const struct kp_disassembler *disassembler, const struct kp_scan *scan,
			  kp_xrefs *found)
{
	const struct kp_image *image = disassembler->image;
	const struct kp_range *range = kp_ranges_find(&image->code, scan->sources.start);
	if (!range || scan->sources.start >= scan->sources.end)
		return true;
	struct kp_code code = code_in(image, *range);
	return !code.size || disassembler->isa->scan(&code, scan, found);
}

bool kp_disassemble_around(struct kp_disassembler *disassembler, uint64_t address,
			   struct kp_instruction *instruction)
{
	const struct kp_range *code = kp_ranges_find(&disassembler->image->code, address);
	if (!code)
		return false;
	/* Decoding from a wrong offset nearly always resynchronises within this many bytes. */
	const uint64_t resync_bytes = 40;
	for (uint64_t at = KP_MAX(code->start, kp_sub_sat(address, resync_bytes)); at <= address;
	     at += instruction->size) {
		if (!kp_disassemble(disassembler, at, code->end, instruction))
			return false;
	}
	return true;
}

bool kp_xref_is_real(struct kp_disassembler *disassembler, const struct kp_xref *xref)
{
	if (xref->kind == KP_XREF_POINTER || disassembler->isa->alignment > 1)
		return true;
	struct kp_instruction instruction = { 0 };
	return kp_disassemble_around(disassembler, xref->source, &instruction) &&
	       instruction.target == xref->target &&
	       instruction.operand ==
		       (xref->kind == KP_XREF_ADDRESS ? KP_OPERAND_ADDRESS : KP_OPERAND_CODE);
}
