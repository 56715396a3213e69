#include "session/common/cpu_time.h"

#include "base/macros.h"

struct reading {
	uint64_t started; /* detects reuse of the pid */
	struct kp_cpu_time time, reaped;
	bool valid;
};

bool kp_cpu_meter_start(struct kp_cpu_meter *meter)
{
	meter->since = kp_clock_read(CLOCK_BOOTTIME);
	meter->readings = kp_idmap_create(sizeof(struct reading));
	return meter->readings;
}

void kp_cpu_meter_deinit(struct kp_cpu_meter *meter)
{
	kp_idmap_destroy(KP_TAKE(meter->readings));
}

void kp_cpu_meter_zero(struct kp_cpu_meter *meter)
{
	meter->used = meter->reaped = (struct kp_cpu_time){ 0 };
}

static void add_delta(struct kp_cpu_time *sum, struct kp_cpu_time now, struct kp_cpu_time before)
{
	sum->user += kp_sub_sat(now.user, before.user);
	sum->kernel += kp_sub_sat(now.kernel, before.kernel);
}

bool kp_cpu_meter_read(struct kp_cpu_meter *meter, pid_t pid)
{
	struct kp_proc_stat stat;
	if (!meter->readings || !kp_proc_read_stat(pid, &stat))
		return false;
	struct reading *last = kp_idmap_insert(meter->readings, (uint64_t)pid);
	if (!last)
		return false;
	if (!last->valid || last->started != stat.started) {
		bool is_new = stat.started + kp_proc_tick() > meter->since;
		last->time = is_new ? (struct kp_cpu_time){ 0 } : stat.cpu_time;
		last->reaped = is_new ? (struct kp_cpu_time){ 0 } : stat.reaped_time;
	}
	add_delta(&meter->used, stat.cpu_time, last->time);
	add_delta(&meter->reaped, stat.reaped_time, last->reaped);
	*last = (struct reading){ stat.started, stat.cpu_time, stat.reaped_time, true };
	return true;
}
