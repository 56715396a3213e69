#include "common/savefile.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/macros.h"
#include "profile/pprof/pprof.h"

static int cannot_save(const struct kp_savefile *file, int errnum, struct kp_error *err)
{
	return kp_fail(err, errnum, "cannot save the profile to %s",
		       file->stream == stdout ? "standard output" : file->name);
}

/* Creates a temporary file in the directory of the destination. */
static int create_temp(const struct kp_savefile *file, struct kp_path *temp)
{
	const char *path = file->path.text;
	int directory = (int)(kp_base_name(path) - path);
	errno = ENAMETOOLONG;
	return snprintf(temp->text, sizeof temp->text, "%.*s.kprof-XXXXXX", directory, path) <
			       (int)sizeof temp->text
		       ? mkostemp(temp->text, O_CLOEXEC)
		       : -1;
}

static int check_destination(struct kp_savefile *file, struct kp_error *err)
{
	/* The kernel follows the links, so that it can refuse a link planted by another user. */
	KP_AUTO_CLOSE int existing = open(file->name, O_PATH | O_CLOEXEC);
	struct stat status;
	if (existing < 0 ? errno != ENOENT : fstat(existing, &status) != 0)
		return cannot_save(file, errno, err);
	if (existing >= 0 && !S_ISREG(status.st_mode)) {
		KP_AUTO_CLOSE int fd = open(file->name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		file->stream = fd < 0 ? NULL : fdopen(fd, "w");
		if (!file->stream)
			return cannot_save(file, errno, err);
		kp_take_fd(&fd);
		return 0;
	}

	if (existing >= 0)
		file->path = kp_fd_path(existing);
	if (!*file->path.text)
		snprintf(file->path.text, sizeof file->path.text, "%s", file->name);
	if (existing >= 0 && faccessat(AT_FDCWD, file->path.text, W_OK, AT_EACCESS))
		return cannot_save(file, errno, err);
	struct kp_path temp;
	KP_AUTO_CLOSE int fd = create_temp(file, &temp);
	return fd < 0 || unlink(temp.text) ? cannot_save(file, errno, err) : 0;
}

int kp_savefile_init(struct kp_savefile *file, const struct kp_options *options,
		     struct kp_output *output, struct kp_error *err)
{
	*file = (struct kp_savefile){ .name = options->save };
	if (kp_output_open(output, options, err))
		return -1;
	if (!file->name)
		return 0;
	if (options->output && kp_output_is(output, file->name))
		return kp_fail(err, 0, "-o and -w cannot both write to %s", file->name);
	if (kp_is_stdout(file->name))
		file->stream = stdout;
	else if (check_destination(file, err))
		return -1;
	if (file->stream && isatty(fileno(file->stream))) {
		kp_error_set(err, 0, "a saved profile is not for a terminal");
		kp_hint(err, "Give -w a file, or redirect standard output.");
		return -1;
	}
	if (file->stream == stdout && output->stream == stdout)
		*output = (struct kp_output){ .stream = stderr, .unwanted = options->quiet };
	return 0;
}

void kp_savefile_deinit(struct kp_savefile *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
}

static int replace(const struct kp_savefile *file, struct kp_profile *profile, struct kp_error *err)
{
	struct kp_path temp;
	KP_AUTO_CLOSE int fd = create_temp(file, &temp);
	if (fd < 0)
		return kp_fail(err, errno, "it cannot be created");
	int status = kp_profile_save(profile, fd, err);
	if (!status && (fsync(fd) || rename(temp.text, file->path.text)))
		status = kp_fail(err, errno, "it cannot be written");
	if (status)
		unlink(temp.text);
	return status;
}

int kp_savefile_write(struct kp_savefile *file, struct kp_profile *profile, struct kp_error *err)
{
	if (!file->name)
		return 0;
	/* If the reader of the profile has gone, kprof must still write the report. */
	sighandler_t on_closed_pipe = signal(SIGPIPE, SIG_IGN);
	int status = file->stream ? kp_profile_save(profile, fileno(file->stream), err)
				  : replace(file, profile, err);
	signal(SIGPIPE, on_closed_pipe);
	if (!status)
		return 0;
	return err->errnum ? cannot_save(file, err->errnum, err)
			   : kp_fail_prefix(err, "cannot save the profile to %s", file->name);
}

struct kp_symbolize_extras kp_extras_of(const struct kp_options *options)
{
	struct kp_symbolize_extras extras = kp_report_extras(&options->report);
	if (!options->save)
		return extras;
	return (struct kp_symbolize_extras){
		.lines = true, .code = KP_MAX(extras.code, (size_t)KP_CODE_FOR_SAVING)
	};
}
