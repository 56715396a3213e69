/* perf_access.c - check the cause and the remedy that are given for each kind of refusal. */
#include "unit.h"

#include <errno.h>

#include "capture/sys/perf_access.h"
#include "capture/sys/ptrace_access.h"

static void check(struct kp_perf_refusal refusal, const char *cause)
{
	struct kp_error err;
	kp_access_explain(&refusal, &err);
	assert_contains(err.text, cause);
	assert_true(err.hint[0]);
}

TEST(perf_refusals_name_their_cause)
{
	check((struct kp_perf_refusal){ .errnum = EACCES, .paranoid = 3 }, "paranoid is 3");
	check((struct kp_perf_refusal){ .errnum = EACCES, .paranoid = 4, .seccomp = true },
	      "paranoid is 4");
	check(
		(struct kp_perf_refusal){
			.errnum = EPERM, .paranoid = 3, .seccomp = true, .filtered = true },
		"seccomp");
	check((struct kp_perf_refusal){ .errnum = ENOSYS, .seccomp = true, .filtered = true },
	      "seccomp");
	check((struct kp_perf_refusal){ .errnum = ENOSYS }, "no perf events");
	check((struct kp_perf_refusal){ .errnum = EACCES, .paranoid = 3, .sys_admin = true },
	      "security module");
	check((struct kp_perf_refusal){ .errnum = EACCES, .paranoid = 2 }, "security module");
}

static void check_tracing(struct kp_ptrace_refusal refusal, const char *cause, const char *remedy)
{
	struct kp_error err;
	refusal.errnum = EPERM;
	kp_ptrace_explain(&refusal, &err);
	assert_contains(err.text, cause);
	assert_contains(err.hint, remedy);
}

TEST(ptrace_refusals_name_their_cause)
{
	check_tracing((struct kp_ptrace_refusal){ .filtered = true, .scope = 3 }, "seccomp",
		      "SYS_PTRACE");
	check_tracing((struct kp_ptrace_refusal){ .pid = 7, .tracer = 9 }, "process 9 is tracing",
		      "Detach");
	check_tracing((struct kp_ptrace_refusal){ .pid = 7, .foreign = true, .scope = 1 },
		      "another user", "as its user");
	check_tracing((struct kp_ptrace_refusal){ .pid = 7, .scope = 1 }, "scope is 1",
		      "ptrace_scope=0");
	check_tracing((struct kp_ptrace_refusal){ .scope = 2 }, "scope is 2", "ptrace_scope=1");
	check_tracing((struct kp_ptrace_refusal){ .scope = 3, .sys_ptrace = true }, "even to root",
		      "reboot");
	check_tracing((struct kp_ptrace_refusal){ .scope = 1 }, "security module", "audit");
	check_tracing(
		(struct kp_ptrace_refusal){
			.pid = 7, .foreign = true, .sys_ptrace = true, .scope = 2 },
		"security module", "audit");
}

RUN_TESTS(cmocka_unit_test(perf_refusals_name_their_cause),
	  cmocka_unit_test(ptrace_refusals_name_their_cause))
