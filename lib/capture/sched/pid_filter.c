#include "capture/sched/pid_filter.h"

#include <inttypes.h>

#include "base/containers/range.h"
#include "base/file.h"
#include "base/text.h"

enum {
	RESERVED_PIDS = 300, /* the allocator wraps around to this pid */
	DEFAULT_PID_MAX = 32768,
};

struct kp_pid_counter kp_pid_counter_read(void)
{
	KP_AUTO_FREE char *loadavg = kp_read_text("/proc/loadavg");
	const char *last = loadavg ? strrchr(loadavg, ' ') : NULL;
	return (struct kp_pid_counter){
		last ? (pid_t)strtol(last, NULL, 10) : 0,
		(pid_t)kp_read_sysctl("/proc/sys/kernel/pid_max", DEFAULT_PID_MAX),
	};
}

static bool add_range(kp_ranges *ranges, pid_t first, pid_t count)
{
	return count <= 0 ||
	       kp_vec_push(ranges, (struct kp_range){ (uint64_t)first, (uint64_t)(first + count) });
}

/* The first pass joins ranges that touch. Each later pass doubles the gap that it joins across. */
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

char *kp_pid_filter(const char *field, const kp_pids *tids, struct kp_pid_counter future)
{
	KP_AUTO_VEC kp_ranges ranges = { 0 };
	bool ok = !future.limit ||
		  (add_range(&ranges, future.last + 1, KP_FUTURE_TIDS) &&
		   add_range(&ranges, RESERVED_PIDS, future.last + KP_FUTURE_TIDS - future.limit));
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
	return kp_close_memstream(out, &text);
}
