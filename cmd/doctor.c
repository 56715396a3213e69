/* doctor.c - kprof doctor: what works here, what does not, and the remedy. */
#include "report/commands/doctor.h"
#include "capture/sys/procfs.h"
#include "common/messages.h"
#include "common/options.h"
#include "common/output.h"

static int run(struct kp_options *options)
{
	struct kp_error err;
	if (options->operands.count || options->command) {
		kp_error_set(&err, 0, "kprof doctor takes no operand, and no command");
		return kp_print_misuse(&err);
	}

	KP_AUTO(kp_output_deinit) struct kp_output output = { 0 };
	if (kp_output_open(&output, options, &err) || kp_proc_check(&err))
		return kp_print_failure(&err);
	struct kp_checks checks;
	kp_checks_run(&checks);
	struct kp_writer writer;
	if (kp_output_begin(&output, &writer, &err) ||
	    kp_write_doctor(&checks, options->report.format, &writer, &err) ||
	    kp_output_end(&output, &err))
		return kp_print_failure(&err);
	return KP_EXIT_OK;
}

const struct kp_subcommand kp_doctor_subcommand = {
	.name = "doctor",
	.operands = "",
	.summary =
		"Try each thing that kprof can ask of this kernel. For each that fails, give the\n"
		"cause and the remedies, the least privileged first. Nothing is changed.",
	.examples = "  kprof doctor\n"
		    "  kprof doctor --format tsv | cut -f 1,2\n",
	.groups = KP_GROUP_OUTPUT,
	.run = run,
};
