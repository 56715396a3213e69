#include "session/common/process_scan.h"

#include "base/macros.h"

enum {
	PAUSE_PER_CPU_TIME = 100
};

void kp_process_scan_deinit(struct kp_process_scan *scan)
{
	kp_vec_deinit(&scan->pids);
}

int kp_process_scan_continue(struct kp_process_scan *scan, uint64_t deadline,
			     kp_process_visitor *visit, void *context, struct kp_error *err)
{
	if (kp_now() < scan->next_pass)
		return 0;
	uint64_t cpu_time = kp_clock_read(CLOCK_THREAD_CPUTIME_ID);
	if (scan->visited == scan->pids.count) {
		scan->passes++;
		scan->cpu_time = scan->visited = 0;
		if (!kp_proc_list_processes(&scan->pids))
			return kp_fail(err, errno, "cannot list the processes in /proc");
	}
	/* At least one process is visited, however near the deadline is. */
	while (scan->visited < scan->pids.count) {
		size_t i = scan->visited++;
		pid_t pid = scan->pids.items[scan->newest_first ? scan->pids.count - 1 - i : i];
		if (visit(context, pid, err))
			return -1;
		if (kp_now() >= deadline)
			break;
	}
	scan->cpu_time += kp_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
	if (scan->visited < scan->pids.count)
		return 0;
	scan->next_pass =
		kp_now() + KP_MAX(scan->min_interval, scan->cpu_time * PAUSE_PER_CPU_TIME);
	return 1;
}

int kp_each_process(kp_process_visitor *visit, void *context, struct kp_error *err)
{
	KP_AUTO(kp_process_scan_deinit) struct kp_process_scan scan = { 0 };
	return kp_process_scan_continue(&scan, UINT64_MAX, visit, context, err) < 0 ? -1 : 0;
}
