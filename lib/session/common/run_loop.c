#include "session/common/run_loop.h"

#include <sys/syscall.h>

/* Entries of vigil->polled. One for each of vigil->awaited follows. */
enum {
	POLL_STOP,
	POLL_OUTPUT,
	POLL_ERRAND,
	POLL_AWAITED
};

static bool await(struct kp_stop_conditions *vigil, pid_t pid)
{
	if (!kp_vec_push(&vigil->awaited, pid) || !kp_vec_reserve(&vigil->polled, 1))
		return false;
	/* This fails before Linux 5.3, and then /proc is asked instead. */
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	return kp_vec_push(&vigil->polled, (struct pollfd){ fd, POLLIN, 0 });
}

bool kp_stop_conditions_init(struct kp_stop_conditions *vigil, const struct kp_request *request)
{
	*vigil = (struct kp_stop_conditions){ .command = request->command };
	for (int i = 0; i < POLL_AWAITED; i++) {
		if (!kp_vec_push(&vigil->polled, (struct pollfd){ .fd = -1 }))
			return false;
	}
	if (request->command)
		return await(vigil, request->command->pid);
	/* A process of the right name may start at any time. */
	bool ok = true;
	KP_EACH(pid, &request->target.pids)
		ok = ok && (request->target.names.count || await(vigil, *pid));
	return ok;
}

void kp_stop_conditions_deinit(struct kp_stop_conditions *vigil)
{
	for (size_t i = POLL_AWAITED; i < vigil->polled.count; i++)
		kp_close(&vigil->polled.items[i].fd);
	kp_vec_deinit(&vigil->polled);
	kp_vec_deinit(&vigil->awaited);
}

void kp_stop_conditions_heed(struct kp_stop_conditions *vigil, const struct kp_run_hooks *observer)
{
	vigil->polled.items[POLL_STOP] = (struct pollfd){ observer->stop_fd, POLLIN, 0 };
	vigil->polled.items[POLL_OUTPUT] = (struct pollfd){ observer->output_fd, 0, 0 };
}

void kp_stop_conditions_wake_for(struct kp_stop_conditions *vigil, int fd)
{
	vigil->polled.items[POLL_ERRAND] = (struct pollfd){ fd, POLLIN, 0 };
}

int kp_stop_conditions_release(struct kp_stop_conditions *vigil, struct kp_error *err)
{
	return vigil->command ? kp_command_release(vigil->command, err) : 0;
}

static bool target_has_ended(struct kp_stop_conditions *vigil)
{
	if (vigil->command) {
		const struct pollfd *polled = &vigil->polled.items[POLL_AWAITED];
		return (polled->fd < 0 || polled->revents) && kp_command_has_ended(vigil->command);
	}

	bool all_ended = vigil->awaited.count > 0;
	for (size_t i = 0; i < vigil->awaited.count; i++) {
		pid_t *pid = &vigil->awaited.items[i];
		struct pollfd *polled = &vigil->polled.items[POLL_AWAITED + i];
		struct kp_proc_stat stat;
		if (polled->fd >= 0 ? polled->revents != 0
				    : *pid && (!kp_proc_read_stat(*pid, &stat) || stat.ended)) {
			kp_close(&polled->fd);
			*pid = 0;
		}
		all_ended &= *pid == 0;
	}
	return all_ended;
}

/* Ctrl-C reaches the command and the reader too, so the request to stop is looked at first. */
bool kp_stop_conditions_is_over(struct kp_stop_conditions *vigil, enum kp_ending *ending)
{
	bool target_ended = target_has_ended(vigil);
	struct pollfd *polled = vigil->polled.items;
	if (target_ended || polled[POLL_OUTPUT].revents)
		poll(&polled[POLL_STOP], 1, 0);

	if (polled[POLL_STOP].revents)
		*ending = KP_ENDING_STOPPED;
	else if (polled[POLL_OUTPUT].revents)
		*ending = KP_ENDING_READER_GONE;
	else if (target_ended)
		*ending = KP_ENDING_TARGET_ENDED;
	else
		return false;
	return true;
}
