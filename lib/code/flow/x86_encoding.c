#include "code/flow/x86_encoding.h"

#include "base/macros.h"

/* What follows each opcode:
 *   .  nothing           m  ModRM              x  invalid or privileged     p  it is a prefix
 *   b  1 byte            B  ModRM and 1 byte   t  ModRM, and for test an immediate
 *   z  2 or 4 bytes      Z  ModRM and z        v  z, or 8 bytes with REX.W
 *   w  2 bytes           e  3 bytes            d  4 bytes                   a  an address */
static const char first_map[] = "mmmmbzxxmmmmbzxx"
				"mmmmbzxxmmmmbzxx"
				"mmmmbzpxmmmmbzpx"
				"mmmmbzpxmmmmbzpx"
				"................"
				"................"
				"..xmppppzZbBxxxx"
				"bbbbbbbbbbbbbbbb"
				"BZxBmmmmmmmmmmmm"
				"..........x....."
				"aaaa....bz......"
				"bbbbbbbbvvvvvvvv"
				"BBw.xxBZe.xx.bxx"
				"mmmmxxx.mmmmmmmm"
				"bbbbxxxxddxbxxxx"
				"pxpp..tt..xx..mm";

static const char escaped_map[] = "mmmmx.xxxxx.xm.B"
				  "mmmmmmmmmmmmmmmm"
				  "xxxxxxxxmmmmmmmm"
				  "x.x..xxxmxBxxxxx"
				  "mmmmmmmmmmmmmmmm"
				  "mmmmmmmmmmmmmmmm"
				  "mmmmmmmmmmmmmmmm"
				  "BBBBmmm.mmmmmmmm"
				  "dddddddddddddddd"
				  "mmmmmmmmmmmmmmmm"
				  "xx.mBmmmxxxmBmmm"
				  "mmmmmmmmmmBmmmmm"
				  "mmBmBBBm........"
				  "mmmmmmmmmmmmmmmm"
				  "mmmmmmmmmmmmmmmm"
				  "mmmmmmmmmmmmmmmm";

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
	MAX_SIZE = 15,
};

struct decoder {
	struct kp_cursor in;
	uint8_t word, rex;
	bool short_operand, short_address, has_segment;
};

/* Returns the first byte after the prefixes. */
static uint8_t read_prefixes(struct decoder *decoder)
{
	for (;;) {
		uint8_t byte = kp_cursor_u8(&decoder->in);
		bool is_rex = decoder->word == 8 && byte >> 4 == 4;
		if (!is_rex && first_map[byte] != 'p')
			return byte;
		decoder->rex = is_rex ? byte : 0;
		decoder->short_operand |= byte == 0x66;
		decoder->short_address |= byte == 0x67;
		decoder->has_segment |= byte == 0x64 || byte == 0x65;
	}
}

/* Reads the rest of a VEX or EVEX prefix, and the opcode. Returns its letter. */
static char read_vector_opcode(struct decoder *decoder, uint8_t first)
{
	uint8_t second = kp_cursor_u8(&decoder->in);
	unsigned int map = first == 0xc5 ? 1 : second & 7;
	kp_cursor_take(&decoder->in, first == 0x62 ? 2 : first == 0xc4);
	uint8_t opcode = kp_cursor_u8(&decoder->in);
	if (map == 1 && (opcode == 0x77 || escaped_map[opcode] == 'B'))
		return escaped_map[opcode];
	return map == 3 ? 'B' : 'm';
}

/* Returns the opcode's letter. */
static char read_opcode(struct decoder *decoder, struct kp_x86_fields *fields)
{
	struct kp_cursor *in = &decoder->in;
	uint8_t first = read_prefixes(decoder);
	fields->opcode = KP_X86_OTHER;
	if (first == 0xc4 || first == 0xc5 || first == 0x62)
		return read_vector_opcode(decoder, first);
	if (first != 0x0f) {
		fields->opcode = first;
		fields->reg = (uint8_t)((first & 7) | (decoder->rex & REX_B) << 3);
		return first_map[first];
	}
	uint8_t second = kp_cursor_u8(in);
	if (second == 0x38 || second == 0x3a)
		kp_cursor_u8(in);
	else
		fields->opcode = KP_X86_ESCAPE | second;
	return escaped_map[second];
}

static int64_t read_signed(struct kp_cursor *in, size_t size)
{
	return size ? kp_sign_extend(kp_cursor_number(in, size, false), 8 * (unsigned int)size) : 0;
}

static void read_modrm(struct decoder *decoder, struct kp_x86_fields *fields)
{
	uint8_t modrm = kp_cursor_u8(&decoder->in);
	unsigned int mode = modrm >> 6;
	unsigned int base = modrm & 7;
	bool indexed = false;
	fields->reg = (uint8_t)((modrm >> 3 & 7) | (decoder->rex & REX_R) << 1);
	if (mode != 3 && base == 4) {
		uint8_t sib = kp_cursor_u8(&decoder->in);
		base = sib & 7;
		indexed = (sib >> 3 & 7) != 4 || (decoder->rex & REX_X);
	}
	bool has_base = mode != 0 || base != 5;
	uint8_t number = (uint8_t)(decoder->rex & REX_B ? base + 8 : base);
	fields->displacement =
		(int32_t)read_signed(&decoder->in, mode == 2 || !has_base ? 4 : mode == 1);
	if (mode == 3)
		fields->rm = number;
	else if (has_base && !indexed && !decoder->short_address && !decoder->has_segment)
		fields->base = number;
}

static size_t immediate_size(const struct decoder *decoder, char letter,
			     const struct kp_x86_fields *fields)
{
	size_t operand = decoder->short_operand && !(decoder->rex & REX_W) ? 2 : 4;
	switch (letter) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return operand;
	case 'v':
		return decoder->rex & REX_W ? 8 : operand;
	case 'a':
		return (size_t)decoder->word >> decoder->short_address;
	case 't':
		return (fields->reg & 7) > 1 ? 0 : fields->opcode & 1 ? operand : 1;
	default:
		return 0;
	}
}

bool kp_x86_split(struct kp_cursor in, uint8_t word, struct kp_x86_fields *fields)
{
	in.left = KP_MIN(in.left, (size_t)MAX_SIZE);
	struct decoder decoder = { .in = in, .word = word };
	*fields = (struct kp_x86_fields){ .rm = KP_X86_NONE, .base = KP_X86_NONE };
	char letter = read_opcode(&decoder, fields);
	if (letter == 'm' || letter == 'B' || letter == 'Z' || letter == 't')
		read_modrm(&decoder, fields);
	fields->immediate = read_signed(&decoder.in, immediate_size(&decoder, letter, fields));
	fields->word_sized = word == 8 ? decoder.rex & REX_W : !decoder.short_operand;
	fields->size = (uint8_t)(in.left - decoder.in.left);
	return letter != 'x' && !decoder.in.failed;
}
