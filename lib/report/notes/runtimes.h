/* runtimes.h - recognise a language runtime by its module, so that advice fits the language. */
#ifndef KP_REPORT_NOTES_RUNTIMES_H
#define KP_REPORT_NOTES_RUNTIMES_H

#include "report/query/view.h"

/* Each piece of advice may be NULL. */
struct kp_runtime {
	const char *language;
	const char *modules[3]; /* patterns, as for -z; they match the process's name too */
	bool interprets;        /* its own functions say nothing about the program that it runs */
	const char *for_names;  /* how to see the program's functions in a later run */
	struct {
		const char *before_pid, *after_pid;
	} attach;                /* a command that does so for a running process */
	const char *for_jitdump; /* the flag or variable that makes it write a jitdump */
	const char *for_stacks;  /* how to get whole stacks through its generated code */
};

/* Each returns NULL if no known runtime matches. */
const struct kp_runtime *kp_runtime_of_module(const struct kp_module *module);
const struct kp_runtime *kp_runtime_of_process(const struct kp_view *view, uint32_t process);

static inline bool kp_is_interpreter(const struct kp_module *module)
{
	const struct kp_runtime *runtime = kp_runtime_of_module(module);
	return runtime && runtime->interprets;
}

/* Says how to see the functions of the program in one process. The text lives as long as the
 * profile. NULL if there is no way. */
const char *kp_runtime_advice(const struct kp_runtime *runtime, const struct kp_view *view,
			      uint32_t process);

/* The same, for a process whose perf map could not be relied on. */
const char *kp_runtime_advice_after_map(const struct kp_runtime *runtime,
					const struct kp_view *view, uint32_t process);

#endif
