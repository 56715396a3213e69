#include "common/input_files.h"

#include "common/savefile.h"
#include "profile/transform/filter.h"
#include "session/import/read_input.h"
#include "symbolize/resymbolize.h"
#include "terminal/progress.h"

static bool is_stdin(const char *path)
{
	return strcmp(path, "-") == 0;
}

int kp_check_file_options(struct kp_options *options, struct kp_error *err)
{
	size_t from_stdin = 0;
	KP_EACH(path, &options->operands)
		from_stdin += is_stdin(*path);
	if (from_stdin > 1)
		return kp_fail(err, 0, "standard input can be read only once");
	if (from_stdin && isatty(STDIN_FILENO))
		return kp_fail(err, 0, "standard input is a terminal, and not a profile");
	options->request.debug_paths.perf_cache = true;
	return kp_check_modes(options, err);
}

static int read_one(const char *path, const struct kp_symbolize_options *settings,
		    size_t bin_memory, struct kp_merger *merger, bool *any_saved,
		    struct kp_error *err)
{
	KP_AUTO_FCLOSE FILE *file = is_stdin(path) ? NULL : fopen(path, "re");
	if (!is_stdin(path) && !file)
		return kp_fail(err, errno, "cannot read %s", path);
	struct kp_input input = { .stream = file ?: stdin, .name = file ? path : "standard input" };
	return kp_read_input(input, settings, bin_memory, merger, any_saved, err);
}

int kp_read_files(const struct kp_options *options, const char *const *paths, size_t count,
		  struct kp_profile *profile, struct kp_error *err)
{
	const struct kp_request *request = &options->request;
	KP_AUTO(kp_debug_search_deinit) struct kp_debug_search search = { 0 };
	if (kp_debug_search_init(&search, &request->debug_paths, err))
		return -1;
	KP_AUTO(kp_merger_destroy_p)
	struct kp_merger *merger = kp_merger_create(request->bin_memory);
	if (!merger)
		return kp_no_memory(err);

	KP_AUTO(kp_progress_line_erase)
	struct kp_progress_line line = kp_progress_line_make(!options->quiet);
	struct kp_symbolize_options settings = { .search = &search,
						 .progress = { kp_show_lookup, &line },
						 .extras = kp_extras_of(options) };
	/* With merging or filters, a function's share of a file is not its share of the report. */
	if (count > 1 || !kp_target_is_whole_system(&request->target) ||
	    kp_cpuset_count(&request->sampling.cpus) || options->kernel_only ||
	    options->user_only) {
		settings.extras.percent_for_clues = 0;
		settings.extras.top_functions = 0;
	}
	bool any_saved = false;
	for (size_t i = 0; i < count; i++) {
		if (kp_merger_expect_more(merger, err) ||
		    read_one(paths[i], &settings, request->bin_memory, merger, &any_saved, err))
			return -1;
	}
	struct kp_filter filter = { &request->target, &request->sampling.cpus, options->kernel_only,
				    options->user_only, &options->events };
	if (kp_merger_finish(merger, profile, err) || kp_filter_apply(&filter, profile, err) ||
	    (any_saved && kp_resymbolize(profile, &settings, err)))
		return -1;
	bool only_probes = kp_profile_probe_count(profile) == profile->event_count;
	if (!kp_report_needs_stacks(&options->report, only_probes) || profile->has_stacks ||
	    kp_profile_warn(profile, "The profile has no stacks; they are taken with -g"))
		return 0;
	return kp_no_memory(err);
}
