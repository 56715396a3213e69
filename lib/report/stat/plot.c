/* plot.c - draw a series as an SVG plot, with one panel for each event.
 *
 * Where several readings fall on one pixel, the line is their mean and a band shows their range. A
 * spike stays visible, and the file stays small.
 */
#include <inttypes.h>
#include <math.h>

#include "base/macros.h"
#include "report/output/markup.h"
#include "report/stat/rows.h"

enum {
	LEFT = 110,
	PLOT_WIDTH = 1060,
	WIDTH = LEFT + PLOT_WIDTH + 30,
	TOP = 56,
	LINE_HEIGHT = 18,
	PANEL_HEIGHT = 190,
	PLOT_HEIGHT = 130,
	LEVELS = 4, /* the most grid lines above zero */
	MARKS = 10, /* the most marks on the time axis */
	LEGEND_WIDTH = 56,
	MAX_LEGEND_CPUS = 8, /* with more CPUs, only tooltips name the lines */
	HUE_STEP = 137,      /* the golden angle keeps any number of colours apart */
};

struct panel {
	const struct kp_series *series;
	size_t event;
	int base; /* the y coordinate of zero */
	double ceiling;
	struct kp_writer *writer;
};

/* The readings that end within one pixel. */
struct segment {
	double left, right;
	double min, mean, max;
	bool known;
};

static void put_text(struct kp_writer *writer, const char *class, double x, double y,
		     const char *text)
{
	fprintf(writer->out, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\">", class, x, y);
	kp_put_markup(text, writer);
	fputs("</text>\n", writer->out);
}

/* The smallest of 1, 2 or 5 times a power of ten that covers the range in `steps` steps. */
static double round_step(double range, int steps)
{
	double min = range > 0 ? range / steps : 1;
	double power = pow(10, floor(log10(min)));
	return power * (min <= power ? 1 : min <= 2 * power ? 2 : min <= 5 * power ? 5 : 10);
}

static struct kp_number_text step_label(double step, int index)
{
	return kp_format_fixed(step * index, (int)KP_MAX(-floor(log10(step) + 0.01), 0.0));
}

static double x_of(const struct kp_series *series, uint64_t elapsed)
{
	return LEFT + PLOT_WIDTH * kp_percent(elapsed, series->profile.run.duration) / 100;
}

static double y_of(const struct panel *panel, double rate)
{
	return panel->base - PLOT_HEIGHT * rate / panel->ceiling;
}

static struct segment next_segment(const struct panel *panel, size_t cpu, size_t *at)
{
	const struct kp_series *series = panel->series;
	const struct kp_event *event = &series->sampling->events[panel->event];
	const struct kp_tick *tick = &series->ticks.items[*at];
	struct segment segment = { .left = x_of(series, tick->elapsed - tick->length),
				   .min = INFINITY };
	uint64_t sum = 0;
	uint64_t time = 0;
	for (; *at < series->ticks.count && segment.right < segment.left + 1; ++*at, tick++) {
		const struct kp_count_delta *count =
			&kp_series_counts(series, *at, cpu)[panel->event];
		segment.right = x_of(series, tick->elapsed);
		if (!count->known)
			continue;
		double rate = kp_event_count_rate(event, count->value, tick->length);
		segment.min = fmin(segment.min, rate);
		segment.max = fmax(segment.max, rate);
		segment.known = true;
		sum += count->value;
		time += tick->length;
	}
	segment.mean = kp_event_count_rate(event, sum, time);
	return segment;
}

static void open_colour(size_t cpu, FILE *out)
{
	fprintf(out, "<g color=\"hsl(%zu,70%%,42%%)\">", (210 + cpu * HUE_STEP) % 360);
}

static void draw_line(const struct panel *panel, size_t cpu)
{
	const struct kp_series *series = panel->series;
	FILE *out = panel->writer->out;
	open_colour(cpu, out);
	if (series->options.per_cpu)
		fprintf(out, "<title>CPU %" PRIu32 "</title>", series->cpus.items[cpu]);
	fputs("<path class=\"band\" d=\"", out);
	for (size_t at = 0; at < series->ticks.count;) {
		struct segment part = next_segment(panel, cpu, &at);
		if (part.known && part.max > part.min)
			fprintf(out, "M%.1f %.1fH%.1fV%.1fH%.1fz", part.left, y_of(panel, part.max),
				part.right, y_of(panel, part.min), part.left);
	}
	fputs("\"/>\n<path class=\"line\" d=\"", out);
	bool joined = false;
	for (size_t at = 0; at < series->ticks.count;) {
		struct segment part = next_segment(panel, cpu, &at);
		if (part.known)
			fprintf(out, "%c%.1f %.1fH%.1f", joined ? 'L' : 'M', part.left,
				y_of(panel, part.mean), part.right);
		joined = part.known;
	}
	fputs("\"/></g>\n", out);
}

static void draw_axes(struct panel *panel)
{
	const struct kp_series *series = panel->series;
	struct kp_writer *writer = panel->writer;
	double max = 0;
	for (size_t cpu = 0; cpu < series->cpus.count; cpu++) {
		for (size_t at = 0; at < series->ticks.count;)
			max = fmax(max, next_segment(panel, cpu, &at).max);
	}
	double step = round_step(max, LEVELS);
	int levels = KP_MAX((int)ceil(max / step), 1);
	panel->ceiling = levels * step;
	for (int level = 0; level <= levels; level++) {
		double y = y_of(panel, level * step);
		fprintf(writer->out, "<path class=\"rule\" d=\"M%d %.1fh%d\"/>", LEFT, y,
			PLOT_WIDTH);
		put_text(writer, "level", LEFT - 6, y + 4, step_label(step, level).text);
	}
	double seconds = kp_seconds(series->profile.run.duration);
	step = round_step(seconds, MARKS);
	for (int mark = 0; mark * step <= seconds; mark++) {
		double x = x_of(series, (uint64_t)(mark * step * (double)KP_SECOND));
		fprintf(writer->out, "<path class=\"rule\" d=\"M%.1f %dv%d\"/>", x, panel->base,
			-PLOT_HEIGHT);
		put_text(writer, "mark", x, panel->base + LINE_HEIGHT, step_label(step, mark).text);
	}
}

static void draw_gaps(const struct panel *panel)
{
	fputs("<path class=\"missed\" d=\"", panel->writer->out);
	double drawn = 0;
	KP_EACH(tick, &panel->series->ticks) {
		double left = x_of(panel->series, tick->elapsed - tick->length);
		double right = x_of(panel->series, tick->elapsed);
		if (!tick->missed || right <= drawn)
			continue;
		drawn = fmax(right, left + 1);
		fprintf(panel->writer->out, "M%.1f %dH%.1f", left, panel->base + 3, drawn);
	}
	fputs("\"><title>Missed ticks</title></path>\n", panel->writer->out);
}

static void draw_panel(struct panel *panel)
{
	const struct kp_event *event = &panel->series->sampling->events[panel->event];
	char title[2 * KP_EVENT_NAME_SIZE];
	snprintf(title, sizeof title, "%s (%s)", event->name, kp_event_count_rate_unit(event).text);
	put_text(panel->writer, "title", LEFT, panel->base - PLOT_HEIGHT - 10, title);
	draw_axes(panel);
	for (size_t cpu = 0; cpu < panel->series->cpus.count; cpu++)
		draw_line(panel, cpu);
	draw_gaps(panel);
}

static void draw_heading(const struct kp_series *series, struct kp_writer *writer)
{
	const struct kp_run *run = &series->profile.run;
	char text[1024];
	snprintf(text, sizeof text, "%s: %s, %s", run->host, run->target,
		 kp_format_time(run->duration).text);
	put_text(writer, "title", LEFT, 22, text);
	const struct kp_tick *first = series->ticks.items;
	const struct kp_clock *clock = series->options.clock;
	if (clock && first)
		snprintf(text, sizeof text, "Seconds since %s on the %s clock",
			 kp_format_cell(kp_decimal_cell(first->time - first->elapsed, 9)).text,
			 clock->name);
	put_text(writer, "plain", LEFT, 22 + LINE_HEIGHT,
		 clock && first ? text : "Seconds since the start");
	size_t cpu_count = series->cpus.count;
	for (size_t cpu = 0;
	     series->options.per_cpu && cpu_count <= MAX_LEGEND_CPUS && cpu < cpu_count; cpu++) {
		snprintf(text, sizeof text, "CPU %" PRIu32, series->cpus.items[cpu]);
		open_colour(cpu, writer->out);
		put_text(writer, "key",
			 LEFT + PLOT_WIDTH - (double)((cpu_count - cpu) * LEGEND_WIDTH),
			 22 + LINE_HEIGHT, text);
		fputs("</g>", writer->out);
	}
}

int kp_plot_series(const struct kp_series *series, struct kp_writer *writer, struct kp_error *err)
{
	KP_AUTO(kp_notes_deinit) struct kp_notes notes = kp_notes_of_series(series);
	writer->failed |= notes.failed;
	int bottom = TOP + (int)series->sampling->event_count * PANEL_HEIGHT;
	int height = bottom + (int)(notes.list.count + 1) * LINE_HEIGHT;
	fprintf(writer->out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
		"viewBox=\"0 0 %d %d\">\n"
		"<style>text{font:12px sans-serif;fill:#333}.title{font-weight:bold;font-size:14px}"
		".level{text-anchor:end}.mark{text-anchor:middle}.rule{stroke:#ddd}"
		".line{fill:none;stroke:currentColor}.band{fill:currentColor;opacity:.25}"
		".missed{stroke:#d22;stroke-width:4}.key{fill:currentColor}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		WIDTH, height, WIDTH, height);
	draw_heading(series, writer);
	for (size_t i = 0; i < series->sampling->event_count; i++) {
		int base = TOP + (int)(i + 1) * PANEL_HEIGHT - (PANEL_HEIGHT - PLOT_HEIGHT) / 2;
		draw_panel(&(struct panel){
			.series = series, .event = i, .base = base, .writer = writer });
	}
	KP_EACH(note, &notes.list)
		put_text(writer, "plain", LEFT, bottom += LINE_HEIGHT, note->text);
	fputs("</svg>\n", writer->out);
	return kp_writer_check(writer, err);
}
