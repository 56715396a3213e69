/* interval_rows.h - the rows of one interval after another, each with the time at which it ended.
 */
#ifndef KP_REPORT_COMMANDS_INTERVAL_ROWS_H
#define KP_REPORT_COMMANDS_INTERVAL_ROWS_H

#include "report/commands/report.h"

/* What has been written so far. It starts zeroed, and holds no pointer, so processes can share it.
 */
struct kp_interval_output {
	uint64_t intervals, rows;
	uint64_t started, duration; /* as in struct kp_run */
	uint64_t hits, lost, unsampled;
};

/* Fails if the report is not one that can repeat. */
int kp_interval_output_check(const struct kp_report *report, struct kp_error *err);

/* The hits that a module must have for the names in it to show in a row. */
uint64_t kp_interval_output_fewest_hits(const struct kp_report *report,
					const struct kp_profile *profile);

/* `time` is in nanoseconds, on whatever clock the user chose. */
int kp_interval_output_write(struct kp_interval_output *stream, const struct kp_report *report,
			     const struct kp_view *view, uint64_t time, struct kp_writer *page,
			     struct kp_error *err);

/* Writes whatever follows the last interval, of which `run` is. */
int kp_interval_output_end(const struct kp_interval_output *stream, const struct kp_report *report,
			   const struct kp_run *run, struct kp_writer *page, struct kp_error *err);

/* Seconds, to the millisecond. */
struct kp_cell kp_interval_output_time(uint64_t time);

#endif
