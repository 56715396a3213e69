#include "common/output.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "common/options.h"
#include "terminal/terminal.h"

static int cannot_write(const struct kp_output *output, int errnum, struct kp_error *err)
{
	return kp_fail(err, errnum, "cannot write %s", output->path ?: "to standard output");
}

static bool is_file_of(const char *path, int fd)
{
	struct stat named;
	struct stat opened;
	return stat(path, &named) == 0 && fstat(fd, &opened) == 0 &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

/* /dev/stdout must not be reopened, because that would lose O_APPEND. */
bool kp_is_stdout(const char *path)
{
	return strcmp(path, "-") == 0 || is_file_of(path, STDOUT_FILENO);
}

bool kp_output_is(const struct kp_output *output, const char *path)
{
	return output->path ? is_file_of(path, fileno(output->stream)) : kp_is_stdout(path);
}

static bool has_type(FILE *stream, mode_t type)
{
	struct stat status;
	return fstat(fileno(stream), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static bool is_writable(int fd)
{
	return (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

int kp_output_init(struct kp_output *output, FILE *standard, struct kp_error *err)
{
	*output = (struct kp_output){ .stream = standard };
	return is_writable(fileno(standard)) ? 0 : cannot_write(output, EBADF, err);
}

/* Returns a descriptor, or -1. */
static int open_path(struct kp_output *output)
{
	/* If reopened, the file would be written from its start, over the output of stderr. */
	output->shared = is_file_of(output->path, STDERR_FILENO) && is_writable(STDERR_FILENO);
	if (output->shared)
		return fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);

	const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
	int fd = open(output->path, flags | O_EXCL, DEFFILEMODE);
	output->remove = fd >= 0;
	return fd < 0 && errno == EEXIST ? open(output->path, flags, DEFFILEMODE) : fd;
}

static int open_file(struct kp_output *output, const char *path, struct kp_error *err)
{
	*output = (struct kp_output){ .path = path };
	KP_AUTO_CLOSE int fd = open_path(output);
	output->stream = fd < 0 ? NULL : fdopen(fd, "w");
	if (!output->stream)
		return cannot_write(output, errno, err);
	kp_take_fd(&fd);
	return 0;
}

static int check_not_input(const struct kp_output *output, const char *const *paths, size_t count,
			   struct kp_error *err)
{
	for (size_t i = 0; i < count && has_type(output->stream, S_IFREG); i++) {
		bool is_stdin = strcmp(paths[i], "-") == 0;
		if (is_stdin ? is_file_of(output->path, STDIN_FILENO)
			     : kp_output_is(output, paths[i]))
			return kp_fail(err, 0, "the report would be written over %s",
				       is_stdin ? output->path : paths[i]);
	}
	return 0;
}

int kp_output_open(struct kp_output *output, const struct kp_options *options, struct kp_error *err)
{
	if (!options->output || kp_is_stdout(options->output))
		return kp_output_init(output, stdout, err);
	const struct kp_debug_paths *debug = &options->request.debug_paths;
	size_t files = KP_MIN(options->operands.count, options->subcommand->files);
	if (open_file(output, options->output, err) ||
	    check_not_input(output, options->operands.items, files, err))
		return -1;
	return check_not_input(output, debug->files.items, debug->files.count, err);
}

void kp_output_deinit(struct kp_output *output)
{
	if (output->path && output->stream)
		fclose(KP_TAKE(output->stream));
	if (output->remove && output->path)
		unlink(output->path);
}

int kp_output_pipe_fd(const struct kp_output *output)
{
	return has_type(output->stream, S_IFIFO) ? fileno(output->stream) : -1;
}

/* Recreates a file that was deleted after it was opened, as by "make clean". */
static int truncate_file(struct kp_output *output, struct kp_error *err)
{
	struct stat status;
	if (fstat(fileno(output->stream), &status) == 0 && !status.st_nlink &&
	    !kp_output_is(output, output->path)) {
		fclose(output->stream);
		if (open_file(output, output->path, err))
			return -1;
	}
	bool has_contents = !output->shared && has_type(output->stream, S_IFREG);
	return has_contents && ftruncate(fileno(output->stream), 0)
		       ? cannot_write(output, errno, err)
		       : 0;
}

int kp_output_begin(struct kp_output *output, struct kp_writer *writer, struct kp_error *err)
{
	if (output->path && truncate_file(output, err))
		return -1;
	*writer = kp_writer_for(output->stream);
	errno = 0;
	return 0;
}

static void mask_sigpipe(int how)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigprocmask(how, &signals, NULL);
}

void kp_output_defer_sigpipe(void)
{
	mask_sigpipe(SIG_BLOCK);
}

int kp_output_flush(struct kp_output *output, struct kp_error *err)
{
	if (fflush(output->stream) || ferror(output->stream))
		return cannot_write(output, errno ?: EIO, err);
	output->remove = false;
	return 0;
}

int kp_output_end(struct kp_output *output, struct kp_error *err)
{
	bool failed = fflush(output->stream) || ferror(output->stream);
	int errnum = errno;
	if (output->path && fclose(KP_TAKE(output->stream)) && !failed) {
		failed = true;
		errnum = errno;
	}
	if (failed && errnum == EPIPE)
		kp_exit_unread();
	output->remove &= failed;
	return failed ? cannot_write(output, errnum ?: EIO, err) : 0;
}

void kp_exit_unread(void)
{
	mask_sigpipe(SIG_UNBLOCK);
	raise(SIGPIPE);
	_exit(EXIT_SUCCESS); /* if SIGPIPE was ignored, a closed pipe is not a failure */
}
