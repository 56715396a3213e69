#include "capture/ptrace/short_io.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "capture/sys/procfs.h"

/* MAX_RW_COUNT, the kernel's limit for one call, rounded down to suit every page size. */
static const uint64_t max_rw_count = INT_MAX & ~0xffff;

enum {
	KMSG_MINOR = 11
};

/* The order of the arguments of read(), write(), send() and recv(). */
enum {
	FD,
	BUFFER,
	LENGTH,
	FLAGS,
};

struct path {
	char text[48];
};

static struct path fd_path(pid_t tid, const struct kp_syscall *call)
{
	struct path path;
	snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", tid, (int)call->args[FD]);
	return path;
}

static bool is_blocking(pid_t tid, const struct kp_syscall *call)
{
	KP_AUTO_FREE char *text = kp_read_text("/proc/%d/fdinfo/%d", tid, (int)call->args[FD]);
	const char *flags = kp_labelled_value(text, "flags:");
	return flags && !(strtol(flags, NULL, 8) & O_NONBLOCK);
}

/* /dev/zero, /dev/urandom and the like, but not /dev/kmsg, which returns one line at a time. */
static bool is_memory_device(pid_t tid, const struct kp_syscall *call)
{
	struct stat status;
	return stat(fd_path(tid, call).text, &status) == 0 && S_ISCHR(status.st_mode) &&
	       major(status.st_rdev) == MEM_MAJOR &&
	       status.st_rdev != makedev(MEM_MAJOR, KMSG_MINOR);
}

/* A ptrace-stop never shortens a write to a regular file or a block device. */
static bool writes_all(pid_t tid, const struct kp_syscall *call)
{
	struct stat status;
	return stat(fd_path(tid, call).text, &status) == 0 && !S_ISREG(status.st_mode) &&
	       !S_ISBLK(status.st_mode) && is_blocking(tid, call);
}

static bool sends_all(pid_t tid, const struct kp_syscall *call)
{
	return !(call->args[FLAGS] & MSG_DONTWAIT) && is_blocking(tid, call);
}

static bool receives_all(pid_t tid, const struct kp_syscall *call)
{
	char protocol[32] = "";
	getxattr(fd_path(tid, call).text, "system.sockprotoname", protocol, sizeof protocol - 1);
	return call->args[FLAGS] == MSG_WAITALL && is_blocking(tid, call) &&
	       (strstr(protocol, "TCP") || strstr(protocol, "STREAM"));
}

bool kp_short_io_is_known(long number)
{
	return number == SYS_read || number == SYS_write || number == SYS_writev ||
	       number == SYS_sendto || number == SYS_sendmsg || number == SYS_recvfrom ||
	       number == SYS_getrandom;
}

/* `buffer` is an address and a length. False if nothing remains after `done` bytes. */
static bool advance(uint64_t buffer[2], uint64_t done)
{
	if (done >= buffer[1])
		return false;
	buffer[0] += done;
	buffer[1] -= done;
	return true;
}

/* `buffer` locates an iovec array. Replaces it with the rest of the first unfinished element. */
static bool advance_iovec(const struct kp_regs *regs, uint64_t buffer[2], uint64_t done)
{
	uint64_t iov[IOV_MAX][2];
	size_t size = KP_MIN(buffer[1], (uint64_t)IOV_MAX) * sizeof *iov;
	size_t count = kp_proc_copy(regs->tid, buffer[0], iov, size) / sizeof *iov;
	for (size_t i = 0; i < count; done -= iov[i++][1]) {
		memcpy(buffer, iov[i], sizeof iov[i]);
		if (advance(buffer, done))
			return true;
	}
	return false;
}

/* The ancillary data was sent with the first byte, so sendto() can send the rest. */
static bool sendmsg_remainder(const struct kp_regs *regs, const struct kp_syscall *call,
			      uint64_t done, struct kp_syscall *rest)
{
	struct msghdr message = { 0 };
	kp_proc_copy(regs->tid, call->args[1], &message, sizeof message);
	*rest = (struct kp_syscall){ SYS_sendto,
				     { call->args[FD], (uintptr_t)message.msg_iov,
				       message.msg_iovlen, call->args[2] } };
	return advance_iovec(regs, &rest->args[BUFFER], done) && sends_all(regs->tid, rest);
}

bool kp_short_io_remainder(const struct kp_regs *regs, const struct kp_syscall *call, uint64_t done,
			   struct kp_syscall *rest)
{
	if (done >= max_rw_count)
		return false;
	*rest = *call;
	uint64_t *buffer = &rest->args[BUFFER];
	switch (call->number) {
	case SYS_getrandom:
		return advance(rest->args, done);
	case SYS_read:
		return advance(buffer, done) && is_memory_device(regs->tid, call);
	case SYS_recvfrom:
		return advance(buffer, done) && receives_all(regs->tid, call);
	case SYS_write:
		return advance(buffer, done) && writes_all(regs->tid, call);
	case SYS_writev:
		rest->number = SYS_write;
		return advance_iovec(regs, buffer, done) && writes_all(regs->tid, call);
	case SYS_sendto:
		return advance(buffer, done) && sends_all(regs->tid, call);
	case SYS_sendmsg:
		return sendmsg_remainder(regs, call, done, rest);
	default:
		return false;
	}
}
