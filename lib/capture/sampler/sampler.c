#include "capture/sampler/sampler.h"

#include "base/clock.h"
#include "base/macros.h"

struct kp_sampler *kp_sampler_create(const struct kp_plan *plan, struct kp_record_sink sink,
				     struct kp_error *err)
{
	return plan->sampling.sampler == KP_SAMPLER_PTRACE
		       ? kp_ptrace_sampler_create(plan, sink, err)
		       : kp_perf_sampler_create(plan, sink, err);
}

int kp_sampler_wait(struct kp_sampler *sampler, uint64_t deadline, struct pollfd *others,
		    size_t other_count, struct kp_error *err)
{
	KP_AUTO_VEC kp_pollfds polled = { 0 };
	for (size_t i = 0; i < other_count; i++) {
		if (!kp_vec_push(&polled, (struct pollfd){ others[i].fd, others[i].events, 0 }))
			return kp_no_memory(err);
	}
	if (!sampler->methods->add_descriptors(sampler, &polled))
		return kp_no_memory(err);

	struct timespec timeout = kp_timespec(kp_sub_sat(deadline, kp_now()));
	if (ppoll(polled.items, polled.count, &timeout, NULL) < 0 && errno != EINTR)
		return kp_fail(err, errno, "cannot wait for samples");
	for (size_t i = 0; i < other_count; i++)
		others[i].revents = polled.items[i].revents;
	return 0;
}
