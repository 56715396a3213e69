/* jit_code.h - watch the generated code of a live process for changes.
 *
 * A page is read after each batch of hits in it, and about once a second from then on. The findings
 * go to a history (code/symbols/jit_history.h), which must be the same in every call.
 */
#ifndef KP_SPACE_PROCESS_JIT_CODE_H
#define KP_SPACE_PROCESS_JIT_CODE_H

#include <sys/types.h>

#include "code/symbols/jit_history.h"

struct kp_jit_code {
	pid_t pid, tid;
	int memory;                 /* -1 if kprof may not read it */
	KP_VEC(uint64_t) hit_pages; /* their addresses */
	size_t next_polled;
	kp_ranges unread;  /* what is left of kp_jit_code_read_all() */
	size_t pages;      /* in the history */
	size_t *all_pages; /* of all processes, which share one limit; borrowed */
};

struct kp_jit_code kp_jit_code_make(pid_t pid, pid_t tid, size_t *all_pages);

/* Stops watching. The history stays valid. */
void kp_jit_code_stop(struct kp_jit_code *code);

/* Call this when the history is freed. */
void kp_jit_code_deinit(struct kp_jit_code *code);

/* True once the process has exited. An exec counts too, if its memory can be read. */
bool kp_jit_code_has_ended(const struct kp_jit_code *code);

/* Each of these returns false if memory ran out. */

/* Reads the page of a hit, unless it has been read since. */
bool kp_jit_code_add_hit(struct kp_jit_code *code, struct kp_jit_history *history, uint64_t address,
			 uint64_t time);

/* Has the next polls read all the generated code, because the runtime has just listed all of it. */
bool kp_jit_code_read_all(struct kp_jit_code *code);

/* Reads some of the pages. Call it about ten times a second. */
bool kp_jit_code_poll(struct kp_jit_code *code, struct kp_jit_history *history);

/* Reads every page that has had a hit. */
bool kp_jit_code_poll_all(struct kp_jit_code *code, struct kp_jit_history *history);

#endif
