/* sampler.h - the interface of a sampler, which gives a sink one ordered stream of records.
 *
 * To add a sampler, implement struct kp_sampler_ops and add a row to session/sample/samplers.c.
 *
 * Records are in order of time, in nanoseconds of CLOCK_MONOTONIC. From its creation, a sampler
 * gives FORK, EXIT, COMM and MMAP records, each before any sample that depends on it; the session
 * reads the earlier state from /proc. If it drops any of these, it gives a LOST record. While
 * sampling is on it also gives samples, in which `event` indexes the plan's events. A command joins
 * the target only at its exec: its samples are discarded until a COMM record with `comm.exec` set.
 *
 * A sampler must follow the plan's CPUs, and the period, modes and stack size in its attrs. It may
 * ignore the other attributes, the tracker and ring_size. Without KP_SAMPLES_ANY_EVENT it handles
 * only event 0, and no uprobes. With access.every_task it must see every task; otherwise it sees
 * the threads that it is attached to, and all that they start.
 */
#ifndef KP_CAPTURE_SAMPLER_SAMPLER_H
#define KP_CAPTURE_SAMPLER_SAMPLER_H

#include <poll.h>

#include "capture/sampler/plan.h"
#include "capture/sys/procfs.h"
#include "capture/sys/record.h"

/* What was counted for one event, whether or not it was sampled. */
struct kp_event_count {
	uint64_t count;            /* for a CPU-time event, in nanoseconds */
	uint64_t enabled, running; /* in nanoseconds; running is less if it was multiplexed */
	uint64_t lost;             /* samples that were dropped because a buffer was full */
};

struct kp_event_totals {
	struct kp_event_count reading;
	uint64_t throttles, throttled; /* on busy CPUs: how often, and for how long in all */
};

/* Totals since the sampler was created. Every sampler must set each event's `count` and `lost`,
 * from which unsampled time is computed. Members that do not apply to it are zero. */
struct kp_totals {
	struct kp_event_totals events[KP_MAX_EVENTS];
	bool overflowed;            /* a ring buffer may have been full since the last read() */
	uint32_t resumed_cpus;      /* times that sampling began on a CPU that had come online */
	uint64_t withheld;          /* CPU time of threads that it was not safe to stop */
	char demoted[KP_NAME_SIZE]; /* a set-id program that lost its privileges to ptrace, or "" */
};

typedef KP_VEC(struct pollfd) kp_pollfds;

/* All but the last two are required. Only drain(), maintain() and finish() call the sink. */
struct kp_sampler_ops {
	void (*destroy)(void *self);
	/* True if the sampler already sees the thread, as of the last drain. */
	bool (*covers)(void *self, pid_t tid);
	/* Follows a thread and all that it starts from now on. Fails with errnum ESRCH if it has
	 * exited, EACCES or EPERM if it is forbidden, and EMFILE if descriptors have run out. */
	int (*attach)(void *self, pid_t tid, struct kp_error *err);
	/* Starts or stops the samples; they are off at first. Other records are not affected. */
	void (*set_sampling)(void *self, bool on);
	/* Appends descriptors that become readable as records pile up. False if memory ran out. */
	bool (*add_descriptors)(void *self, kp_pollfds *polled);
	/* Gives the sink all the records whose order is certain by now. */
	int (*drain)(void *self, struct kp_error *err);
	/* Called in place of drain() a few times a second. Drains, and does the slower work, such
	 * as releasing threads that have exited and resuming on CPUs that have come online. */
	int (*maintain)(void *self, struct kp_error *err);
	/* Fills all of *totals, while sampling continues. */
	void (*read)(void *self, struct kp_totals *totals);
	/* Called once, after sampling stops. Gives the sink the last records, and fills *totals. */
	int (*finish)(void *self, struct kp_totals *totals, struct kp_error *err);
	/* Starts or stops SWITCH records for every task on the sampled CPUs. They are costly, and
	 * off at first. Returns true if they are now on. */
	bool (*report_switches)(void *self, bool on);
	/* Appends descriptors that become readable when any task next starts, maps code or exits.
	 * False if it cannot. */
	bool (*add_task_alarm)(void *self, kp_pollfds *polled);
};

/* The first member of each sampler's own struct, which is the `self` of its operations. */
struct kp_sampler {
	const struct kp_sampler_ops *ops;
};

/* Accepts NULL. */
static inline void kp_sampler_destroy(struct kp_sampler *sampler)
{
	if (sampler)
		sampler->ops->destroy(sampler);
}

static inline bool kp_sampler_covers(struct kp_sampler *sampler, pid_t tid)
{
	return sampler->ops->covers(sampler, tid);
}

static inline int kp_sampler_attach(struct kp_sampler *sampler, pid_t tid, struct kp_error *err)
{
	return sampler->ops->attach(sampler, tid, err);
}

static inline void kp_sampler_start(struct kp_sampler *sampler)
{
	sampler->ops->set_sampling(sampler, true);
}

static inline void kp_sampler_stop(struct kp_sampler *sampler)
{
	sampler->ops->set_sampling(sampler, false);
}

static inline bool kp_sampler_add_descriptors(struct kp_sampler *sampler, kp_pollfds *polled)
{
	return sampler->ops->add_descriptors(sampler, polled);
}

static inline int kp_sampler_drain(struct kp_sampler *sampler, struct kp_error *err)
{
	return sampler->ops->drain(sampler, err);
}

static inline int kp_sampler_maintain(struct kp_sampler *sampler, struct kp_error *err)
{
	return sampler->ops->maintain(sampler, err);
}

static inline void kp_sampler_read(struct kp_sampler *sampler, struct kp_totals *totals)
{
	sampler->ops->read(sampler, totals);
}

static inline int kp_sampler_finish(struct kp_sampler *sampler, struct kp_totals *totals,
				    struct kp_error *err)
{
	return sampler->ops->finish(sampler, totals, err);
}

static inline bool kp_sampler_report_switches(struct kp_sampler *sampler, bool on)
{
	return sampler->ops->report_switches && sampler->ops->report_switches(sampler, on);
}

static inline bool kp_sampler_add_task_alarm(struct kp_sampler *sampler, kp_pollfds *polled)
{
	return sampler->ops->add_task_alarm && sampler->ops->add_task_alarm(sampler, polled);
}

#endif
