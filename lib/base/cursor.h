/* cursor.h - a bounds-checked reader of untrusted bytes.
 *
 * A read past the end returns zero or NULL and sets `failed`, which stays set. So a parser can read
 * a whole structure and check once. Integers are in native byte order.
 */
#ifndef KP_BASE_CURSOR_H
#define KP_BASE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct kp_cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct kp_cursor kp_cursor_make(const void *bytes, size_t size)
{
	return (struct kp_cursor){ .at = bytes, .left = size };
}

/* Consumes `size` bytes and returns their start. */
static inline const uint8_t *kp_cursor_take(struct kp_cursor *cursor, uint64_t size)
{
	if (cursor->failed || !cursor->at || size > cursor->left) {
		cursor->failed = true;
		cursor->left = 0;
		return NULL;
	}
	const uint8_t *bytes = cursor->at;
	cursor->at += size;
	cursor->left -= size;
	return bytes;
}

/* Consumes `size` bytes and copies them to `to`. */
static inline bool kp_cursor_read(struct kp_cursor *cursor, void *to, size_t size)
{
	const uint8_t *bytes = kp_cursor_take(cursor, size);
	if (bytes)
		memcpy(to, bytes, size);
	return bytes;
}

#define KP_DEFINE_READER(name, type)                          \
	static inline type name(struct kp_cursor *cursor)     \
	{                                                     \
		type value = 0;                               \
		kp_cursor_read(cursor, &value, sizeof value); \
		return value;                                 \
	}

KP_DEFINE_READER(kp_cursor_u8, uint8_t)
KP_DEFINE_READER(kp_cursor_u16, uint16_t)
KP_DEFINE_READER(kp_cursor_u32, uint32_t)
KP_DEFINE_READER(kp_cursor_u64, uint64_t)

#undef KP_DEFINE_READER

/* Reads an unsigned integer of up to eight bytes, in either byte order. */
static inline uint64_t kp_cursor_number(struct kp_cursor *cursor, size_t size, bool big_endian)
{
	const uint8_t *bytes = kp_cursor_take(cursor, size <= sizeof(uint64_t) ? size : UINT64_MAX);
	uint64_t value = 0;
	for (size_t i = 0; bytes && i < size; i++)
		value = value << 8 | bytes[big_endian ? i : size - 1 - i];
	return value;
}

/* Reads a ULEB128, which is also a protobuf varint. */
static inline uint64_t kp_cursor_varint(struct kp_cursor *cursor)
{
	uint64_t value = 0;
	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = kp_cursor_u8(cursor);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

/* Reads the low `width` bits, from 1 to 64, as a signed number. */
static inline int64_t kp_sign_extend(uint64_t value, unsigned int width)
{
	unsigned int unused = (64 - width) % 64;
	return (int64_t)(value << unused) >> unused;
}

static inline int64_t kp_cursor_signed_varint(struct kp_cursor *cursor)
{
	size_t left = cursor->left;
	uint64_t value = kp_cursor_varint(cursor);
	size_t width = 7 * (left - cursor->left);
	return kp_sign_extend(value, width && width < 64 ? (unsigned int)width : 64);
}

/* Consumes a string and its terminator. */
static inline const char *kp_cursor_string(struct kp_cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;
	return (const char *)kp_cursor_take(cursor, length + 1);
}

#endif
