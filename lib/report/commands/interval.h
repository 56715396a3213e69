/* interval.h - the output of -I: a stream of rows (interval_rows.c), or a redrawn screen. */
#ifndef KP_REPORT_COMMANDS_INTERVAL_H
#define KP_REPORT_COMMANDS_INTERVAL_H

#include "report/commands/report.h"

/* The totals written so far. It starts zeroed, and has no pointers, so processes can share it. */
struct kp_interval_output {
	uint64_t intervals, rows;
	uint64_t started, duration; /* as in struct kp_run */
	uint64_t hits, lost, unsampled;
};

/* Fails if the report's options cannot go with -I. */
int kp_interval_output_check(const struct kp_report *report, struct kp_error *err);

/* A module with fewer hits than this need not be symbolized, since no row would show its names. */
uint64_t kp_interval_output_min_hits(const struct kp_report *report,
				     const struct kp_profile *profile);

/* `time` is in nanoseconds, on whatever clock the user chose. */
int kp_interval_output_write(struct kp_interval_output *stream, const struct kp_report *report,
			     const struct kp_view *view, uint64_t time, struct kp_writer *writer,
			     struct kp_error *err);

/* Ends the stream. `run` is the last interval. */
int kp_interval_output_end(const struct kp_interval_output *stream, const struct kp_report *report,
			   const struct kp_run *run, struct kp_writer *writer,
			   struct kp_error *err);

/* Seconds, to the millisecond. */
struct kp_cell kp_interval_output_time(uint64_t time);

/* interval_screen.c: draws one interval over the previous interval. The writer must be a terminal
 * with `height` lines. `advice` ends the first line. */
int kp_draw_screen(const struct kp_report *report, const struct kp_view *view, size_t height,
		   const char *advice, struct kp_writer *writer, struct kp_error *err);

#endif
