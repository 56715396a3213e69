#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

/* Bytes reserved for the object and for the cause, so that neither can displace the other. */
enum {
	MIN_ROOM = 64
};

void kp_error_set(struct kp_error *err, int errnum, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(err->text, sizeof err->text - MIN_ROOM, format, arguments);
	va_end(arguments);

	if (errnum) {
		size_t used = strlen(err->text);
		snprintf(err->text + used, sizeof err->text - used, ": %s", strerror(errnum));
	}
	err->errnum = errnum;
	err->hint[0] = '\0';
}

void kp_error_prefix(struct kp_error *err, const char *format, ...)
{
	const struct kp_error cause = *err;
	size_t room = KP_MAX(sizeof err->text - strlen(cause.text), (size_t)MIN_ROOM);
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(err->text, room - strlen(": "), format, arguments);
	va_end(arguments);

	size_t used = strlen(err->text);
	snprintf(err->text + used, sizeof err->text - used, ": %.*s",
		 (int)(sizeof err->text - used - sizeof ": "), cause.text);
}

void kp_hint(struct kp_error *err, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(err->hint, sizeof err->hint, format, arguments);
	va_end(arguments);
}

void kp_hint_prepend(struct kp_error *err, const char *line)
{
	const struct kp_error old = *err;
	kp_hint(err, "%s%s%s", line, *old.hint ? "\n" : "", old.hint);
}

void kp_hint_append(struct kp_error *err, const char *word)
{
	size_t used = strlen(err->hint);
	snprintf(err->hint + used, sizeof err->hint - used, " %s", word);
}
