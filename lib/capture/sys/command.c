#include "capture/sys/command.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"

enum {
	SIGNAL_STATUS_BASE = 128,
	GRACE_MILLISECONDS = 50,
};

/* Waits for a byte on the socket, then execs the command. Sends errno back if the exec fails. */
static _Noreturn void run_child(int control_fd, char *const *argv, bool stdout_to_stderr)
{
	/* Yama allows only ancestors to trace; kprof's tracer is a sibling, and attaches here. */
	prctl(PR_SET_PTRACER, getppid());
	char go;
	if (send(control_fd, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(read(control_fd, &go, 1)) != 1)
		_exit(EXIT_FAILURE);
	prctl(PR_SET_PTRACER, 0);
	if (stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(argv[0], argv);

	int errnum = errno;
	send(control_fd, &errnum, sizeof errnum, MSG_NOSIGNAL);
	_exit(errnum == ENOENT ? KP_STATUS_NOT_FOUND : KP_STATUS_CANNOT_RUN);
}

int kp_command_init(struct kp_command *command, char *const *argv, bool stdout_to_stderr,
		    struct kp_error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return kp_fail(err, errno, "cannot start %s", argv[0]);
	KP_AUTO_CLOSE int ours = ends[0];
	KP_AUTO_CLOSE int theirs = ends[1];

	pid_t pid = fork();
	if (pid < 0)
		return kp_fail(err, errno, "cannot start %s", argv[0]);
	if (pid == 0) {
		kp_close(&ours);
		run_child(theirs, argv, stdout_to_stderr);
	}
	kp_close(&theirs);
	char ready;
	TEMP_FAILURE_RETRY(read(ours, &ready, 1));
	*command =
		(struct kp_command){ .name = argv[0], .pid = pid, .control_fd = kp_take_fd(&ours) };
	return 0;
}

static uint64_t from_timeval(struct timeval time)
{
	return (uint64_t)time.tv_sec * KP_SECOND + (uint64_t)time.tv_usec * KP_MICROSECOND;
}

static bool reap(struct kp_command *command, int options)
{
	int status;
	struct rusage usage;
	if (command->ended ||
	    TEMP_FAILURE_RETRY(wait4(command->pid, &status, options, &usage)) <= 0)
		return command->ended;
	command->status =
		WIFSIGNALED(status) ? SIGNAL_STATUS_BASE + WTERMSIG(status) : WEXITSTATUS(status);
	command->cpu_time =
		(struct kp_cpu_time){ from_timeval(usage.ru_utime), from_timeval(usage.ru_stime) };
	command->ended = true;
	return true;
}

int kp_command_release(struct kp_command *command, struct kp_error *err)
{
	int errnum = 0;
	send(command->control_fd, "", 1, MSG_NOSIGNAL);
	ssize_t got = TEMP_FAILURE_RETRY(read(command->control_fd, &errnum, sizeof errnum));
	kp_close(&command->control_fd);
	if (got != sizeof errnum)
		return 0;
	reap(command, 0);
	command->could_not_start = true;
	return kp_fail(err, errnum, "cannot run %s", command->name);
}

bool kp_command_has_ended(struct kp_command *command)
{
	return command->pid && reap(command, WNOHANG);
}

void kp_command_terminate(struct kp_command *command)
{
	if (!command->pid || command->terminated || kp_command_has_ended(command))
		return;
	command->terminated = true;
	kill(command->pid, SIGTERM);
	struct timespec pause = kp_timespec(KP_MILLISECOND);
	for (int waited = 0; waited < GRACE_MILLISECONDS && !reap(command, WNOHANG); waited++)
		nanosleep(&pause, NULL);
}

void kp_command_deinit(struct kp_command *command)
{
	if (!command->pid)
		return;
	kp_close(&command->control_fd);
	kp_command_terminate(command);
}
