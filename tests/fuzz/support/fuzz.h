/* fuzz.h - what every fuzz target includes.
 *
 * A target is one function. libFuzzer calls it with generated inputs, and replay.c with stored
 * inputs. No input can make it open a file: see closed.c.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include "base/containers/hash.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "mock.h"
#include "properties.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ(in)                                                     \
	static void try_input(struct kp_cursor in);                  \
	int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) \
	{                                                            \
		try_input(kp_cursor_make(data, size));               \
		return 0;                                            \
	}                                                            \
	static void try_input(struct kp_cursor in)

/* Reads every byte, so that a sanitizer sees a pointer or a length that is wrong. */
static inline uint64_t digest(const void *bytes, size_t size)
{
	volatile uint64_t hash = 0;
	for (size_t i = 0; i < size; i++)
		hash = kp_hash_mix(hash, ((const uint8_t *)bytes)[i]);
	return hash;
}

/* Accepts NULL. */
static inline void touch_text(const char *text)
{
	digest(text, text ? strlen(text) : 0);
}

/* Returns a NUL-terminated copy, which the caller frees. */
static inline char *text_of(struct kp_cursor in)
{
	char *text = strndup(in.left ? (const char *)in.at : "", in.left);
	insist(text);
	return text;
}

#endif
