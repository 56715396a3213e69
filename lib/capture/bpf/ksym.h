/* ksym.h - ask the running kernel for one symbol at a time, through BPF.
 *
 * An answer takes about a microsecond; all of /proc/kallsyms takes tens of milliseconds. Of the
 * symbols at one address, the kernel gives only the one that kallsyms lists first, without its
 * type.
 */
#ifndef KP_CAPTURE_BPF_KSYM_H
#define KP_CAPTURE_BPF_KSYM_H

#include "base/containers/range.h"

struct kp_ksym;

struct kp_ksym_answer {
	struct kp_range extent; /* to the next symbol, or to the end of a module's code */
	const char *name;
	const char *module; /* NULL outside a loadable module */
};

/* Needs Linux 5.16, CAP_BPF, CAP_PERFMON, and the right to see the addresses in /proc/kallsyms.
 * NULL without them. */
struct kp_ksym *kp_ksym_open(void);
void kp_ksym_close(struct kp_ksym *ksym); /* accepts NULL */

/* Finds the symbol at or before an address. Its strings are valid until the next call. If there
 * is none, the extent and the name are empty. False if the name is too long. */
bool kp_ksym_at(struct kp_ksym *ksym, uint64_t address, struct kp_ksym_answer *answer);

/* Returns 0 if there is no such symbol. Before Linux 6.2, this takes milliseconds. */
uint64_t kp_ksym_address(struct kp_ksym *ksym, const char *name);

#endif
