#include "base/process/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/macros.h"

struct progress {
	struct kp_parallel_job job;
	atomic_size_t next_task, next_thread;
	atomic_bool failed;
};

size_t kp_thread_count(size_t wanted)
{
	cpu_set_t allowed;
	/* The call fails if the machine has more CPUs than the set can hold. */
	size_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) ? KP_MAX_THREADS
								     : (size_t)CPU_COUNT(&allowed);
	size_t useful = KP_MIN(cpus, (size_t)KP_MAX_THREADS);
	return wanted > useful ? useful : wanted ?: 1;
}

static void *run_tasks(void *argument)
{
	struct progress *progress = argument;
	const struct kp_parallel_job *job = &progress->job;
	size_t thread = progress->next_thread++;
	for (size_t task; !progress->failed && (task = progress->next_task++) < job->task_count;) {
		if (!job->run(job->context, thread, task))
			progress->failed = true;
	}
	return NULL;
}

bool kp_run_in_parallel(struct kp_parallel_job job)
{
	struct progress progress = { .job = job };
	pthread_t threads[KP_MAX_THREADS];
	size_t started = 0;
	while (started + 1 < job.thread_count &&
	       pthread_create(&threads[started], NULL, run_tasks, &progress) == 0)
		started++;
	run_tasks(&progress);
	while (started)
		pthread_join(threads[--started], NULL);
	return !progress.failed;
}
