/* proc_stack.h - where a blocked thread is, from /proc, for when no record has said so. */
#ifndef KP_CAPTURE_SCHED_PROC_STACK_H
#define KP_CAPTURE_SCHED_PROC_STACK_H

#include "base/containers/idmap.h"
#include "capture/sys/procfs.h"
#include "code/symbols/kallsyms.h"

/* Starts zeroed but for its first two fields. */
struct kp_proc_stack {
	const struct kp_kallsyms *symbols; /* or NULL */
	uint32_t stack_size;

	struct kp_idmap *addresses; /* of frames, by the hash of their text */
	KP_VEC(uint64_t) chain;
	uint64_t registers[2];
	uint8_t *stack;
};

void kp_proc_stack_deinit(struct kp_proc_stack *peeker);

/* False if it is running, is ready to, or has gone. */
bool kp_thread_is_blocked(pid_t tid);

/* Each fills in its half of a sample, as far as it may be read, with memory that is the peeker's
 * until the next call. They return false if memory ran out.
 *
 * The kernel's half lacks the scheduler's own frames. The user's has only the stack pointer and the
 * program counter, so it cannot be followed past a frame that needs any other register. */
bool kp_proc_stack_read_kernel(struct kp_proc_stack *peeker, pid_t tid, struct kp_sample *sample);
bool kp_proc_stack_read_user(struct kp_proc_stack *peeker, pid_t tid, struct kp_sample *sample);

#endif
