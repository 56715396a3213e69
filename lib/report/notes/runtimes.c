#include "report/notes/runtimes.h"

#include <inttypes.h>

#include "base/macros.h"
#include "code/symbols/name_match.h"

static const struct kp_runtime runtimes[] = {
	{ "Python",
	  { "python[23]*", "libpython[23]*", "python" },
	  true,
	  .for_names = "py-spy shows Python functions.",
	  .attach = { "py-spy top --pid ", "" },
	  .for_jitdump = "python -X perf_jit" },
	{ "Ruby",
	  { "ruby[0-9]*", "libruby", "ruby" },
	  true,
	  .for_names = "rbspy shows Ruby methods.",
	  .attach = { "rbspy record --pid ", "" } },
	{ "PHP",
	  { "php[0-9-]*", "libphp*", "php" },
	  true,
	  .for_names = "phpspy shows PHP functions.",
	  .attach = { "phpspy -p ", "" } },
	{ "Perl",
	  { "perl5*", "libperl", "perl" },
	  true,
	  .for_names = "Devel::NYTProf shows Perl subroutines." },
	{ "Lua", { "lua5*", "liblua5*", "lua" }, true, .for_names = NULL },
	{ "Java",
	  { "libjvm", "java" },
	  false,
	  .for_names = "For names, start Java with:\n"
		       "  -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	  .attach = { "jcmd ", " Compiler.perfmap" },
	  .for_jitdump = "java -agentpath:/path/to/libperf-jvmti.so",
	  .for_stacks = "Start Java with -XX:+PreserveFramePointer." },
	{ "JavaScript",
	  { "libnode", "node", "nodejs" },
	  false,
	  .for_names = "For names, start the program with:\n  node --perf-basic-prof",
	  .for_jitdump = "node --perf-prof" },
	{ ".NET",
	  { "libcoreclr", "dotnet" },
	  false,
	  .for_names = "For names, start the program with:\n  DOTNET_PerfMapEnabled=1" },
};

static const struct kp_runtime *runtime_named(const char *name)
{
	for (size_t i = 0; i < KP_COUNT(runtimes); i++) {
		for (size_t j = 0; j < KP_COUNT(runtimes[i].modules) && runtimes[i].modules[j];
		     j++) {
			if (kp_module_matches(runtimes[i].modules[j], name, ""))
				return &runtimes[i];
		}
	}
	return NULL;
}

const struct kp_runtime *kp_runtime_of_module(const struct kp_module *module)
{
	return module && module->kind == KP_MODULE_FILE ? runtime_named(module->name) : NULL;
}

/* A process may have any name, so the modules in which it had hits are tried too. */
const struct kp_runtime *kp_runtime_of_process(const struct kp_view *view, uint32_t process)
{
	const struct kp_profile *profile = view->profile;
	const struct kp_runtime *runtime =
		runtime_named(kp_view_task_name(&profile->catalog.processes, process));
	const struct kp_module *tried = NULL;
	KP_EACH(bin, &profile->bins) {
		if (!runtime && bin->key.process == process && kp_bin_module(profile, bin) != tried)
			runtime = kp_runtime_of_module(tried = kp_bin_module(profile, bin));
	}
	return runtime;
}

/* A command has ended by now, and so may the processes of a recording. */
static bool can_attach(const struct kp_runtime *runtime, const struct kp_run *run, uint32_t process)
{
	return runtime->attach.before_pid && process != KP_NONE &&
	       run->target_type != KP_TARGET_COMMAND && run->target_type != KP_TARGET_UNKNOWN;
}

const char *kp_runtime_advice(const struct kp_runtime *runtime, const struct kp_view *view,
			      uint32_t process)
{
	const struct kp_profile *profile = view->profile;
	if (!can_attach(runtime, &profile->run, process))
		return runtime->for_names;
	return kp_internf(
		profile->catalog.strings, "%s\n  %s%" PRIu32 "%s",
		runtime->interprets
			? "To see which code that is, run:"
			: "For names, run this command during the run, or just before it:",
		runtime->attach.before_pid, profile->catalog.processes.items[process].id,
		runtime->attach.after_pid);
}

const char *kp_runtime_advice_after_map(const struct kp_runtime *runtime,
					const struct kp_view *view, uint32_t process)
{
	if (!runtime->interprets && can_attach(runtime, &view->profile->run, process))
		return kp_runtime_advice(runtime, view, process);
	return runtime->for_jitdump ? kp_internf(view->profile->catalog.strings,
						 "For a jitdump, start the program with:\n  %s",
						 runtime->for_jitdump)
				    : NULL;
}
