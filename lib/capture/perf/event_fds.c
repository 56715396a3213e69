#include "capture/perf/event_fds.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/macros.h"
#include "capture/events/try_open.h"
#include "capture/sys/perf_event_open.h"

static bool is_tracker(const struct kp_event_fds *source, uint32_t event)
{
	return event == source->plan->sampling.event_count;
}

/* The sampled files must be held open too, so threads after the first leave them a quarter of the
 * descriptors. */
static int keep_if_affordable(const struct kp_event_fds *source, int fd)
{
	bool is_essential = source->tid < 0 || source->number == 1;
	return is_essential ? kp_keep_fd_if_spare(fd) : kp_keep_fd_if_plentiful(fd);
}

static int explain(const struct kp_event_fds *source, uint32_t event, int errnum,
		   struct kp_error *err)
{
	if (errnum == EMFILE) {
		kp_describe(err, errnum, "cannot open a perf event");
		kp_hint(err, "Raise the limit with ulimit -n.");
	} else if (is_tracker(source, event)) {
		kp_describe(err, errnum, "cannot follow processes");
	} else {
		const struct kp_plan *plan = source->plan;
		kp_event_explain(&plan->sampling.events[event], &plan->attrs[event], &plan->access,
				 errnum, err);
	}
	return -1;
}

static int open_event(struct kp_event_fds *source, uint32_t event, uint32_t cpu,
		      const struct kp_ring *ring, bool start, struct kp_error *err)
{
	struct perf_event_attr attr = source->plan->attrs[event];
	bool is_probe = !is_tracker(source, event) &&
			kp_event_is_probe(&source->plan->sampling.events[event]);
	/* Where the other events are on tasks, a CPU's source is there for the probes alone. */
	bool only_probes = source->tid < 0 && !source->plan->access.every_task;
	if (is_tracker(source, event) && only_probes)
		attr.mmap = attr.mmap2 = attr.build_id = attr.comm = attr.task = attr.ksymbol = 0;
	if (!is_tracker(source, event) &&
	    ((is_probe ? source->tid >= 0 : only_probes) ||
	     !kp_event_adapt(&source->plan->sampling.events[event], cpu, &attr)))
		return 0;
	KP_AUTO_CLOSE int fd =
		keep_if_affordable(source, kp_perf_open(&attr, source->tid, (int)cpu));
	struct kp_event_fd descriptor = { .fd = fd, .event = event, .until = UINT64_MAX };
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &descriptor.id) ||
	    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
		return explain(source, event, errno, err);
	if (is_probe && kp_uprobes_connect(source->plan->uprobes, event, cpu, fd, err))
		return -1;

	if (!kp_decoder_add(source->decoder, descriptor.id, &attr, event, source->number) ||
	    !kp_vec_push(&source->descriptors, descriptor))
		return kp_no_memory(err);
	kp_take_fd(&fd);
	if (start)
		ioctl(descriptor.fd, PERF_EVENT_IOC_ENABLE, 0);
	return 0;
}

int kp_event_fds_open(struct kp_event_fds *source, uint32_t cpu, const struct kp_ring *ring,
		      bool start, struct kp_error *err)
{
	/* Every CPU gets a tracker: what is mapped on one may be run on another. */
	uint32_t tracker = (uint32_t)source->plan->sampling.event_count;
	for (uint32_t event = 0; event < tracker && kp_plan_samples_cpu(source->plan, cpu);
	     event++) {
		if (open_event(source, event, cpu, ring, start, err))
			return -1;
	}
	return open_event(source, tracker, cpu, ring, true, err);
}

void kp_event_fds_deinit(struct kp_event_fds *source)
{
	KP_EACH(descriptor, &source->descriptors) {
		kp_decoder_remove(source->decoder, descriptor->id);
		close(descriptor->fd);
	}
	kp_vec_deinit(&source->descriptors);
}

static struct kp_event_count read_descriptor(int fd)
{
	/* Its fields are in the kernel's order, and an older kernel leaves the last at zero. */
	struct kp_event_count reading = { 0 };
	return read(fd, &reading, sizeof reading) > 0 ? reading : (struct kp_event_count){ 0 };
}

static void mark_trackers(struct kp_event_fds *source, bool start)
{
	KP_EACH(descriptor, &source->descriptors) {
		if (source->tid >= 0 && is_tracker(source, descriptor->event))
			*(start ? &descriptor->since : &descriptor->until) =
				read_descriptor(descriptor->fd).running;
	}
}

void kp_event_fds_set_sampling(struct kp_event_fds *source, bool on)
{
	/* The marks lie within the time that the events are on, or these would seem to have been
	 * waiting for a counter. */
	if (!on)
		mark_trackers(source, false);
	KP_EACH(descriptor, &source->descriptors) {
		if (!is_tracker(source, descriptor->event))
			ioctl(descriptor->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
			      0);
	}
	if (on)
		mark_trackers(source, true);
}

/* The kernel counts a thread's event as enabled wherever the thread runs, though the event is for
 * one CPU. That CPU's tracker, which needs no counter, tells how long the thread was there. */
static uint64_t time_on_its_cpu(const struct kp_event_fds *source, const struct kp_event_fd *event)
{
	const struct kp_event_fd *tracker = event;
	while (!is_tracker(source, tracker->event))
		tracker++;
	return kp_sub_sat(KP_MIN(read_descriptor(tracker->fd).running, tracker->until),
			  tracker->since);
}

void kp_event_fds_read(const struct kp_event_fds *source, struct kp_event_count *readings)
{
	KP_EACH(descriptor, &source->descriptors) {
		if (is_tracker(source, descriptor->event))
			continue;
		struct kp_event_count reading = read_descriptor(descriptor->fd);
		if (!kp_event_needs_counter(&source->plan->sampling.events[descriptor->event]))
			reading.enabled = reading.running;
		else if (source->tid >= 0)
			reading.enabled =
				KP_MIN(reading.enabled, time_on_its_cpu(source, descriptor));
		reading.enabled = KP_MAX(reading.enabled, reading.running);
		struct kp_event_count *sum = &readings[descriptor->event];
		sum->count += reading.count;
		sum->enabled += reading.enabled;
		sum->running += reading.running;
		sum->lost += reading.lost;
	}
}

bool kp_event_fds_are_dead(struct kp_event_fds *source)
{
	if (!source->descriptors.count)
		return true;
	int tracker = kp_vec_last(&source->descriptors)->fd;
	if (source->tid < 0) {
		/* Going offline ends a CPU's events for good. The one sign is a stopped clock. */
		uint64_t before = source->clock;
		source->clock = read_descriptor(tracker).enabled;
		return before && source->clock == before;
	}
	struct pollfd state = { .fd = tracker };
	return poll(&state, 1, 0) == 1 && (state.revents & POLLHUP);
}
