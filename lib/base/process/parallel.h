/* parallel.h - share a list of independent tasks among the CPUs that this process may use. */
#ifndef KP_BASE_PROCESS_PARALLEL_H
#define KP_BASE_PROCESS_PARALLEL_H

#include <stdbool.h>
#include <stddef.h>

enum {
	KP_MAX_THREADS = 8 /* more would only contend for memory */
};

struct kp_parallel_job {
	/* Returns false to end the job. A thread has a number below `thread_count`, and gets its
	 * tasks in increasing order. */
	bool (*run)(void *context, size_t thread, size_t task);
	void *context;
	size_t task_count, thread_count;
};

/* The number of threads that are worth starting, from 1 to `wanted`. */
size_t kp_thread_count(size_t wanted);

/* The caller is one of the threads, and does the work of any thread that cannot be started. False
 * if a task returned false. */
bool kp_run_in_parallel(struct kp_parallel_job job);

#endif
