/* can CAPABILITY: asks the kernel whether this user has a capability that some tests need.
 *
 * Exits 0 if so. Exits 1 if not, and prints the call that failed and its error. Any other status is
 * a mistake in the test. This program shares no code with kprof, so that a bug in kprof cannot
 * cause a test to be skipped.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns the result of a call, or exits if the call failed. */
static int check(long result, const char *call)
{
	if (result < 0) {
		printf("%s: %s\n", call, strerror(errno));
		exit(1);
	}
	return (int)result;
}

static uint64_t read_number(int directory, const char *path)
{
	char text[32] = "";
	int fd = check(openat(directory, path, O_RDONLY), path);
	check(read(fd, text, sizeof text - 1), path);
	return strtoull(text, NULL, 10);
}

/* A pid of 0 is this task, and -1 is every task on the current CPU. */
static int open_event(struct perf_event_attr attr, pid_t pid)
{
	int cpu = pid < 0 ? sched_getcpu() : -1;
	attr.size = sizeof attr;
	attr.sample_period = 1000000;
	attr.disabled = 1;
	return check(syscall(SYS_perf_event_open, &attr, pid, cpu, -1, 0), "perf_event_open");
}

static void open_clock(pid_t pid, int exclude_kernel)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.exclude_kernel = exclude_kernel != 0 };
	open_event(attr, pid);
}

static void try_sampling(void)
{
	open_clock(0, 1);
}

static void try_kernel_mode(void)
{
	open_clock(0, 0);
}

static void try_whole_system(void)
{
	open_clock(-1, 1);
}

/* A restricted /proc/kallsyms can be read, but every address in it is zero. */
static void try_kernel_names(void)
{
	char line[1024];
	FILE *symbols = fdopen(check(open("/proc/kallsyms", O_RDONLY), "/proc/kallsyms"), "r");
	while (fgets(line, sizeof line, symbols))
		if (strtoull(line, NULL, 16))
			return;
	errno = EPERM;
	check(-1, "addresses in /proc/kallsyms");
}

/* If tracefs is not mounted, uses a detached mount, which no other process can see. */
static int open_tracefs(void)
{
	if (access("/sys/kernel/tracing/events", X_OK) == 0)
		return check(open("/sys/kernel/tracing", O_PATH), "/sys/kernel/tracing");
	int context = check(syscall(SYS_fsopen, "tracefs", 0), "fsopen of tracefs");
	check(syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0), "fsconfig");
	return check(syscall(SYS_fsmount, context, 0, MOUNT_ATTR_RDONLY), "fsmount");
}

static void open_tracepoint(const char *id_path, pid_t pid)
{
	uint64_t id = read_number(open_tracefs(), id_path);
	open_event((struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = id }, pid);
}

static void try_tracepoints(void)
{
	open_tracepoint("events/sched/sched_switch/id", -1);
}

static void try_syscall_tracepoints(void)
{
	open_tracepoint("events/syscalls/sys_enter_getppid/id", 0);
}

/* Links an empty BPF program to a uprobe on a function of this program. */
static void try_probes(void)
{
	extern const char __executable_start[];
	static const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	static union bpf_attr load;
	load.prog_type = BPF_PROG_TYPE_KPROBE;
	load.insns = (uintptr_t)code;
	load.insn_cnt = sizeof code / sizeof *code;
	load.license = (uintptr_t) "GPL";
	int program = check(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load), "BPF_PROG_LOAD");

	struct perf_event_attr uprobe = {
		.type = (uint32_t)read_number(AT_FDCWD,
					      "/sys/bus/event_source/devices/uprobe/type"),
		.uprobe_path = (uintptr_t) "/proc/self/exe",
		.probe_offset = (uintptr_t)try_sampling - (uintptr_t)__executable_start,
	};
	static union bpf_attr link;
	link.link_create.prog_fd = (uint32_t)program;
	link.link_create.target_fd = (uint32_t)open_event(uprobe, 0);
	link.link_create.attach_type = BPF_PERF_EVENT;
	check(syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link), "BPF_LINK_CREATE");
}

/* kprof does not risk a call of bpf() under a seccomp filter. */
static void try_bpf_names(void)
{
	try_kernel_names();
	errno = EPERM;
	check(-prctl(PR_GET_SECCOMP), "a seccomp filter");

	/* The helper that finds a symbol by name came with Linux 5.16. */
	static const struct bpf_insn code[] = {
		{ .code = BPF_ST | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_4, .src_reg = BPF_REG_1 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_kallsyms_lookup_name },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load;
	load.prog_type = BPF_PROG_TYPE_SYSCALL;
	load.prog_flags = BPF_F_SLEEPABLE;
	load.insns = (uintptr_t)code;
	load.insn_cnt = sizeof code / sizeof *code;
	load.license = (uintptr_t) "GPL";
	check(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load), "BPF_PROG_LOAD");
}

static void try_ptrace(void)
{
	pid_t parent = getpid();
	pid_t child = check(fork(), "fork");
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() == parent)
			pause();
		_exit(0);
	}
	check(ptrace(PTRACE_SEIZE, child, 0, 0), "PTRACE_SEIZE");
}

/* Yama can limit a tracer to its descendants, so here a child attaches to its parent. */
static void try_ptrace_attach(void)
{
	pid_t child = check(fork(), "fork");
	if (child == 0) {
		check(ptrace(PTRACE_SEIZE, getppid(), 0, 0), "PTRACE_SEIZE");
		exit(0);
	}
	int status;
	check(waitpid(child, &status, 0), "waitpid");
	exit(WIFEXITED(status) ? WEXITSTATUS(status) : 2);
}

/* Where kprof doctor has the same check, the name is the same. */
static const struct {
	const char *name;
	void (*try_it)(void);
} capabilities[] = {
	{ "sampling", try_sampling },
	{ "kernel mode", try_kernel_mode },
	{ "whole system", try_whole_system },
	{ "kernel names", try_kernel_names },
	{ "BPF names", try_bpf_names },
	{ "tracepoints", try_tracepoints },
	{ "syscall tracepoints", try_syscall_tracepoints },
	{ "probes", try_probes },
	{ "ptrace", try_ptrace },
	{ "ptrace attach", try_ptrace_attach },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < sizeof capabilities / sizeof *capabilities; i++) {
		if (strcmp(argv[1], capabilities[i].name) == 0) {
			capabilities[i].try_it();
			return 0;
		}
	}
	fputs("usage: can CAPABILITY\n", stderr);
	return 2;
}
