/* Imports a perf.data file and reports on it. */
#include "fuzz.h"
#include "session/import/perf_data.h"

FUZZ(in)
{
	KP_AUTO_FCLOSE FILE *stream = in.left ? fmemopen((void *)in.at, in.left, "r") : NULL;
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
	KP_AUTO(kp_debug_search_deinit) struct kp_debug_search search = { 0 };
	const struct kp_debug_paths paths = { 0 };
	struct kp_error err;
	insist(kp_profile_init(&profile, &err) == 0);
	insist(kp_debug_search_init(&search, &paths, &err) == 0);
	/* A memory limit of 0 forces the bins to be coarsened. */
	if (stream && kp_import_perfdata((struct kp_input){ .stream = stream, .name = "input" },
					 &(struct kp_symbolize_options){ .search = &search }, 0,
					 &profile, &err) == 0)
		check_some_report(&profile, digest(in.at, in.left));
}
