/* record.h - the decoded records that a sampler or a recording gives, in order of time.
 *
 * Most kinds are the PERF_RECORD_* of the same name. Times are in nanoseconds. Pointers in a record
 * are valid only while it is being handled.
 */
#ifndef KP_CAPTURE_SYS_RECORD_H
#define KP_CAPTURE_SYS_RECORD_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buildid.h"
#include "base/error.h"

/* The pid or tid of an exiting task that has already released its pid. */
#define KP_DYING_TASK UINT32_MAX

/* The CPU of a record that has no CPU field. */
#define KP_UNKNOWN_CPU UINT32_MAX

enum kp_record_kind {
	KP_RECORD_SAMPLE,
	KP_RECORD_MMAP, /* code was mapped; no record reports an unmapping */
	KP_RECORD_COMM, /* a thread was renamed, or called exec */
	KP_RECORD_FORK, /* a process or a thread began */
	KP_RECORD_EXIT, /* a thread ended */
	KP_RECORD_LOST, /* records of any kind are missing before this one */
	KP_RECORD_THROTTLE,
	KP_RECORD_UNTHROTTLE,
	KP_RECORD_KSYMBOL,      /* the kernel generated code, or freed it */
	KP_RECORD_LOST_SAMPLES, /* samples are missing, and nothing else is */
	KP_RECORD_KERNEL_MMAP,  /* in a recording: where the kernel was, or one of its modules */
	KP_RECORD_CGROUP,       /* in a recording: the path of a cgroup */
	KP_RECORD_SWITCH,       /* a thread got a CPU, or left it */
};

enum kp_mode {
	KP_MODE_USER,
	KP_MODE_KERNEL,
	KP_MODE_GUEST, /* inside a virtual machine, or in the hypervisor */
};

/* A thread's user registers and stack, from which its stack is unwound. Zeroed if they were not
 * copied, or for a kernel thread. */
struct kp_user_state {
	const uint64_t *registers; /* one for each bit of the mask, lowest first */
	uint64_t register_mask;    /* bits by the numbers in <asm/perf_regs.h> */
	bool is_32_bit;
	const uint8_t *stack; /* upwards from the stack pointer */
	uint64_t stack_size;
	uint32_t stack_capacity; /* the space for the stack in the perf record */
	bool stack_ended;        /* the copy is shorter than was asked for */
};

/* The values of a group of counters. Each has `stride` words, and the first is its value. */
struct kp_counter_values {
	const uint64_t *words;
	uint16_t count;
	uint8_t stride;
	uint8_t id_at; /* the index of the word that holds the event's id */
};

struct kp_sample {
	uint64_t address; /* at run time */
	uint64_t period;  /* the events that this sample stands for */
	enum kp_mode mode;
	bool precise; /* `address` may be of an earlier moment than the registers and the stack */
	uint64_t cgroup;           /* its id, or 0 if that was not recorded */
	const uint64_t *callchain; /* innermost address first, with PERF_CONTEXT_* markers */
	uint64_t callchain_length;
	struct kp_user_state user;
	struct kp_counter_values counters;
	const uint8_t *raw; /* the fields of a tracepoint */
	uint32_t raw_size;
	uint64_t bytes; /* that an allocation asked for */
};

/* Which file the kernel mapped: a build id if it gave one, else a device and an inode. */
struct kp_file_id {
	struct kp_build_id build_id;
	uint64_t device, inode;
	uint64_t generation; /* distinguishes files that reused an inode; 0 if unknown */
};

struct kp_mmap_event {
	uint64_t start, end, offset;
	const char *path; /* as the kernel spells it: "/a/b (deleted)", "[vdso]", "//anon" */
	struct kp_file_id file;
	bool is_shared;   /* MAP_SHARED; perf does not always say so */
	bool is_snapshot; /* from /proc, so what it replaced is not known */
};

struct kp_ksymbol_event {
	uint64_t start, end;
	const char *name;
	bool freed;
};

struct kp_record {
	enum kp_record_kind kind;
	uint64_t time;
	uint32_t pid, tid; /* 0 for the idle task, and for tasks outside kprof's pid namespace */
	uint32_t cpu;
	uint32_t event;  /* the index of the event that wrote it */
	uint32_t source; /* the sampler's own number for the set of events that wrote it */
	union {
		struct kp_sample sample;
		struct kp_mmap_event mmap;
		struct kp_ksymbol_event ksymbol;
		struct {
			const char *text;
			bool exec;
		} comm;
		struct {
			uint32_t parent_pid, parent_tid;
			bool synthesized; /* it predates the records; its mappings follow */
		} fork;
		struct {
			uint64_t id;
			const char *path;
		} cgroup;
		uint64_t lost;
		bool switched_out;
	};
};

/* Where records go. A failure stops the stream. */
struct kp_record_sink {
	int (*handle)(void *context, const struct kp_record *record, struct kp_error *err);
	void *context;
};

#endif
