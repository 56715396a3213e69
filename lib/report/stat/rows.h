/* rows.h - write the series of kprof stat: as rows, as totals, or as a plot. */
#ifndef KP_REPORT_STAT_ROWS_H
#define KP_REPORT_STAT_ROWS_H

#include "profile/data/series.h"
#include "report/formats.h"

/* True if an event of this name would clash with another column. */
bool kp_is_reading_column(const char *name);

/* Writes the readings that the series holds now, as one batch. `last` says that no batch follows. A
 * plot must be given all the readings at once. */
int kp_write_readings(const struct kp_series *series, const struct kp_format *format, bool last,
		      struct kp_writer *writer, struct kp_error *err);

/* plot.c: draws each event's rate against time. */
int kp_plot_series(const struct kp_series *series, struct kp_writer *writer, struct kp_error *err);

/* text.c: the rows of the text format, and the totals and notes that end it. */
void kp_write_readings_text(const struct kp_series *series, struct kp_writer *writer);
int kp_write_totals(const struct kp_series *series, struct kp_writer *writer, struct kp_error *err);
struct kp_notes kp_notes_of_series(const struct kp_series *series);

/* text.c: the rate of a count over `time` ns. A clock's rate is the number of busy CPUs. */
double kp_event_count_rate(const struct kp_event *event, uint64_t count, uint64_t time);
struct kp_number_text kp_event_count_rate_unit(const struct kp_event *event);

/* True if the series still holds its first reading, so that no batch has been written. */
static inline bool kp_series_is_at_start(const struct kp_series *series)
{
	return series->readings == series->ticks.count;
}

#endif
