/* ptrace_sampler.h - sample with ptrace, where perf events are denied. See kprof-ptrace(7).
 *
 * kprof forks a tracer process, which seizes the threads of the target. At each tick the tracer
 * interrupts the running tracees, copies their registers and stacks, and restarts them.
 *
 *   ptrace_sampler   runs in kprof: sends requests to the tracer, and reads its records
 *   record_pipe      carries the records; all of the following run in the tracer
 *   tracer           the main loop: ticks, requests and SIGCHLD
 *   tracees          seizes threads, follows fork, exec and exit, and dispatches ptrace-stops
 *   tracee           decides whether one thread was on a CPU, and takes its sample
 *   reported_maps    makes mmap records from /proc/PID/maps
 *   syscall_restart  restarts a system call that tracing interrupted, with the help of short_io
 *   regs             reads and writes registers, on x86-64 and arm64
 */
#ifndef KP_CAPTURE_PTRACE_PTRACE_SAMPLER_H
#define KP_CAPTURE_PTRACE_PTRACE_SAMPLER_H

#include "capture/sampler/sampler.h"

int kp_ptrace_sampler_access(struct kp_access *access, struct kp_error *err);
struct kp_sampler *kp_ptrace_sampler_create(const struct kp_plan *plan, struct kp_record_sink sink,
					    struct kp_error *err);

#endif
