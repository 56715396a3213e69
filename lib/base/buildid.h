/* buildid.h - the ELF build ID: a hash of one build of a file.
 *
 * Different files can have one id: the linker does not hash the symbol table, a patch does not
 * change the id, and --build-id=0x... sets it to any value.
 */
#ifndef KP_BASE_BUILDID_H
#define KP_BASE_BUILDID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Unused bytes are zero. A size of zero means that there is no id. */
struct kp_build_id {
	uint8_t size;
	uint8_t bytes[32];
};

struct kp_build_id_text {
	char hex[2 * sizeof((struct kp_build_id){ 0 }.bytes) + 1];
};

/* An id of more than 32 bytes is cut to 32. */
struct kp_build_id kp_build_id_make(const void *bytes, size_t size);

struct kp_build_id_text kp_build_id_format(const struct kp_build_id *id);

/* Parses lower-case hexadecimal; "" is no id. False if the text is invalid. */
bool kp_build_id_parse(const char *hex, struct kp_build_id *id);

/* True if the id may be only the start of a longer one, because perf or kprof cut it. */
bool kp_build_id_may_be_cut(const struct kp_build_id *id);

/* True if `recorded` is the id of a file, or what is left of that id after it was cut. */
bool kp_build_id_matches(const struct kp_build_id *id, const struct kp_build_id *recorded);

static inline bool kp_build_id_equal(const struct kp_build_id *a, const struct kp_build_id *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

#endif
