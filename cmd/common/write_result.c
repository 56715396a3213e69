#include "common/write_result.h"

#include "common/messages.h"
#include "profile/transform/prune.h"

static int write_to(const struct kp_options *options, kp_result_writer *write, const void *result,
		    struct kp_output *output, struct kp_error *err)
{
	struct kp_writer writer;
	return kp_output_begin(output, &writer, err) ?: write(options, result, &writer, err);
}

int kp_write_result(const struct kp_options *options, kp_result_writer *write, const void *result,
		    struct kp_output *output, struct kp_error *err)
{
	if (write_to(options, write, result, output, err) == 0 && kp_output_end(output, err) == 0)
		return 0;
	if (!output->path)
		return -1;

	/* The run cannot be repeated, so a full disk must not lose the report. */
	bool stdout_is_taken = options->save && kp_is_stdout(options->save);
	KP_AUTO(kp_output_deinit) struct kp_output fallback = { 0 };
	struct kp_error ignored;
	/* A closed pipe must not hide the failure. */
	kp_output_defer_sigpipe();
	if (kp_output_init(&fallback, stdout_is_taken ? stderr : stdout, &ignored) == 0 &&
	    write_to(options, write, result, &fallback, &ignored) == 0 &&
	    kp_output_flush(&fallback, &ignored) == 0)
		kp_hint(err, "The report went to standard %s instead.",
			stdout_is_taken ? "error" : "output");
	return -1;
}

static int write_report(const struct kp_options *options, const void *view,
			struct kp_writer *writer, struct kp_error *err)
{
	return kp_report_write(&options->report, view, writer, err);
}

static int write_report_and_notes(const struct kp_options *options, struct kp_profile *profile,
				  struct kp_output *output, struct kp_error *err)
{
	struct kp_view view;
	kp_view_init(&view, profile, &options->report.view);
	kp_view_limit_rows(&view, profile);
	if (kp_write_result(options, write_report, &view, output, err))
		return -1;
	if (options->quiet || kp_report_is_full(&options->report))
		return 0;
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_view(&view);
	return kp_print_notes(&notes, err);
}

int kp_save_and_write_report(const struct kp_options *options, struct kp_profile *profile,
			     struct kp_savefile *savefile, struct kp_output *output,
			     struct kp_error *err)
{
	/* This only saves memory, so a failure does not matter. */
	(void)kp_prune_tasks(&profile->catalog, &profile->bins);
	struct kp_error save_error;
	bool save_failed = kp_savefile_write(savefile, profile, &save_error);
	struct kp_options shown = *options;
	if (save_failed && !options->operands.count)
		shown.report.view.rerun = (struct kp_rerun){ 0 };
	bool write_failed = (save_failed || !output->unwanted) &&
			    (kp_report_prepare(&shown.report, profile, err) ||
			     write_report_and_notes(&shown, profile, output, err));
	if (save_failed && write_failed)
		kp_print_failure(&save_error);
	else if (save_failed)
		*err = save_error;
	return save_failed || write_failed ? -1 : 0;
}
