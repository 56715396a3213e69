#include "session/sample/samplers.h"

#include "capture/sys/ptrace_access.h"

enum {
	/* A stop costs the target far more than a timer's interrupt does. */
	USUAL_FREQUENCY = 199,
	HIGHEST_FREQUENCY = 5000,
};

int kp_choice_check_ptrace(const struct kp_sampling *sampling, bool has_target,
			   struct kp_error *err)
{
	const struct kp_event *event = &sampling->events[0];
	if (!has_target)
		return kp_fail(err, 0,
			       "the ptrace sampler needs a command, -p, -n or --cgroup: it cannot "
			       "sample the whole system");
	if (sampling->event_count > 1 || !kp_event_is_clock(event))
		return kp_fail(err, 0, "the ptrace sampler has one event, " KP_DEFAULT_EVENT);
	if (!sampling->user_mode || event->attr.exclude_user)
		return kp_fail(err, 0, "the ptrace sampler cannot see into kernel mode");
	if (kp_event_period(event, sampling->rate) < KP_SECOND / HIGHEST_FREQUENCY)
		return kp_fail(err, 0, "the ptrace sampler cannot sample faster than %d Hz",
			       HIGHEST_FREQUENCY);
	return 0;
}

/* Nothing traces a whole cgroup unasked, since that may be most of a machine. */
static bool can_fall_back(const struct kp_request *request)
{
	struct kp_error ignored;
	return request->sampling.sampler == KP_SAMPLER_BEST &&
	       kp_choice_check_ptrace(&request->sampling, kp_target_is_selective(&request->target),
				      &ignored) == 0;
}

static int choose_perf(struct kp_sampling *sampling, struct kp_error *err)
{
	sampling->sampler = KP_SAMPLER_PERF;
	for (size_t i = 0; i < sampling->event_count; i++) {
		if (kp_event_fit_rate(&sampling->events[i], sampling->rate, err))
			return -1;
	}
	return 0;
}

int kp_choose_sampler(struct kp_request *request, struct kp_error *err)
{
	struct kp_sampling *sampling = &request->sampling;
	struct kp_access access;
	struct kp_error untraceable;
	if (sampling->sampler == KP_SAMPLER_PTRACE) {
		if (kp_ptrace_check(err))
			return -1;
	} else if (kp_access_detect(&access, err) == 0) {
		return choose_perf(sampling, err);
	} else if (!can_fall_back(request)) {
		if (!kp_target_is_selective(&request->target))
			kp_ptrace_suggest(err);
		return -1;
	} else if (kp_ptrace_check(&untraceable)) {
		const struct kp_error refusal = *err;
		kp_describe(err, 0, "%s; and %s", refusal.text, untraceable.text);
		kp_hint(err, "%s\nkprof doctor has the remedy for tracing.", refusal.hint);
		return -1;
	} else {
		request->perf_denied = true;
	}
	sampling->sampler = KP_SAMPLER_PTRACE;
	if (!sampling->rate.frequency && !sampling->rate.period)
		sampling->rate.frequency = USUAL_FREQUENCY;
	return 0;
}

int kp_choice_access(const struct kp_sampling *sampling, struct kp_access *access,
		     struct kp_error *err)
{
	if (sampling->sampler != KP_SAMPLER_PTRACE)
		return kp_access_detect(access, err);
	/* Time in the kernel is sampled, though it cannot be placed there. */
	*access = (struct kp_access){ .kernel_mode = true };
	return 0;
}
