/* jit.h - read the symbols of JIT code from a perf map or a jitdump file.
 *
 * A runtime reuses addresses, so a lookup takes an epoch. For a jitdump the epoch is the sample's
 * time. A perf map has no timestamps, so its epoch is the length of the file at the time of the
 * sample. Addresses are run-time addresses.
 */
#ifndef KP_CODE_SYMBOLS_JIT_H
#define KP_CODE_SYMBOLS_JIT_H

#include "base/cleanup.h"
#include "base/error.h"
#include "code/symbols/function.h"

enum kp_jit_format {
	KP_JIT_PERF_MAP,
	KP_JIT_DUMP,
};

#define KP_ANY_EPOCH UINT64_C(0)

/* The epoch of a sample that was taken while a perf map grew from `before` to `after` bytes. */
static inline uint64_t kp_perf_map_epoch(uint32_t before, uint32_t after)
{
	return (uint64_t)before << 32 | after;
}

struct kp_jit;

/* Worker only, because it maps the file. A truncated file yields the entries that it has. */
struct kp_jit *kp_jit_read(int fd, enum kp_jit_format format, struct kp_error *err);
void kp_jit_destroy(struct kp_jit *jit); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_jit, kp_jit_destroy)

/* Returns the function at an address in an epoch. NULL if there is none, or if two functions with
 * different names are possible. */
const struct kp_function *kp_jit_find(const struct kp_jit *jit, uint64_t address, uint64_t epoch);

/* Returns that function's code, or NULL. Only a jitdump has code, and not after a move. */
const uint8_t *kp_jit_code(const struct kp_jit *jit, uint64_t address, uint64_t epoch);

uint16_t kp_jit_machine(const struct kp_jit *jit); /* EM_* */

#endif
