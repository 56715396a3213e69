#include "terminal/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/parse.h"

enum {
	NARROWEST_PAGE = 40,
	USUAL_HEIGHT = 24,
	WIDEST_PAGE = 10000,
};

static size_t width_of(int fd)
{
	struct winsize window;
	uint64_t columns;
	struct kp_error ignored;
	const char *setting = getenv("COLUMNS");
	if (setting && kp_parse_number(setting, 1, WIDEST_PAGE, &columns, &ignored) == 0)
		return columns;
	return ioctl(fd, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col
								    : KP_DEFAULT_WIDTH;
}

bool kp_is_screen(FILE *stream)
{
	const char *terminal = getenv("TERM");
	return isatty(fileno(stream)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

size_t kp_height_of(FILE *stream)
{
	struct winsize window;
	return ioctl(fileno(stream), TIOCGWINSZ, &window) == 0 && window.ws_row ? window.ws_row
										: USUAL_HEIGHT;
}

struct kp_writer kp_writer_for(FILE *stream)
{
	const char *no_colour = getenv("NO_COLOR");
	return (struct kp_writer){
		.out = stream,
		.width = KP_MAX(width_of(fileno(stream)), (size_t)NARROWEST_PAGE),
		.colour = kp_is_screen(stream) && !(no_colour && *no_colour),
	};
}
