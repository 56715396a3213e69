#include "capture/ptrace/frame_chain.h"

#include <sys/uio.h>

#include "base/macros.h"

struct frame_record {
	uint64_t outer, return_address;
};

static bool read_record(const struct kp_regs *regs, struct kp_cursor copy, uint64_t address,
			struct frame_record *record)
{
	if (!address || address % sizeof address)
		return false;
	const void *copied = kp_cursor_take(&copy, address - KP_REGS_SP(regs))
				     ? kp_cursor_take(&copy, sizeof *record)
				     : NULL;
	if (copied) {
		memcpy(record, copied, sizeof *record);
		return true;
	}
	/* The register may point anywhere. Unlike /proc/PID/mem, this refuses a device's memory. */
	struct iovec to = { record, sizeof *record };
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	struct iovec from = { (void *)address, sizeof *record };
	return process_vm_readv(regs->tid, &to, 1, &from, 1, 0) == sizeof *record;
}

void kp_follow_frame_pointers(const struct kp_regs *regs, struct kp_cursor copy,
			      const struct kp_reported_maps *maps, struct kp_frame_chain *chain)
{
	chain->count = 0;
	chain->words[chain->count++] = PERF_CONTEXT_USER;
	chain->words[chain->count++] = KP_REGS_PC(regs);
	struct frame_record record = { .outer = KP_REGS_FP(regs) };
	while (chain->count < KP_COUNT(chain->words) &&
	       read_record(regs, copy, record.outer, &record) &&
	       kp_reported_maps_find(maps, record.return_address))
		chain->words[chain->count++] = record.return_address;
}
