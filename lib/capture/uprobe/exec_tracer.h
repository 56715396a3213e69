/* exec_tracer.h - hold a process at each moment when it may need new probes.
 *
 * The warden is a child of kprof that traces the target's threads, and all that they start. It
 * passes their signals on by itself, and stops them for kprof only at the moments below. It is a
 * process of its own because the death of a tracer is the one way to let go of threads without
 * interrupting them; and it dies with kprof, so that nothing is ever left stopped.
 */
#ifndef KP_CAPTURE_UPROBE_EXEC_TRACER_H
#define KP_CAPTURE_UPROBE_EXEC_TRACER_H

#include <sys/types.h>

#include "base/containers/vec.h"
#include "base/error.h"

enum kp_notice_kind {
	/* The thread is held until it is given a verdict. */
	KP_NOTICE_BORN, /* a process has yet to run; or it was stopped, and has been continued */
	KP_NOTICE_EXEC,
	KP_NOTICE_BELL,    /* the kernel sent it KP_BELL_SIGNAL, most likely for a probe */
	KP_NOTICE_LEAVING, /* the first thread of a process is about to end */

	KP_NOTICE_ENDED,  /* a process is gone */
	KP_NOTICE_ANSWER, /* the warden's own */
};

struct kp_notice {
	enum kp_notice_kind kind;
	pid_t tid;
	uint64_t time;
	uint64_t detail; /* EXEC: the tid that it had before; BELL: the address it is at */
};

enum kp_verdict {
	KP_VERDICT_RESUME,
	KP_VERDICT_DELIVER, /* resume it with the signal, which was not for kprof after all */
	KP_VERDICT_LET_GO,
};

struct kp_warden {
	pid_t pid;   /* 0 if there is none */
	int channel; /* readable when there are notices */
	KP_VEC(struct kp_notice) notices;
	size_t notices_taken;
};

int kp_warden_start(struct kp_warden *warden, struct kp_error *err);
void kp_warden_stop(struct kp_warden *warden); /* accepts a zeroed warden */

/* Begins to trace a thread, which does not notice. Returns 0, EALREADY if the warden has it, or
 * another errno value. A command that is still to be released is not held if it fails to start. */
int kp_warden_seize(struct kp_warden *warden, pid_t tid, bool is_held_command);

/* 0 if there is no warden. */
uint64_t kp_warden_cpu_time(const struct kp_warden *warden);

/* Asks for KP_NOTICE_LEAVING from every thread. */
void kp_warden_watch_all_exits(struct kp_warden *warden);

/* False if there is none for now. If the warden has died, its pid is then 0. */
bool kp_warden_next(struct kp_warden *warden, struct kp_notice *notice);

void kp_warden_rule(struct kp_warden *warden, pid_t tid, enum kp_verdict verdict);

#endif
