/* ksym.bpf.c - look up one kernel symbol. These programs are never attached: see ksym.h.
 *
 * The kernel lends its helpers only to code whose licence is compatible with version 2 of the GPL.
 * SPDX-License-Identifier: GPL-2.0-or-later
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "capture/bpf/ksym_request.h"

char program_license[] SEC("license") = "GPL";

/* Returns the size of the whole text, or a negative errno. */
SEC("syscall") int kprof_name_at(struct kp_ksym_request *request)
{
	static const char format[] = "%pS";
	struct kp_ksym_request copy = { .address = request->address };
	long size = bpf_snprintf(copy.text, sizeof copy.text, format, &copy.address,
				 sizeof copy.address);
	*request = copy;
	return (int)size;
}

/* Returns 0, or a negative errno. */
SEC("syscall") int kprof_address(struct kp_ksym_request *request)
{
	struct kp_ksym_request copy = *request;
	long status = bpf_kallsyms_lookup_name(copy.text, sizeof copy.text, 0, &copy.address);
	request->address = copy.address;
	return (int)status;
}
