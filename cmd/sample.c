/* sample.c - kprof [-- COMMAND...]: sample, and then report. */
#include "common/live_run.h"
#include "common/messages.h"
#include "common/write_result.h"
#include "sample_interval.h"
#include "session/sample/samplers.h"
#include "terminal/progress.h"

static int complete_request(struct kp_options *options, struct kp_error *err)
{
	struct kp_sampling *sampling = &options->request.sampling;
	if (kp_check_target_options(options, err))
		return -1;
	size_t probes = kp_sampling_probe_count(sampling);
	sampling->stacks |=
		kp_report_needs_stacks(&options->report, probes == sampling->event_count);
	kp_report_set_use(&options->report, true);
	options->request.wants_aliases = kp_extras_of(options).aliases;
	bool whole_system = kp_target_is_whole_system(&options->request.target) &&
			    (options->whole_system || !options->command);
	if (probes && whole_system) {
		kp_error_set(err, 0,
			     "a probe slows every call that it counts, so it needs a target");
		kp_hint(err, "Give a command, -p, -n, --cgroup or --container.");
		return -1;
	}
	if (sampling->rate.frequency && sampling->rate.period)
		return kp_fail(err, 0, "-F cannot go with -c");
	for (size_t i = 0; i < sampling->event_count; i++) {
		if (kp_event_check_rate(&sampling->events[i], sampling->rate, err))
			return -1;
	}
	const struct kp_sampler_type *sampler = options->request.sampler;
	return sampler ? kp_sampler_check(sampler, sampling, whole_system, err) : 0;
}

static int collect(const struct kp_options *options, const struct kp_output *output,
		   struct kp_profile *profile, enum kp_ending *ending, struct kp_error *err)
{
	const struct kp_request *request = &options->request;
	KP_AUTO(kp_progress_line_erase)
	struct kp_progress_line line = kp_progress_line_for(options);
	struct kp_run_hooks hooks = kp_run_hooks_make(output, &line, err);
	KP_AUTO(kp_debug_search_deinit) struct kp_debug_search search = { 0 };
	if (hooks.stop_fd < 0 || kp_debug_search_init(&search, &options->request.debug_paths, err))
		return -1;

	KP_AUTO(kp_session_close_p)
	struct kp_session *session = kp_session_open(request, profile, err);
	if (!session || kp_session_run(session, &hooks, ending, err))
		return -1;
	kp_progress_line_erase(&line);
	kp_end_run(request, *ending);
	line = kp_progress_line_make(!options->quiet);
	return kp_session_symbolize(
		session,
		&(struct kp_symbolize_options){ .search = &search,
						.progress = { kp_show_lookup, &line },
						.extras = kp_extras_of(options) },
		err);
}

static int run(struct kp_options *options)
{
	struct kp_error err;
	if (complete_request(options, &err) || kp_check_interval_options(options, &err))
		return kp_print_misuse(&err);
	if (options->interval)
		return kp_run_intervals(options);

	KP_AUTO(kp_output_deinit) struct kp_output output = { 0 };
	KP_AUTO(kp_savefile_deinit) struct kp_savefile savefile = { 0 };
	KP_AUTO(kp_command_deinit) struct kp_command command = { 0 };
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
	enum kp_ending ending = KP_ENDING_TIME_UP;
	bool failed = kp_savefile_init(&savefile, options, &output, &err) ||
		      kp_profile_init(&profile, &err) ||
		      kp_prepare_sampling(options, &output, &command, &err) ||
		      collect(options, &output, &profile, &ending, &err);
	kp_redirect_unread_result(&output, ending);
	kp_suggest_command(options, savefile.stream ? NULL : savefile.name);
	failed = failed || kp_save_and_write_report(options, &profile, &savefile, &output, &err);
	return kp_run_status(&command, ending, failed ? &err : NULL);
}

const struct kp_subcommand kp_sample_subcommand = {
	.name = "",
	.operands = "[-- COMMAND...]",
	.summary =
		"Sample the machine, some processes or a command, and report where the time went.\n"
		"Without -t, sampling ends at Ctrl-C or when the target does.",
	.examples = "  kprof -t 30\n"
		    "  kprof -t 10 -n postgres -z libc\n"
		    "  kprof -I 2\n"
		    "  kprof -- make -j8\n"
		    "  kprof -t 5 --by module --format tsv | sort -rn | head\n",
	.groups = KP_GROUP_TARGET | KP_GROUP_SCOPE | KP_GROUP_TIME | KP_GROUP_MEASURE |
		  KP_GROUP_SAMPLING | KP_GROUP_BINS | KP_GROUP_REPORT | KP_GROUP_CODE |
		  KP_GROUP_SYMBOLS | KP_GROUP_INTERVAL | KP_GROUP_SAVE | KP_GROUP_OUTPUT,
	.formats = KP_FORMAT_VIEW,
	.run = run,
};
