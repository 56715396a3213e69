/* decompress.h - decompress xz, zstd or gzip into an anonymous file. */
#ifndef KP_BASE_DECOMPRESS_H
#define KP_BASE_DECOMPRESS_H

#include "base/cursor.h"

/* Returns a descriptor, or -1 if the input is invalid or expands to more than 256 MiB. */
int kp_decompress(struct kp_cursor input);

#endif
