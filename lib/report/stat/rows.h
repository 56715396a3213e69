/* rows.h - write a series of readings: as rows that stream, as totals, or as a plot. */
#ifndef KP_REPORT_STAT_ROWS_H
#define KP_REPORT_STAT_ROWS_H

#include "profile/data/series.h"
#include "report/formats.h"

/* True if a column other than an event's has this name. */
bool kp_is_reading_column(const char *name);

/* Writes the readings that the series holds now; before the first of all, the header. A format that
 * does not stream must be given them all at once. */
int kp_write_readings(const struct kp_series *series, const struct kp_format *format, bool last,
		      struct kp_writer *page, struct kp_error *err);

/* What ends the text format: the totals and the notes. */
int kp_write_totals(const struct kp_series *series, struct kp_writer *page, struct kp_error *err);

/* A panel for each event, of its rate against time. */
int kp_plot_series(const struct kp_series *series, struct kp_writer *page, struct kp_error *err);

struct kp_notes kp_notes_of_series(const struct kp_series *series);

/* A count as people see it, and its unit, which may be "". A clock's is milliseconds. */
double kp_event_quantity(const struct kp_event *event, uint64_t count);
const char *kp_event_unit(const struct kp_event *event);

/* The same for a count over some time. A clock's rate is the number of CPUs that it kept busy. */
double kp_event_count_rate(const struct kp_event *event, uint64_t count, uint64_t time);
struct kp_number_text kp_event_count_rate_unit(const struct kp_event *event);

/* The rows of the text format. */
void kp_write_readings_text(const struct kp_series *series, struct kp_writer *page);

/* True if no reading has been handed on before those that the series holds. */
static inline bool kp_series_is_at_start(const struct kp_series *series)
{
	return series->readings == series->ticks.count;
}

#endif
