/* ksym_request.h - the argument of the programs in ksym.bpf.c, which they also answer in.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */
#ifndef KP_CAPTURE_BPF_KSYM_REQUEST_H
#define KP_CAPTURE_BPF_KSYM_REQUEST_H

#include <linux/types.h>

/* The text is copied through the program's stack, which has 512 bytes. */
struct kp_ksym_request {
	__u64 address;
	char text[248];
};

#endif
