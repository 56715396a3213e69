/* A library whose hot function is static, and follows an exported function that never runs. */
#include "codec.h"

#include <stdio.h>
#include <stdlib.h>

const char *codec_version(void)
{
	return "1.0";
}

__attribute__((noinline)) static uint32_t checksum(const uint8_t *bytes, size_t size)
{
	if (!size) {
		fputs("cannot take the checksum of nothing\n", stderr);
		abort();
	}
	uint32_t sum = UINT32_MAX;
	for (size_t i = 0; i < size; i++) {
		sum ^= bytes[i];
		for (int bit = 0; bit < 8; bit++)
			sum = sum >> 1 ^ (sum & 1 ? 0xedb88320 : 0);
	}
	return sum;
}

uint32_t codec_seal(const uint8_t *bytes, size_t size)
{
	return ~checksum(bytes, size);
}
