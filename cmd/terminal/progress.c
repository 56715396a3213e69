#include "terminal/progress.h"

#include <poll.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "terminal/terminal.h"

enum {
	BAR_WIDTH = 20,
	LINE_SIZE = 128,
};

struct kp_progress_line kp_progress_line_make(bool wanted)
{
	return (struct kp_progress_line){ .enabled = wanted && isatty(STDERR_FILENO) };
}

static bool in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	return foreground > 0 && foreground != getpgrp();
}

/* After Ctrl-S, or on a connection that hangs, writing would hold up the run. */
static bool is_stalled(void)
{
	return poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, 0) != 1;
}

/* Leaves the cursor at the start of the line, so that other output writes over it. */
static void draw(struct kp_progress_line *line, const char *text)
{
	if (!line->enabled || in_background() || is_stalled())
		return;
	int width = (int)KP_MIN(strlen(text), kp_writer_for(stderr).width - 1);
	fprintf(stderr, "\r%-*.*s\r", line->drawn, width, text);
	line->drawn = width;
}

void kp_progress_line_erase(struct kp_progress_line *line)
{
	if (line->drawn)
		draw(line, "");
}

void kp_show_progress(void *line, const struct kp_progress *progress)
{
	const char *other = ((const struct kp_progress_line *)line)->activity;
	const char *activity = progress->sampling ? other ?: "Sampling" : "Waiting";
	char hits[LINE_SIZE / 2] = "";
	if (!other)
		snprintf(hits, sizeof hits, ", %s hits",
			 kp_format_count((double)progress->hits).text);
	char text[LINE_SIZE];
	if (progress->planned) {
		char bar[BAR_WIDTH + 1] = "";
		double done =
			kp_percent(KP_MIN(progress->elapsed, progress->planned), progress->planned);
		memset(bar, '#', (size_t)(done / 100 * BAR_WIDTH));
		snprintf(text, sizeof text, "%s [%-*s] %.1f of %g s%s; Ctrl-C ends it", activity,
			 BAR_WIDTH, bar, kp_seconds(progress->elapsed),
			 kp_seconds(progress->planned), hits);
	} else {
		snprintf(text, sizeof text, "%s for %.1f s%s; Ctrl-C gives the report", activity,
			 kp_seconds(progress->elapsed), hits);
	}
	draw(line, text);
}

void kp_show_lookup(void *line, const char *name, uint64_t bytes)
{
	/* The line is measured and cut by bytes. */
	KP_AUTO_FREE char *safe = kp_escaped(name, KP_ESCAPE_TO_ASCII);
	char text[LINE_SIZE];
	snprintf(text, sizeof text, "Finding functions: %s of code read in %s",
		 kp_format_bytes((double)bytes).text, safe ?: "");
	draw(line, text);
}
