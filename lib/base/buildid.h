/* buildid.h - the ELF build ID: a hash that identifies one build of a file. */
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

/* An id of more than 32 bytes is treated as no id. */
struct kp_build_id kp_build_id_make(const void *bytes, size_t size);

struct kp_build_id_text kp_build_id_format(const struct kp_build_id *id);

/* Parses lower-case hexadecimal; "" is no id. False if the text is invalid. */
bool kp_build_id_parse(const char *hex, struct kp_build_id *id);

static inline bool kp_build_id_equal(const struct kp_build_id *a, const struct kp_build_id *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

#endif
