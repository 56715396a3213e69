#include "terminal/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/parse.h"

enum {
	MIN_WIDTH = 40,
	DEFAULT_HEIGHT = 24,
	MAX_WIDTH = 10000,
};

static size_t width_of(int fd)
{
	struct winsize window;
	uint64_t columns;
	struct kp_error ignored;
	const char *setting = getenv("COLUMNS");
	if (setting && kp_parse_number(setting, 1, MAX_WIDTH, &columns, &ignored) == 0)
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
										: DEFAULT_HEIGHT;
}

struct kp_writer kp_writer_for(FILE *stream)
{
	const char *no_colour = getenv("NO_COLOR");
	return (struct kp_writer){
		.out = stream,
		.width = KP_MAX(width_of(fileno(stream)), (size_t)MIN_WIDTH),
		.colour = kp_is_screen(stream) && !(no_colour && *no_colour),
	};
}

/* A background process that used the terminal would be stopped by SIGTTIN or SIGTTOU. */
static bool in_foreground(void)
{
	return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static bool set_cbreak_mode(const struct kp_keyboard *keyboard)
{
	struct termios modes = keyboard->saved;
	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	modes.c_cc[VMIN] = modes.c_cc[VTIME] = 0;
	return tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
}

void kp_keyboard_take(struct kp_keyboard *keyboard)
{
	keyboard->taken = in_foreground() && tcgetattr(STDIN_FILENO, &keyboard->saved) == 0 &&
			  set_cbreak_mode(keyboard);
}

void kp_keyboard_release(struct kp_keyboard *keyboard)
{
	if (keyboard->taken && in_foreground())
		tcsetattr(STDIN_FILENO, TCSANOW, &keyboard->saved);
	keyboard->taken = false;
}

bool kp_keyboard_has(const struct kp_keyboard *keyboard, const char *keys)
{
	/* After Ctrl-Z and fg, the shell has put its own modes back. */
	if (!keyboard->taken || !in_foreground() || !set_cbreak_mode(keyboard))
		return false;
	bool found = false;
	for (char key; read(STDIN_FILENO, &key, 1) == 1;)
		found |= key && strchr(keys, key);
	return found;
}
