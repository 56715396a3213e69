#include "common/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/macros.h"

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };
static const uint64_t grace = KP_SECOND;

/* These are global because the signal handler needs them. */
static int stop_fd = -1;
static _Atomic uint64_t ended_at;

void kp_signals_run_ended(void)
{
	uint64_t never = 0;
	atomic_compare_exchange_strong(&ended_at, &never, kp_now());
}

static void handle(int number)
{
	int saved = errno;
	kp_signals_run_ended();
	eventfd_write(stop_fd, 1);
	if (kp_now() > ended_at + grace) {
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved;
}

int kp_catch_signals(struct kp_error *err)
{
	stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (stop_fd < 0)
		return kp_fail(err, errno, "cannot watch for signals");

	for (size_t i = 0; i < KP_COUNT(stop_signals); i++) {
		struct sigaction action;
		if (sigaction(stop_signals[i], NULL, &action) || action.sa_handler == SIG_IGN)
			continue;
		action = (struct sigaction){ .sa_handler = handle, .sa_flags = SA_RESTART };
		sigaction(stop_signals[i], &action, NULL);
	}
	/* If this were ignored, children would vanish without a status. */
	signal(SIGCHLD, SIG_DFL);
	return stop_fd;
}

void kp_ignore_sigxfsz(void)
{
	signal(SIGXFSZ, SIG_IGN);
}
