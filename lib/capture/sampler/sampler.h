/* sampler.h - what every kind of sampler does: it gives one ordered stream of records.
 *
 * Unless its plan has access to every task, a sampler sees only the threads that it is attached
 * to, and what they start.
 */
#ifndef KP_CAPTURE_SAMPLER_SAMPLER_H
#define KP_CAPTURE_SAMPLER_SAMPLER_H

#include <poll.h>

#include "capture/sampler/plan.h"
#include "capture/sys/procfs.h"
#include "capture/sys/record.h"

/* What the kernel counted for one event, whether or not it was sampled. */
struct kp_event_count {
	uint64_t count;
	uint64_t enabled, running; /* running is the shorter if it had to share a counter */
	uint64_t lost;             /* samples that found the ring full */
};

/* What became of one event. */
struct kp_event_totals {
	struct kp_event_count reading;
	uint64_t throttles; /* times that the kernel paused it on a busy CPU */
	uint64_t throttled; /* and for how long in all */
};

struct kp_totals {
	struct kp_event_totals events[KP_MAX_EVENTS];
	size_t ring_size;
	bool overflowed;            /* some ring may have been full, since the last reading */
	uint32_t resumed_cpus;      /* times that sampling began on a CPU that had come online */
	char demoted[KP_NAME_SIZE]; /* a program that tracing kept from its privileges, or "" */
};

typedef KP_VEC(struct pollfd) kp_pollfds;

/* Each is given the sampler, and is described at the function that calls it. */
struct kp_sampler_ops {
	void (*destroy)(void *self);
	bool (*covers)(void *self, pid_t tid);
	int (*attach)(void *self, pid_t tid, struct kp_error *err);
	void (*set_sampling)(void *self, bool on);
	bool (*add_descriptors)(void *self, kp_pollfds *polled); /* false for no memory */
	int (*drain)(void *self, struct kp_error *err);
	int (*maintain)(void *self, struct kp_error *err);
	void (*read)(void *self, struct kp_totals *totals);
	int (*finish)(void *self, struct kp_totals *totals, struct kp_error *err);
};

/* The first member of each kind's own struct. */
struct kp_sampler {
	const struct kp_sampler_ops *methods;
};

/* Accepts NULL. */
static inline void kp_sampler_destroy(struct kp_sampler *sampler)
{
	if (sampler)
		sampler->methods->destroy(sampler);
}

/* True if the thread is watched already. */
static inline bool kp_sampler_covers(struct kp_sampler *sampler, pid_t tid)
{
	return sampler->methods->covers(sampler, tid);
}

/* Watches a thread and whatever it starts from now on. Fails with errnum ESRCH if it has gone, and
 * EACCES or EPERM if it is forbidden. */
static inline int kp_sampler_attach(struct kp_sampler *sampler, pid_t tid, struct kp_error *err)
{
	return sampler->methods->attach(sampler, tid, err);
}

static inline void kp_sampler_start(struct kp_sampler *sampler)
{
	sampler->methods->set_sampling(sampler, true);
}

static inline void kp_sampler_stop(struct kp_sampler *sampler)
{
	sampler->methods->set_sampling(sampler, false);
}

/* Appends descriptors that become readable when records pile up. False if memory ran out. */
static inline bool kp_sampler_add_descriptors(struct kp_sampler *sampler, kp_pollfds *polled)
{
	return sampler->methods->add_descriptors(sampler, polled);
}

/* Hands the sink all the records that can be put in order by now. */
static inline int kp_sampler_drain(struct kp_sampler *sampler, struct kp_error *err)
{
	return sampler->methods->drain(sampler, err);
}

/* Lets go of threads that have ended, and resumes on CPUs that have come online. Call it a few
 * times a second. */
static inline int kp_sampler_maintain(struct kp_sampler *sampler, struct kp_error *err)
{
	return sampler->methods->maintain(sampler, err);
}

/* Gives the totals so far, while sampling goes on. */
static inline void kp_sampler_read(struct kp_sampler *sampler, struct kp_totals *totals)
{
	sampler->methods->read(sampler, totals);
}

/* Once sampling has stopped, hands over the last records. */
static inline int kp_sampler_finish(struct kp_sampler *sampler, struct kp_totals *totals,
				    struct kp_error *err)
{
	return sampler->methods->finish(sampler, totals, err);
}

#endif
