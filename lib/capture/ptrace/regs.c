#include "capture/ptrace/regs.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "capture/sys/procfs.h"

int kp_ptrace(int request, pid_t tid, long number)
{
	return syscall(SYS_ptrace, (long)request, (long)tid, 0L, number) ? errno : 0;
}

/* Returns the size of the set, or -1. */
static ssize_t transfer(int request, pid_t tid, long set, void *bytes, size_t size)
{
	struct iovec vector = { bytes, size };
	return syscall(SYS_ptrace, (long)request, (long)tid, set, &vector)
		       ? -1
		       : (ssize_t)vector.iov_len;
}

int kp_regs_read(struct kp_regs *stopped, pid_t tid)
{
	*stopped = (struct kp_regs){ .tid = tid };
	ssize_t size = transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &stopped->registers,
				sizeof stopped->registers);
	if (size < 0)
		return errno;
	return size == sizeof stopped->registers ? 0 : ENOEXEC;
}

static void write_back(struct kp_regs *stopped)
{
	transfer(PTRACE_SETREGSET, stopped->tid, NT_PRSTATUS, &stopped->registers,
		 sizeof stopped->registers);
}

#if defined(__x86_64__)

enum {
	CALL_INSTRUCTION_SIZE = 2
};

uint64_t kp_regs_address(const struct kp_regs *stopped)
{
	return stopped->registers.rip;
}

uint64_t kp_regs_stack(const struct kp_regs *stopped)
{
	return stopped->registers.rsp;
}

void kp_regs_export(const struct kp_regs *stopped, uint64_t list[KP_SAMPLED_REGISTERS])
{
	const struct user_regs_struct *r = &stopped->registers;
	const uint64_t ordered[KP_SAMPLED_REGISTERS] = {
		r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->rsp, r->rip,
		r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
	};
	memcpy(list, ordered, sizeof ordered);
}

bool kp_regs_is_in_call(const struct kp_regs *stopped)
{
	return kp_regs_call_number(stopped) >= 0;
}

long kp_regs_call_number(const struct kp_regs *stopped)
{
	return (long)stopped->registers.orig_rax;
}

int64_t kp_regs_result(const struct kp_regs *stopped)
{
	return (int64_t)stopped->registers.rax;
}

bool kp_regs_note_start(const struct kp_regs *stopped, struct kp_call_start *start)
{
	(void)start;
	return kp_regs_result(stopped) == -ENOSYS;
}

bool kp_regs_call(const struct kp_regs *stopped, const struct kp_call_start *start,
		  struct kp_syscall *call)
{
	(void)start;
	const struct user_regs_struct *r = &stopped->registers;
	*call = (struct kp_syscall){ kp_regs_call_number(stopped),
				     { r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9 } };
	/* This instruction leaves its return address in rcx; the 32-bit "int 0x80" does not. */
	return kp_regs_is_in_call(stopped) && r->rcx == r->rip;
}

void kp_regs_call_again(struct kp_regs stopped, const struct kp_syscall *call)
{
	struct user_regs_struct *r = &stopped.registers;
	unsigned long long *const arguments[] = {
		&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9
	};
	for (size_t i = 0; i < KP_CALL_ARGUMENTS; i++)
		*arguments[i] = call->arguments[i];
	r->rax = (uint64_t)call->number;
	r->rip -= CALL_INSTRUCTION_SIZE;
	write_back(&stopped);
}

void kp_regs_return(struct kp_regs stopped, int64_t result)
{
	stopped.registers.rax = (uint64_t)result;
	write_back(&stopped);
}

#elif defined(__aarch64__)

enum {
	/* Only while it is stopped in a call: 0 at the start, and 1 at the end. */
	DIRECTION_REGISTER = 7,
	NUMBER_REGISTER = 8,
};

static const uint32_t call_instruction = 0xd4000001; /* svc #0 */

uint64_t kp_regs_address(const struct kp_regs *stopped)
{
	return stopped->registers.pc;
}

uint64_t kp_regs_stack(const struct kp_regs *stopped)
{
	return stopped->registers.sp;
}

/* The kernel's struct is in the order of a sample already. */
void kp_regs_export(const struct kp_regs *stopped, uint64_t list[KP_SAMPLED_REGISTERS])
{
	memcpy(list, &stopped->registers, KP_SAMPLED_REGISTERS * sizeof *list);
}

static bool is_call_at(const struct kp_regs *stopped, uint64_t address)
{
	uint32_t instruction = 0;
	kp_proc_copy(stopped->tid, address, &instruction, sizeof instruction);
	return instruction == call_instruction;
}

/* The kernel has forgotten the call by the time that the thread stops, so the code must tell. */
static bool has_returned(const struct kp_regs *stopped)
{
	return is_call_at(stopped, stopped->registers.pc - sizeof call_instruction);
}

/* If the kernel means to restart the call, it has stepped back to it already. */
bool kp_regs_is_in_call(const struct kp_regs *stopped)
{
	return has_returned(stopped) || is_call_at(stopped, stopped->registers.pc);
}

long kp_regs_call_number(const struct kp_regs *stopped)
{
	return (long)stopped->registers.regs[NUMBER_REGISTER];
}

int64_t kp_regs_result(const struct kp_regs *stopped)
{
	return (int64_t)stopped->registers.regs[0];
}

bool kp_regs_note_start(const struct kp_regs *stopped, struct kp_call_start *start)
{
	const struct user_regs_struct *r = &stopped->registers;
	if (r->regs[DIRECTION_REGISTER])
		return false;
	*start = (struct kp_call_start){ r->pc, r->sp, r->regs[0] };
	return true;
}

bool kp_regs_call(const struct kp_regs *stopped, const struct kp_call_start *start,
		  struct kp_syscall *call)
{
	const struct user_regs_struct *r = &stopped->registers;
	call->number = kp_regs_call_number(stopped);
	memcpy(call->arguments, r->regs, sizeof call->arguments);
	call->arguments[0] = start->first_argument;
	return start->address == r->pc && start->stack == r->sp;
}

/* The copy may be from another kind of stop than this one, and so not have the true x7. */
static void write_all_but_direction(struct kp_regs *stopped)
{
	struct kp_regs now;
	if (kp_regs_read(&now, stopped->tid))
		return;
	stopped->registers.regs[DIRECTION_REGISTER] = now.registers.regs[DIRECTION_REGISTER];
	write_back(stopped);
}

void kp_regs_call_again(struct kp_regs stopped, const struct kp_syscall *call)
{
	memcpy(stopped.registers.regs, call->arguments, sizeof call->arguments);
	stopped.registers.regs[NUMBER_REGISTER] = (uint64_t)call->number;
	stopped.registers.pc -= sizeof call_instruction;
	write_all_but_direction(&stopped);
}

void kp_regs_return(struct kp_regs stopped, int64_t result)
{
	stopped.registers.regs[0] = (uint64_t)result;
	write_all_but_direction(&stopped);
}

#endif
