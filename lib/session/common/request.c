#include "session/common/request.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"

int kp_request_check(const struct kp_request *request, struct kp_error *err)
{
	struct kp_cpuset online;
	if (kp_proc_check(err) || kp_target_check(&request->target, err) ||
	    kp_cpuset_online(&online, err))
		return -1;
	KP_EACH_CPU(cpu, &request->sampling.cpus) {
		if (!kp_cpuset_has(&online, cpu))
			return kp_fail(err, 0, "CPU %u does not exist or is offline; %u are online",
				       cpu, kp_cpuset_count(&online));
	}
	return 0;
}

void kp_put_comm(pid_t pid, FILE *out)
{
	char comm[KP_NAME_SIZE] = KP_UNKNOWN;
	kp_proc_read_comm(pid, pid, comm);
	fprintf(out, " (%s)", comm);
}

static char *describe_target(const struct kp_request *request)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	if (request->target.command)
		fprintf(out, "command %s", kp_base_name(request->command->name));
	if (kp_target_is_whole_system(&request->target))
		fputs("whole system", out);
	kp_put_target(&request->target, "", kp_put_comm, out);
	const struct kp_sampling *sampling = &request->sampling;
	kp_put_scope(&sampling->cpus, sampling->user_mode, sampling->kernel_mode, out);
	return kp_close_memstream(out, &text);
}

int kp_request_describe(const struct kp_request *request, struct kp_profile *profile,
			struct kp_error *err)
{
	struct kp_strings *strings = profile->catalog.strings;
	struct kp_run *run = &profile->run;
	struct kp_cpuset online;
	struct utsname system;
	if (kp_cpuset_online(&online, err))
		return -1;
	uname(&system);

	KP_AUTO_FREE char *target = describe_target(request);
	*run = (struct kp_run){ .host = kp_intern(strings, system.nodename),
				.kernel = kp_intern(strings, system.release),
				.machine = kp_intern(strings, system.machine),
				.cpu_count = kp_cpuset_count(&online),
				.command_line = kp_intern(strings, request->command_line),
				.target = target ? kp_intern(strings, target) : NULL,
				.target_type = kp_target_type(&request->target) };
	bool ok = run->host && run->kernel && run->machine && run->command_line && run->target;

	profile->has_stacks = request->sampling.stacks;
	profile->event_count = request->sampling.event_count;
	for (size_t i = 0; i < profile->event_count; i++) {
		const struct kp_event *event = &request->sampling.events[i];
		struct kp_rate rate = kp_event_rate(event, request->sampling.rate);
		profile->events[i] =
			(struct kp_profile_event){ .name = kp_intern(strings, event->name),
						   .rate = rate,
						   .scope = kp_event_scope(event),
						   .kind = event->kind };
		ok = ok && profile->events[i].name;
	}
	return ok ? 0 : kp_no_memory(err);
}
