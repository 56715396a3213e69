#include "report/output/writer.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "report/output/shorten.h"

const char *kp_writer_style(const struct kp_writer *writer, enum kp_style style)
{
	static const char *const sequences[] = {
		[KP_STYLE_PLAIN] = NULL,      [KP_STYLE_STRONG] = "\033[1m",
		[KP_STYLE_FAINT] = "\033[2m", [KP_STYLE_WARNING] = "\033[33m",
		[KP_STYLE_BAR] = "\033[36m",
	};
	return writer->colour ? sequences[style] : NULL;
}

void kp_writer_put(struct kp_writer *writer, enum kp_style style, size_t blanks, const char *text,
		   size_t length)
{
	const char *sequence = kp_writer_style(writer, style);
	fprintf(writer->out, "%*s%s%.*s%s", (int)blanks, "", sequence ?: "", (int)length, text,
		sequence ? KP_STYLE_RESET : "");
}

char *kp_writer_vformat(struct kp_writer *writer, const char *format, va_list arguments)
{
	char *text;
	if (vasprintf(&text, format, arguments) >= 0)
		return text;
	writer->failed = true;
	return NULL;
}

char *kp_writer_format(struct kp_writer *writer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = kp_writer_vformat(writer, format, arguments);
	va_end(arguments);
	return text;
}

void kp_writer_paragraph(struct kp_writer *writer, struct kp_paragraph paragraph,
			 const char *format, ...)
{
	const uint64_t min_width = 16;
	va_list arguments;
	va_start(arguments, format);
	KP_AUTO_FREE char *raw = kp_writer_vformat(writer, format, arguments);
	va_end(arguments);
	KP_AUTO_FREE char *text = kp_escaped(raw ?: "", KP_ESCAPE_CONTROLS);
	writer->failed |= !text;

	size_t indent = paragraph.indent;
	for (const char *rest = text; rest && *rest; indent = paragraph.hanging) {
		size_t line = kp_wrapped_length(
			rest, KP_MAX(kp_sub_sat(writer->width, indent), min_width));
		kp_writer_put(writer, paragraph.style, indent, rest, line);
		fputc('\n', writer->out);
		rest += line + strspn(rest + line, " ");
	}
}

void kp_writer_advise(struct kp_writer *writer, size_t indent, const char *advice)
{
	KP_AUTO_FREE char *copy = strdup(advice);
	writer->failed |= !copy;
	size_t width = writer->width;
	for (char *rest = copy, *line; (line = kp_next_line(&rest));) {
		writer->width = line[0] == ' ' ? SIZE_MAX : width;
		kp_writer_paragraph(writer, (struct kp_paragraph){ KP_STYLE_PLAIN, indent, indent },
				    "%s", line);
	}
	writer->width = width;
}

struct kp_number_text kp_format_count(double count)
{
	char digits[24];
	struct kp_number_text result = { "" };
	snprintf(digits, sizeof digits, "%.0f", fabs(count));
	char *to = result.text;
	if (round(count) < 0)
		*to++ = '-';
	for (size_t i = 0, length = strlen(digits); i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits[i];
	}
	return result;
}

struct kp_number_text kp_counted(uint64_t count, const char *noun)
{
	struct kp_number_text result;
	snprintf(result.text, sizeof result.text, "%s %s%s", kp_format_count((double)count).text,
		 noun, kp_plural(count));
	return result;
}

struct kp_number_text kp_format_fixed(double number, int places)
{
	char digits[sizeof(struct kp_number_text)];
	snprintf(digits, sizeof digits, "%.*f", places, number);
	struct kp_number_text result = kp_format_count((double)strtoull(digits, NULL, 10));
	size_t length = strlen(result.text);
	snprintf(result.text + length, sizeof result.text - length, "%s", strchrnul(digits, '.'));
	return result;
}

struct kp_number_text kp_format_percent(double percent)
{
	struct kp_number_text result;
	snprintf(result.text, sizeof result.text, "%.1f%%", percent);
	return result;
}

struct kp_number_text kp_format_bytes(double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	size_t unit = 0;
	for (; fabs(bytes) >= 1024 && unit + 1 < KP_COUNT(units); unit++)
		bytes /= 1024;
	struct kp_number_text result;
	snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0, bytes, units[unit]);
	return result;
}

struct kp_number_text kp_format_time(uint64_t nanoseconds)
{
	struct kp_number_text result;
	if (nanoseconds < KP_SECOND - KP_MILLISECOND / 2)
		snprintf(result.text, sizeof result.text, "%.0f ms", kp_milliseconds(nanoseconds));
	else
		snprintf(result.text, sizeof result.text, "%.*f s",
			 nanoseconds < 10 * KP_SECOND ? 2 : 1, kp_seconds(nanoseconds));
	return result;
}

struct kp_number_text kp_format_date(uint64_t realtime)
{
	time_t seconds = kp_timespec(realtime).tv_sec;
	struct tm parts;
	struct kp_number_text result = { "" };
	if (realtime && gmtime_r(&seconds, &parts))
		strftime(result.text, sizeof result.text, "%FT%TZ", &parts);
	return result;
}
