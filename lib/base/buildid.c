#include "base/buildid.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"

enum {
	PERF_BUILD_ID_SIZE = 20 /* the most that perf records */
};

struct kp_build_id kp_build_id_make(const void *bytes, size_t size)
{
	struct kp_build_id id = { .size = (uint8_t)KP_MIN(size, sizeof id.bytes) };
	memcpy(id.bytes, bytes, id.size);
	return id;
}

bool kp_build_id_may_be_cut(const struct kp_build_id *id)
{
	return id->size == PERF_BUILD_ID_SIZE || id->size == sizeof id->bytes;
}

bool kp_build_id_matches(const struct kp_build_id *id, const struct kp_build_id *recorded)
{
	return kp_build_id_may_be_cut(recorded)
		       ? id->size >= recorded->size &&
				 memcmp(id->bytes, recorded->bytes, recorded->size) == 0
		       : kp_build_id_equal(id, recorded);
}

struct kp_build_id_text kp_build_id_format(const struct kp_build_id *id)
{
	struct kp_build_id_text text = { 0 };
	for (size_t i = 0; i < id->size; i++)
		snprintf(&text.hex[2 * i], 3, "%02x", id->bytes[i]);
	return text;
}

bool kp_build_id_parse(const char *hex, struct kp_build_id *id)
{
	size_t digits = strspn(hex, "0123456789abcdef");
	if (hex[digits] || digits % 2 || digits > 2 * sizeof id->bytes)
		return false;
	*id = (struct kp_build_id){ .size = (uint8_t)(digits / 2) };
	for (size_t i = 0; i < id->size; i++)
		id->bytes[i] =
			(uint8_t)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return true;
}
