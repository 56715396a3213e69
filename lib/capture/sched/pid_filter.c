#include "capture/sched/pid_filter.h"

#include <inttypes.h>

#include "base/containers/range.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

enum {
	RESERVED_PIDS = 300, /* the kernel starts again from here */
	USUAL_PID_LIMIT = 32768,
};

struct kp_pid_counter kp_pid_counter_read(void)
{
	KP_AUTO_FREE char *load = kp_read_text("/proc/loadavg");
	const char *last = load ? strrchr(load, ' ') : NULL;
	return (struct kp_pid_counter){
		last ? (pid_t)strtol(last, NULL, 10) : 0,
		(pid_t)kp_read_sysctl("/proc/sys/kernel/pid_max", USUAL_PID_LIMIT),
	};
}

static bool add_range(kp_ranges *ranges, pid_t first, pid_t count)
{
	return count <= 0 ||
	       kp_vec_push(ranges, (struct kp_range){ (uint64_t)first, (uint64_t)(first + count) });
}

/* The first pass joins the ranges that touch, and each other those twice as far apart. */
static void join_closest(kp_ranges *ranges)
{
	uint64_t slack = 0;
	do {
		size_t kept = 0;
		KP_EACH(range, ranges) {
			if (kept && range->start <= ranges->items[kept - 1].end + slack)
				ranges->items[kept - 1].end = range->end;
			else
				ranges->items[kept++] = *range;
		}
		ranges->count = kept;
		slack = 2 * slack + 1;
	} while (ranges->count > KP_MAX_FILTER_RANGES);
}

char *kp_pid_filter(const char *field, const kp_pids *tids, struct kp_pid_counter unborn)
{
	KP_AUTO_VEC kp_ranges ranges = { 0 };
	bool ok = !unborn.limit ||
		  (add_range(&ranges, unborn.last + 1, KP_FUTURE_TIDS) &&
		   add_range(&ranges, RESERVED_PIDS, unborn.last + KP_FUTURE_TIDS - unborn.limit));
	KP_EACH(tid, tids)
		ok = ok && add_range(&ranges, *tid, 1);
	kp_ranges_normalise(&ranges);
	join_closest(&ranges);

	char *text;
	size_t size;
	FILE *out = ok ? open_memstream(&text, &size) : NULL;
	if (!out)
		return NULL;
	KP_EACH(range, &ranges) {
		fputs(range == ranges.items ? "" : " || ", out);
		if (range->end - range->start == 1)
			fprintf(out, "%s == %" PRIu64, field, range->start);
		else
			fprintf(out, "(%s >= %" PRIu64 " && %s < %" PRIu64 ")", field, range->start,
				field, range->end);
	}
	if (!ranges.count)
		fprintf(out, "%s < 0", field);
	return kp_finish_text(out, &text);
}
