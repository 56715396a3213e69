/* JIT symbols. An input is an address and an epoch to look up, and then a file, which is read both
 * as a perf map and as a jitdump. */
#include "code/symbols/jit.h"

#include "base/file.h"
#include "fuzz.h"

static void look_up(const struct kp_jit *jit, uint64_t address, uint64_t epoch)
{
	const struct kp_function *function = kp_jit_find(jit, address, epoch);
	const uint8_t *code = kp_jit_code(jit, address, epoch);
	insist(function || !code);
	if (!function)
		return;
	insist(function->start <= address && address < function->end && *function->name);
	digest(code, code ? function->end - function->start : 0);
	KP_AUTO_FREE char *label = kp_function_label(function);
	insist(label);
}

FUZZ(in)
{
	uint64_t address = kp_cursor_u64(&in);
	uint64_t epoch = kp_cursor_u64(&in);
	KP_AUTO_CLOSE int fd = kp_memfd_from(in.at, in.left);
	for (enum kp_jit_format format = KP_JIT_PERF_MAP; format <= KP_JIT_DUMP; format++) {
		struct kp_error err;
		KP_AUTO(kp_jit_destroy_p) struct kp_jit *jit = kp_jit_read(fd, format, NULL, &err);
		if (jit) {
			look_up(jit, address, epoch);
			look_up(jit, address, KP_ANY_EPOCH);
		}
	}
}
