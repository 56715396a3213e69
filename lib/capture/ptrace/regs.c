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

int kp_regs_read(struct kp_regs *regs, pid_t tid)
{
	*regs = (struct kp_regs){ .tid = tid };
	struct iovec iov = { &regs->user, sizeof regs->user };
	if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &iov))
		return errno;
	return iov.iov_len == sizeof regs->user ? 0 : ENOEXEC;
}

static void write_regs(struct kp_regs *regs)
{
	struct iovec iov = { &regs->user, sizeof regs->user };
	ptrace(PTRACE_SETREGSET, regs->tid, (long)NT_PRSTATUS, &iov);
}

#if defined(__x86_64__)

enum {
	SYSCALL_INSN_SIZE = 2
};

void kp_regs_export(const struct kp_regs *regs, uint64_t out[KP_SAMPLED_REGISTERS])
{
	const struct user_regs_struct *r = &regs->user;
	const uint64_t ordered[KP_SAMPLED_REGISTERS] = {
		r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->rsp, r->rip,
		r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
	};
	memcpy(out, ordered, sizeof ordered);
}

bool kp_regs_in_syscall(const struct kp_regs *regs)
{
	return KP_REGS_SYSCALL(regs) >= 0;
}

bool kp_regs_save_entry(const struct kp_regs *regs, struct kp_syscall_entry *entry)
{
	(void)entry;
	return KP_REGS_RESULT(regs) == -ENOSYS;
}

bool kp_regs_get_syscall(const struct kp_regs *regs, const struct kp_syscall_entry *entry,
			 struct kp_syscall *call)
{
	(void)entry;
	const struct user_regs_struct *r = &regs->user;
	*call = (struct kp_syscall){ KP_REGS_SYSCALL(regs),
				     { r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9 } };
	/* "syscall" leaves its return address in rcx; the 32-bit "int 0x80" does not. */
	return kp_regs_in_syscall(regs) && r->rcx == r->rip;
}

void kp_regs_set_syscall(struct kp_regs regs, const struct kp_syscall *call)
{
	struct user_regs_struct *r = &regs.user;
	unsigned long long *const args[] = { &r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9 };
	for (size_t i = 0; i < KP_SYSCALL_ARGS; i++)
		*args[i] = call->args[i];
	r->rax = (uint64_t)call->number;
	r->rip -= SYSCALL_INSN_SIZE;
	write_regs(&regs);
}

void kp_regs_set_result(struct kp_regs regs, int64_t result)
{
	regs.user.rax = (uint64_t)result;
	write_regs(&regs);
}

#elif defined(__aarch64__)

enum {
	/* In a syscall-stop only, the kernel sets x7 to 0 at entry and to 1 at exit. */
	DIRECTION_REGISTER = 7,
	NUMBER_REGISTER = 8,
};

static const uint32_t svc_insn = 0xd4000001; /* svc #0 */

/* The kernel's struct is in the order of a sample already. */
void kp_regs_export(const struct kp_regs *regs, uint64_t out[KP_SAMPLED_REGISTERS])
{
	memcpy(out, &regs->user, KP_SAMPLED_REGISTERS * sizeof *out);
}

static bool is_svc_at(const struct kp_regs *regs, uint64_t pc)
{
	uint32_t instruction = 0;
	kp_proc_copy(regs->tid, pc, &instruction, sizeof instruction);
	return instruction == svc_insn;
}

/* The kernel has cleared the system call number before the stop, so look at the code. If the kernel
 * is going to restart the call, it has already moved pc back to the svc instruction. */
bool kp_regs_in_syscall(const struct kp_regs *regs)
{
	return is_svc_at(regs, regs->user.pc - sizeof svc_insn) || is_svc_at(regs, regs->user.pc);
}

bool kp_regs_save_entry(const struct kp_regs *regs, struct kp_syscall_entry *entry)
{
	const struct user_regs_struct *r = &regs->user;
	if (r->regs[DIRECTION_REGISTER])
		return false;
	*entry = (struct kp_syscall_entry){ r->pc, r->sp, r->regs[0] };
	return true;
}

bool kp_regs_get_syscall(const struct kp_regs *regs, const struct kp_syscall_entry *entry,
			 struct kp_syscall *call)
{
	const struct user_regs_struct *r = &regs->user;
	call->number = KP_REGS_SYSCALL(regs);
	memcpy(call->args, r->regs, sizeof call->args);
	call->args[0] = entry->arg0;
	return entry->pc == r->pc && entry->sp == r->sp;
}

/* `regs` may come from a different kind of stop, in which x7 has a different meaning. */
static void write_regs_except_x7(struct kp_regs *regs)
{
	struct kp_regs now;
	if (kp_regs_read(&now, regs->tid))
		return;
	regs->user.regs[DIRECTION_REGISTER] = now.user.regs[DIRECTION_REGISTER];
	write_regs(regs);
}

void kp_regs_set_syscall(struct kp_regs regs, const struct kp_syscall *call)
{
	memcpy(regs.user.regs, call->args, sizeof call->args);
	regs.user.regs[NUMBER_REGISTER] = (uint64_t)call->number;
	regs.user.pc -= sizeof svc_insn;
	write_regs_except_x7(&regs);
}

void kp_regs_set_result(struct kp_regs regs, int64_t result)
{
	regs.user.regs[0] = (uint64_t)result;
	write_regs_except_x7(&regs);
}

#endif
