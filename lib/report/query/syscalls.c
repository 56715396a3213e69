#include "report/query/syscalls.h"

#include "base/macros.h"
#include "base/text.h"

/* Each list ends with NULL. */
static const char *const wrappers[] = {
	"__x64_sys_",
	"__ia32_sys_",
	"__ia32_compat_sys_",
	"__x32_compat_sys_",
	"__arm64_sys_",
	"__arm64_compat_sys_",
	"__se_sys_",
	"__do_sys_",
	"SyS_",
	NULL,
};

/* A wrapper that ends in a tail call to one of these has no frame of its own. */
static const char *const bodies[] = { "ksys_", "__sys_", "sys_", NULL };

static const char *const dispatchers[] = {
	"do_syscall_64", "x64_sys_call",   "ia32_sys_call", "do_int80_",  "__do_fast_syscall_32",
	"entry_SYSCALL", "invoke_syscall", "el0_svc",       "do_el0_svc", NULL,
};

static const char *const fault_handlers[] = {
	"asm_exc_page_fault", "exc_page_fault",  "do_user_addr_fault", "page_fault",
	"do_page_fault",      "__do_page_fault", "do_mem_abort",       NULL,
};

static const char *const other_entries[] = {
	"asm_",
	"sysvec_",
	"__sysvec_",
	"common_interrupt",
	"irq_exit",
	"__irq_exit",
	"handle_softirqs",
	"__do_softirq",
	"do_softirq",
	"ret_from_fork",
	"el0",
	"el1",
	NULL,
};

/* The kernel's name for a call, or for the function that a wrapper jumps to, and the usual name.
 * Where several calls share the function, the evidence supports only the whole family. */
static const struct {
	const char *internal, *call;
} usual_names[] = {
	{ "newstat", "stat" },
	{ "newlstat", "lstat" },
	{ "newfstat", "fstat" },
	{ "newuname", "uname" },
	{ "sendfile64", "sendfile" },
	{ "mmap_pgoff", "mmap" },
	{ "umount", "umount2" },
	{ "do_readv", "readv" },
	{ "do_writev", "writev" },
	{ "do_preadv", "preadv2" },
	{ "do_pwritev", "pwritev2" },
	{ "do_sendfile", "sendfile" },
	{ "do_msgsnd", "msgsnd" },
	{ "do_msgrcv", "msgrcv" },
	{ "do_seccomp", "seccomp" },
	{ "do_sys_truncate", "truncate" },
	{ "do_sys_ftruncate", "ftruncate" },
	{ "do_handle_open", "open_by_handle_at" },
	{ "kernel_mbind", "mbind" },
	{ "kernel_set_mempolicy", "set_mempolicy" },
	{ "io_uring_setup", "io_uring_setup" },
	{ "do_faccessat", "access/faccessat" },
	{ "do_futimesat", "utimes/futimesat" },
	{ "do_semtimedop", "semop/semtimedop" },
	{ "path_getxattr", "getxattr/lgetxattr" },
	{ "path_listxattr", "listxattr/llistxattr" },
};

/* Returns what follows the prefix that the name starts with, or NULL. */
static const char *after_prefix(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++) {
		if (kp_starts_with(name, *prefixes))
			return name + strlen(*prefixes);
	}
	return NULL;
}

/* "" unless the bin is in a function of the core kernel. */
static const char *kernel_function(const struct kp_profile *profile, const struct kp_bin *bin)
{
	const struct kp_function *function = kp_bin_host_function(profile, bin);
	return function && kp_bin_module(profile, bin)->kind == KP_MODULE_KERNEL ? function->name
										 : "";
}

/* Drops a suffix such as ".constprop.0". If `must_be_listed`, other names give NULL. */
static const char *usual_name(const struct kp_profile *profile, const char *name,
			      bool must_be_listed)
{
	int length = (int)strcspn(name, ".");
	for (size_t i = 0; i < KP_COUNT(usual_names); i++) {
		const char *internal = usual_names[i].internal;
		if (strncmp(internal, name, (size_t)length) == 0 && !internal[length])
			return kp_intern(profile->catalog.strings, usual_names[i].call);
	}
	return must_be_listed ? NULL : kp_internf(profile->catalog.strings, "%.*s", length, name);
}

const char *kp_bin_syscall(const struct kp_profile *profile, const struct kp_bin *bin)
{
	if (!kp_context_is_kernel_mode(bin->key.context))
		return NULL;
	struct kp_bin frame = *bin;
	const char *callee = "";
	const char *call = NULL;
	bool in_fault = false;
	do {
		const char *name = kernel_function(profile, &frame);
		if (after_prefix(name, dispatchers)) {
			const char *body = call ?: after_prefix(callee, bodies);
			return usual_name(profile, body ?: callee, !body);
		}
		call = after_prefix(name, wrappers) ?: call;
		in_fault = in_fault || after_prefix(name, fault_handlers);
		callee = name;
	} while (kp_bin_to_caller(profile, &frame));
	if (call)
		return usual_name(profile, call, false);
	return in_fault ? kp_intern(profile->catalog.strings, KP_FAULT) : NULL;
}

bool kp_bin_is_entry_code(const struct kp_profile *profile, const struct kp_bin *bin)
{
	const char *name = kernel_function(profile, bin);
	return after_prefix(name, wrappers) || after_prefix(name, bodies) ||
	       after_prefix(name, dispatchers) || after_prefix(name, fault_handlers) ||
	       after_prefix(name, other_entries);
}
