#include "common/interval_workers.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"

struct posting {
	struct kp_interval_job duty;
	const struct kp_interval_workers *earlier;
};

/* Asking for no event leaves a message in the channel, and waits for its end alone. */
static bool has_ended(const struct kp_child *deputy, bool wait)
{
	struct pollfd channel = { .fd = deputy->channel };
	return TEMP_FAILURE_RETRY(poll(&channel, 1, wait ? -1 : 0)) != 0;
}

static void serve(int channel, void *context)
{
	const struct posting *posting = context;
	struct kp_interval_job duty = posting->duty;
	struct kp_error err;
	int status = duty.prepare(duty.context, &err);
	for (size_t i = 0; i < posting->earlier->count; i++)
		has_ended(&posting->earlier->list[i], true);
	if (status || duty.write(duty.context, &err))
		kp_write_all(channel, &err, sizeof err);
}

int kp_interval_workers_start(struct kp_interval_workers *deputies, struct kp_interval_job duty,
			      struct kp_error *err)
{
	if (kp_child_start(&deputies->list[deputies->count], "write the report", serve,
			   &(struct posting){ duty, deputies }, err))
		return -1;
	deputies->count++;
	return 0;
}

static int dismiss_oldest(struct kp_interval_workers *deputies, struct kp_error *err)
{
	struct kp_child oldest = deputies->list[0];
	memmove(deputies->list, deputies->list + 1, --deputies->count * sizeof oldest);
	KP_AUTO_CLOSE int channel = oldest.channel;
	int status = 0;
	TEMP_FAILURE_RETRY(waitpid(oldest.pid, &status, 0));
	if (WIFSIGNALED(status))
		return kp_fail(err, 0, "the process that wrote the report died (%s)",
			       strsignal(WTERMSIG(status)));
	return read(channel, err, sizeof *err) == sizeof *err ? -1 : 0;
}

int kp_interval_workers_collect(struct kp_interval_workers *deputies, bool wait,
				struct kp_error *err)
{
	while (deputies->count && has_ended(deputies->list, wait)) {
		if (dismiss_oldest(deputies, err))
			return -1;
	}
	return 0;
}

void kp_interval_workers_deinit(struct kp_interval_workers *deputies)
{
	struct kp_error ignored;
	for (size_t i = 0; i < deputies->count; i++)
		kill(deputies->list[i].pid, SIGKILL);
	while (deputies->count)
		dismiss_oldest(deputies, &ignored);
}
