/* shorten.h - make a name fit a column, and show that it was cut.
 *
 * Text here is valid UTF-8, and widths are terminal columns, as the locale's wcwidth() has them.
 */
#ifndef KP_REPORT_OUTPUT_SHORTEN_H
#define KP_REPORT_OUTPUT_SHORTEN_H

#include <stdio.h>

/* A character that the locale does not know counts as one column in the first, and none in the
 * second. */
size_t kp_text_width(const char *text);
size_t kp_printable_width(const char *text);

/* The length in bytes of the longest start of the text that fits. */
size_t kp_fitting_length(const char *text, size_t width);

/* The length of the longest run of whole words that fits; of a part of one, if none does. */
size_t kp_wrapped_length(const char *text, size_t width);

/* Shortens text in place. What goes first is what says least about a C++ or Rust function: its
 * arguments and template arguments, the most deeply nested first; then scopes; then the middle. */
void kp_shorten(char *text, size_t width);

/* Takes from a function's name, in place, what comes before the part that matters: the return type
 * of a C++ template, or the return type and package of a Java method. An indent stays, and so does
 * the < or > that marks a caller or callee. */
void kp_trim_name(char *name);

/* As kp_shorten(), but a name that is too long is first trimmed. */
void kp_shorten_name(char *name, size_t width);

/* A function's name without its return type, scopes and arguments, for the caller to free. */
char *kp_bare_name(const char *name);

typedef void kp_shortener(char *text, size_t width);

/* Writes text, escaped and then shortened. Writes nothing if memory ran out. */
void kp_put_shortened(const char *text, kp_shortener *shorten, size_t width, FILE *out);

#endif
