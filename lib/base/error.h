/* error.h - how the library describes a failure.
 *
 * A function that can fail takes a struct kp_error last, and fills it when it returns -1 or NULL.
 * The library never prints and never exits: that is for cmd/.
 */
#ifndef KP_BASE_ERROR_H
#define KP_BASE_ERROR_H

#include <stddef.h>

#define KP_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

struct kp_error {
	int errnum;     /* an errno value, or 0 for malformed input */
	char text[512]; /* the object and the cause; may quote untrusted text */
	char hint[512]; /* the remedy, or empty; may span lines */
};

/* Fills *err, appending strerror(errnum) if that is nonzero, and clears the hint. */
void kp_error_set(struct kp_error *err, int errnum, const char *format, ...) KP_PRINTF(3, 4);

/* kp_error_set() as an expression with the value -1, for a return statement. */
#define kp_fail(...) (kp_error_set(__VA_ARGS__), -1)
#define kp_no_memory(err) kp_fail(err, 0, "out of memory")

/* kp_fail() for a function that returns a pointer. */
#define kp_fail_null(...) (kp_error_set(__VA_ARGS__), NULL)
#define kp_no_memory_null(err) kp_fail_null(err, 0, "out of memory")

/* Prepends "OBJECT: " to the text of an error, and keeps its errnum and hint. */
void kp_error_prefix(struct kp_error *err, const char *format, ...) KP_PRINTF(2, 3);
#define kp_fail_prefix(...) (kp_error_prefix(__VA_ARGS__), -1)

/* Sets the hint of an error that is already filled. */
void kp_hint(struct kp_error *err, const char *format, ...) KP_PRINTF(2, 3);

/* Prepends a line to the hint, such as a remedy that needs less privilege. */
void kp_hint_prepend(struct kp_error *err, const char *line);

/* Appends a space and a word to the hint, to list the valid choices. */
void kp_hint_append(struct kp_error *err, const char *word);

#endif
