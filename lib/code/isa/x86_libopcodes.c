/* The length and the text of an instruction that capstone cannot be trusted with, from libopcodes.
 */
#define PACKAGE "kprof" /* bfd.h insists on a sign of autoconf */
#include <ctype.h>
#include <dis-asm.h>
#include <stdarg.h>

#include "base/macros.h"
#include "code/isa/isa.h"

enum {
	LONGEST_INSTRUCTION = 15
};

static void append(struct kp_insn_text *spelling, const char *format, va_list arguments)
{
	size_t used = strlen(spelling->text);
	vsnprintf(spelling->text + used, sizeof spelling->text - used, format, arguments);
}

static int print(void *spelling, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	append(spelling, format, arguments);
	va_end(arguments);
	return 0;
}

static int print_styled(void *spelling, enum disassembler_style style, const char *format, ...)
{
	(void)style;
	va_list arguments;
	va_start(arguments, format);
	append(spelling, format, arguments);
	va_end(arguments);
	return 0;
}

static size_t read_instruction(const struct kp_code *code, unsigned long syntax,
			       struct kp_insn_text *spelling)
{
	/* A libopcodes that was built for another processor has none. */
	disassembler_ftype decode = disassembler(bfd_arch_i386, false, syntax, NULL);
	if (!decode)
		return 0;

	bfd_byte bytes[LONGEST_INSTRUCTION];
	disassemble_info info;
	spelling->text[0] = '\0';
	init_disassemble_info(&info, spelling, print, print_styled);
	info.arch = bfd_arch_i386;
	info.mach = syntax;
	info.buffer_length = KP_MIN(code->size, sizeof bytes);
	info.buffer = memcpy(bytes, code->bytes, info.buffer_length);
	int length = decode(0, &info);
	/* It gives invalid bytes a length too, and counts a stray prefix as an instruction. */
	bool invalid = strstr(spelling->text, "(bad)") || strstr(spelling->text, ".byte");
	return length > 1 && !invalid ? (size_t)length : 0;
}

size_t kp_x86_length(const struct kp_code *code)
{
	struct kp_insn_text unused;
	return read_instruction(code, bfd_mach_x86_64, &unused);
}

/* Writes it as capstone would: in lower case, with a blank after each comma and no comment. */
bool kp_x86_format(const struct kp_code *code, struct kp_insn_text *spelling)
{
	struct kp_insn_text raw = { "" };
	if (read_instruction(code, bfd_mach_x86_64_intel_syntax, &raw) != code->size)
		return false;
	char *to = spelling->text;
	const char *end = to + sizeof spelling->text - sizeof ", ";
	for (const char *from = raw.text; *from && *from != '#' && to < end; from++) {
		if (*from != ' ' || (from[1] && !strchr(" #", from[1])))
			*to++ = (char)tolower((unsigned char)*from);
		if (*from == ',')
			*to++ = ' ';
	}
	*to = '\0';
	return true;
}
