#include "common/write_result.h"

#include "common/messages.h"

static int write_to(const struct kp_options *options, kp_result_writer *write, const void *result,
		    struct kp_output *output, struct kp_error *err)
{
	struct kp_writer page;
	if (kp_output_begin(output, &page, err) || write(options, result, &page, err))
		return -1;
	return kp_output_end(output, err);
}

int kp_write_result(const struct kp_options *options, kp_result_writer *write, const void *result,
		    struct kp_output *output, struct kp_error *err)
{
	if (write_to(options, write, result, output, err) == 0)
		return 0;

	/* The interval cannot be had again, so a full disk must not take the report with it. */
	bool stdout_is_taken = options->save && kp_is_stdout(options->save);
	KP_AUTO(kp_output_deinit) struct kp_output fallback = { 0 };
	struct kp_error ignored;
	if (output->path &&
	    kp_output_init(&fallback, stdout_is_taken ? stderr : stdout, &ignored) == 0 &&
	    write_to(options, write, result, &fallback, &ignored) == 0)
		kp_hint(err, "The report went to standard %s instead.",
			stdout_is_taken ? "error" : "output");
	return -1;
}

static int write_report(const struct kp_options *options, const void *view, struct kp_writer *page,
			struct kp_error *err)
{
	return kp_report_write(&options->report, view, page, err);
}

static int write_report_and_notes(const struct kp_options *options,
				  const struct kp_profile *profile, struct kp_output *output,
				  struct kp_error *err)
{
	struct kp_view view;
	kp_view_init(&view, profile, &options->report.view);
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
	struct kp_error trouble;
	bool unsaved = kp_savefile_write(savefile, profile, &trouble);
	struct kp_options shown = *options;
	if (unsaved && !options->operands.count)
		shown.report.view.rerun = (struct kp_rerun){ 0 };
	bool unshown = (unsaved || !output->unwanted) &&
		       (kp_report_prepare(&shown.report, profile, err) ||
			write_report_and_notes(&shown, profile, output, err));
	if (unsaved && unshown)
		kp_print_failure(&trouble);
	else if (unsaved)
		*err = trouble;
	return unsaved || unshown ? -1 : 0;
}
