/* jit.h - the names that a runtime gives to the code that it generates.
 *
 * A runtime writes either a perf map, with a line for each function, or a jitdump. It reuses
 * addresses, so a name is looked up for a moment: a time in a jitdump, and in a perf map, which has
 * no times, the length that the file had. Addresses are run-time addresses.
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

/* The moment of a sample that was taken while a perf map grew from one length to another. */
static inline uint64_t kp_perf_map_epoch(uint32_t before, uint32_t after)
{
	return (uint64_t)before << 32 | after;
}

struct kp_jit;

/* Maps the file, so this is for a worker. A file that is cut short gives what it holds. */
struct kp_jit *kp_jit_read(int fd, enum kp_jit_format format, struct kp_error *err);
void kp_jit_destroy(struct kp_jit *jit); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_jit, kp_jit_destroy)

/* The function that was at an address at a moment. NULL if there was none, or if it could have been
 * either of two. */
const struct kp_function *kp_jit_find(const struct kp_jit *jit, uint64_t address, uint64_t epoch);

/* The code of that same function, or NULL. Only a jitdump has any, and not of what has moved. */
const uint8_t *kp_jit_code(const struct kp_jit *jit, uint64_t address, uint64_t epoch);

uint16_t kp_jit_machine(const struct kp_jit *jit); /* EM_* */

#endif
