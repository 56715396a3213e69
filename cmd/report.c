/* report.c - kprof report FILE...: report on saved profiles, or on recordings by perf. */
#include "common/input_files.h"
#include "common/messages.h"
#include "common/write_result.h"

static int run(struct kp_options *options)
{
	struct kp_error err;
	if (kp_check_file_options(options, &err))
		return kp_print_misuse(&err);
	if (!options->operands.count) {
		kp_error_set(&err, 0, "kprof report needs a FILE");
		kp_hint(&err, "To make one: kprof -t 30 -w FILE");
		return kp_print_misuse(&err);
	}
	kp_suggest_command(options, NULL);
	kp_report_set_use(&options->report, options->operands.count == 1);

	KP_AUTO(kp_output_deinit) struct kp_output output = { 0 };
	KP_AUTO(kp_savefile_deinit) struct kp_savefile savefile = { 0 };
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
	if (kp_savefile_init(&savefile, options, &output, &err) ||
	    kp_read_files(options, options->operands.items, options->operands.count, &profile,
			  &err) ||
	    kp_save_and_write_report(options, &profile, &savefile, &output, &err))
		return kp_print_failure(&err);
	return KP_EXIT_OK;
}

const struct kp_subcommand kp_report_subcommand = {
	.name = "report",
	.operands = "FILE...",
	.summary =
		"Report on profiles saved with -w, or on recordings by perf. Several are merged.\n"
		"A FILE of - is standard input.",
	.examples = "  kprof report db3.kprof -z libc\n"
		    "  kprof report db3.kprof --debug-file acme.debug -n postgres -u\n"
		    "  kprof report *.kprof --by host,module\n"
		    "  kprof report perf.data\n",
	.files = SIZE_MAX,
	.groups = KP_GROUP_FILTER | KP_GROUP_BINS | KP_GROUP_REPORT | KP_GROUP_CODE |
		  KP_GROUP_SYMBOLS | KP_GROUP_SAVE | KP_GROUP_OUTPUT,
	.formats = KP_FORMAT_VIEW,
	.run = run,
};
