/* filters NAME SECONDS: loads a BPF program of that name, prints its length, and runs it.
 * filters NAME SECONDS seccomp: runs a seccomp filter instead, whose code has no kernel symbol.
 *
 * Run it only in a guest.
 */
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

enum {
	TURNS = 2000,
	FILTER_LENGTH = 1000,
	FILTERS = 10,
};

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	int result = (int)syscall(SYS_bpf, command, attr, sizeof *attr);
	if (result < 0) {
		perror("bpf");
		exit(1);
	}
	return result;
}

static uint32_t load(const char *name)
{
	static const struct bpf_insn countdown[] = {
		{ .code = BPF_ALU64 | BPF_MOV, .imm = TURNS },
		{ .code = BPF_ALU64 | BPF_SUB, .imm = 1 },
		{ .code = BPF_JMP | BPF_JNE, .off = -2 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr attr;
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)countdown;
	attr.insn_cnt = sizeof countdown / sizeof *countdown;
	attr.license = (uintptr_t) "GPL";
	snprintf(attr.prog_name, sizeof attr.prog_name, "%s", name);
	return (uint32_t)bpf(BPF_PROG_LOAD, &attr);
}

static uint32_t length_of(uint32_t program)
{
	static struct bpf_prog_info info;
	static union bpf_attr attr;
	attr.info.bpf_fd = program;
	attr.info.info_len = sizeof info;
	attr.info.info = (uintptr_t)&info;
	bpf(BPF_OBJ_GET_INFO_BY_FD, &attr);
	return info.jited_prog_len;
}

static void run_program(uint32_t program)
{
	static char packet[64];
	union bpf_attr attr;
	memset(&attr, 0, sizeof attr);
	attr.test.prog_fd = program;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof packet;
	attr.test.repeat = 1000;
	bpf(BPF_PROG_TEST_RUN, &attr);
}

/* The kernel caches the result of a filter that reads no system call argument. */
static void install_filters(void)
{
	struct sock_filter steps[FILTER_LENGTH];
	for (int i = 0; i < FILTER_LENGTH; i++)
		steps[i] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
							offsetof(struct seccomp_data, args));
	steps[FILTER_LENGTH - 1] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	for (int i = 0; i < FILTERS; i++) {
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			  &(struct sock_fprog){ FILTER_LENGTH, steps }))
			abort();
	}
}

int main(int argc, char **argv)
{
	double seconds = number_argument(argc, argv, 2);
	uint32_t program = load(argv[1]);
	bool seccomp = argc > 3;
	if (seccomp)
		install_filters();
	printf("%u\n", length_of(program));
	fflush(stdout);
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
		if (!seccomp)
			run_program(program);
	}
	return 0;
}
