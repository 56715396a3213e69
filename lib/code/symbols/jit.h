/* jit.h - read the symbols of JIT code from a perf map or a jitdump file.
 *
 * A runtime reuses addresses, so a lookup takes an epoch: the time of the sample. A jitdump has
 * timestamps. A perf map has none, so it needs a history (jit_history.h). Addresses are run-time
 * addresses.
 */
#ifndef KP_CODE_SYMBOLS_JIT_H
#define KP_CODE_SYMBOLS_JIT_H

#include "base/cleanup.h"
#include "base/error.h"
#include "code/symbols/function.h"
#include "code/symbols/jit_history.h"

enum kp_jit_format {
	KP_JIT_PERF_MAP,
	KP_JIT_DUMP,
};

#define KP_ANY_EPOCH UINT64_C(0)

struct kp_jit;

/* Worker only, because it maps the file. A truncated file yields the entries that it has.
 * `history` is borrowed, and may be NULL. */
struct kp_jit *kp_jit_read(int fd, enum kp_jit_format format, const struct kp_jit_history *history,
			   struct kp_error *err);
void kp_jit_destroy(struct kp_jit *jit); /* accepts NULL */
KP_DEFINE_CLEANUP(struct kp_jit, kp_jit_destroy)

/* Returns the function at an address in an epoch. NULL if there is none, or if it is in doubt. */
const struct kp_function *kp_jit_find(const struct kp_jit *jit, uint64_t address, uint64_t epoch);

/* Says why kp_jit_find() gives no function although the file lists one. */
enum kp_jit_doubt kp_jit_doubt(const struct kp_jit *jit, uint64_t address, uint64_t epoch);

/* Returns that function's code, or NULL. Only a jitdump has code, and not after a move. */
const uint8_t *kp_jit_code(const struct kp_jit *jit, uint64_t address, uint64_t epoch);

uint16_t kp_jit_machine(const struct kp_jit *jit); /* EM_* */

#endif
