/* proc_stack.h - read a blocked thread's stack from /proc, for when no record has given it. */
#ifndef KP_CAPTURE_SCHED_PROC_STACK_H
#define KP_CAPTURE_SCHED_PROC_STACK_H

#include "base/containers/idmap.h"
#include "capture/sys/procfs.h"
#include "code/symbols/kallsyms.h"

/* Set the first two members, and zero the rest. */
struct kp_proc_stack {
	const struct kp_kallsyms *symbols; /* or NULL */
	uint32_t stack_size;

	struct kp_idmap *addresses; /* of frames, by the hash of their text */
	KP_VEC(uint64_t) callchain;
	uint64_t registers[2];
	uint8_t *stack;
};

void kp_proc_stack_deinit(struct kp_proc_stack *reader);

/* False if the thread is running, is runnable, or has exited. */
bool kp_proc_is_blocked(pid_t tid);

/* Each fills in its half of a sample, as far as kprof may read it. The memory belongs to the
 * reader, and is valid until the next call. Both return false if memory ran out.
 *
 * The kernel half lacks the scheduler's own frames. The user half has only the stack pointer and
 * the program counter, so unwinding stops at a frame that needs any other register.
 */
bool kp_proc_stack_read_kernel(struct kp_proc_stack *reader, pid_t tid, struct kp_sample *sample);
bool kp_proc_stack_read_user(struct kp_proc_stack *reader, pid_t tid, struct kp_sample *sample);

#endif
