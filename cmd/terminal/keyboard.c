#include "terminal/keyboard.h"

#include <string.h>
#include <unistd.h>

/* From the background, to touch the terminal would stop kprof. */
static bool in_foreground(void)
{
	return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static bool take_keys_singly(const struct kp_keyboard *keyboard)
{
	struct termios modes = keyboard->saved;
	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	modes.c_cc[VMIN] = modes.c_cc[VTIME] = 0;
	return tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
}

void kp_keyboard_take(struct kp_keyboard *keyboard)
{
	keyboard->taken = in_foreground() && tcgetattr(STDIN_FILENO, &keyboard->saved) == 0 &&
			  take_keys_singly(keyboard);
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
	if (!keyboard->taken || !in_foreground() || !take_keys_singly(keyboard))
		return false;
	bool found = false;
	for (char key; read(STDIN_FILENO, &key, 1) == 1;)
		found |= key && strchr(keys, key);
	return found;
}
