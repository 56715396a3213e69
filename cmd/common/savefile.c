#include "common/savefile.h"

#include <signal.h>

#include "base/macros.h"
#include "profile/pprof/pprof.h"

static int cannot_save(const struct kp_savefile *file, int errnum, struct kp_error *err)
{
	return kp_fail(err, errnum, "cannot save the profile to %s",
		       file->stream == stdout ? "standard output" : file->name);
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
	else if (kp_destination_open(&file->destination, file->name, KP_DESTINATION_PRIVATE))
		return cannot_save(file, errno, err);
	else if (file->destination.direct)
		file->stream = file->destination.file;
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
	kp_destination_close(&file->destination);
}

static int save_to(struct kp_destination *destination, struct kp_profile *profile,
		   struct kp_error *err)
{
	FILE *out = kp_destination_begin(destination);
	if (!out)
		return kp_fail(err, errno, "it cannot be created");
	if (kp_profile_save(profile, fileno(out), err))
		return -1;
	return kp_destination_commit(destination) ? kp_fail(err, errno, "it cannot be written") : 0;
}

int kp_savefile_write(struct kp_savefile *file, struct kp_profile *profile, struct kp_error *err)
{
	if (!file->name)
		return 0;
	/* If the reader of the profile has gone, kprof must still write the report. */
	sighandler_t on_closed_pipe = signal(SIGPIPE, SIG_IGN);
	int status = file->stream ? kp_profile_save(profile, fileno(file->stream), err)
				  : save_to(&file->destination, profile, err);
	signal(SIGPIPE, on_closed_pipe);
	if (!status)
		return 0;
	/* The report may need the space that a partial profile takes. */
	if (!file->stream)
		kp_destination_close(&file->destination);
	return err->errnum ? cannot_save(file, err->errnum, err)
			   : kp_fail_prefix(err, "cannot save the profile to %s", file->name);
}

struct kp_symbolize_extras kp_extras_of(const struct kp_options *options)
{
	struct kp_symbolize_extras extras = kp_report_extras(&options->report);
	if (!options->save)
		return extras;
	return (struct kp_symbolize_extras){ .lines = true,
					     .code = KP_MAX(extras.code,
							    (size_t)KP_CODE_FOR_SAVING),
					     .all_clues = extras.all_clues,
					     .aliases = true };
}
