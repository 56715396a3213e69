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

/* The kernel moves no more in one call, with pages of any size. */
static const uint64_t most_bytes = INT_MAX & ~0xffff;

enum {
	KMSG_MINOR = 11
};

/* The order of the arguments of read(), write(), send() and recv(). */
enum {
	DESCRIPTOR,
	BUFFER,
	LENGTH,
	FLAGS,
};

struct path {
	char text[48];
};

static struct path path_of(pid_t tid, const struct kp_syscall *call)
{
	struct path path;
	snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", tid,
		 (int)call->arguments[DESCRIPTOR]);
	return path;
}

static bool blocks(pid_t tid, const struct kp_syscall *call)
{
	KP_AUTO_FREE char *text =
		kp_read_text("/proc/%d/fdinfo/%d", tid, (int)call->arguments[DESCRIPTOR]);
	const char *flags = kp_labelled_value(text, "flags:");
	return flags && !(strtol(flags, NULL, 8) & O_NONBLOCK);
}

/* /dev/zero, /dev/urandom and their kin, but for /dev/kmsg, which gives a line at a time. */
static bool is_endless(pid_t tid, const struct kp_syscall *call)
{
	struct stat status;
	return stat(path_of(tid, call).text, &status) == 0 && S_ISCHR(status.st_mode) &&
	       major(status.st_rdev) == MEM_MAJOR &&
	       status.st_rdev != makedev(MEM_MAJOR, KMSG_MINOR);
}

/* No stop cuts a write to a file short. */
static bool writes_all(pid_t tid, const struct kp_syscall *call)
{
	struct stat status;
	return stat(path_of(tid, call).text, &status) == 0 && !S_ISREG(status.st_mode) &&
	       !S_ISBLK(status.st_mode) && blocks(tid, call);
}

static bool sends_all(pid_t tid, const struct kp_syscall *call)
{
	return !(call->arguments[FLAGS] & MSG_DONTWAIT) && blocks(tid, call);
}

static bool receives_all(pid_t tid, const struct kp_syscall *call)
{
	char protocol[32] = "";
	getxattr(path_of(tid, call).text, "system.sockprotoname", protocol, sizeof protocol - 1);
	return call->arguments[FLAGS] == MSG_WAITALL && blocks(tid, call) &&
	       (strstr(protocol, "TCP") || strstr(protocol, "STREAM"));
}

bool kp_short_io_is_known(long number)
{
	return number == SYS_read || number == SYS_write || number == SYS_writev ||
	       number == SYS_sendto || number == SYS_sendmsg || number == SYS_recvfrom ||
	       number == SYS_getrandom;
}

/* `piece` is a buffer and its length. */
static bool skip(uint64_t piece[2], uint64_t done)
{
	if (done >= piece[1])
		return false;
	piece[0] += done;
	piece[1] -= done;
	return true;
}

/* Replaces a list of buffers, and their number, with what is left of the first unfinished one. */
static bool skip_in_list(const struct kp_regs *stopped, uint64_t piece[2], uint64_t done)
{
	uint64_t list[IOV_MAX][2];
	size_t size = KP_MIN(piece[1], (uint64_t)IOV_MAX) * sizeof *list;
	size_t count = kp_proc_copy(stopped->tid, piece[0], list, size) / sizeof *list;
	for (size_t i = 0; i < count; done -= list[i++][1]) {
		memcpy(piece, list[i], sizeof list[i]);
		if (skip(piece, done))
			return true;
	}
	return false;
}

/* Its ancillary data went with the first byte. */
static bool rest_of_message(const struct kp_regs *stopped, const struct kp_syscall *call,
			    uint64_t done, struct kp_syscall *rest)
{
	struct msghdr message = { 0 };
	kp_proc_copy(stopped->tid, call->arguments[1], &message, sizeof message);
	*rest = (struct kp_syscall){ SYS_sendto,
				     { call->arguments[DESCRIPTOR], (uintptr_t)message.msg_iov,
				       message.msg_iovlen, call->arguments[2] } };
	return skip_in_list(stopped, &rest->arguments[BUFFER], done) &&
	       sends_all(stopped->tid, rest);
}

bool kp_short_io_rest(const struct kp_regs *stopped, const struct kp_syscall *call, uint64_t done,
		      struct kp_syscall *rest)
{
	if (done >= most_bytes)
		return false;
	*rest = *call;
	uint64_t *piece = &rest->arguments[BUFFER];
	switch (call->number) {
	case SYS_getrandom:
		return skip(rest->arguments, done);
	case SYS_read:
		return skip(piece, done) && is_endless(stopped->tid, call);
	case SYS_recvfrom:
		return skip(piece, done) && receives_all(stopped->tid, call);
	case SYS_write:
		return skip(piece, done) && writes_all(stopped->tid, call);
	case SYS_writev:
		rest->number = SYS_write;
		return skip_in_list(stopped, piece, done) && writes_all(stopped->tid, call);
	case SYS_sendto:
		return skip(piece, done) && sends_all(stopped->tid, call);
	case SYS_sendmsg:
		return rest_of_message(stopped, call, done, rest);
	default:
		return false;
	}
}
