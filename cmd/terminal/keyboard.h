/* keyboard.h - take single keys from the terminal, without showing them. */
#ifndef KP_CMD_TERMINAL_KEYBOARD_H
#define KP_CMD_TERMINAL_KEYBOARD_H

#include <stdbool.h>
#include <termios.h>

/* Zeroed, it has not been taken. */
struct kp_keyboard {
	bool taken;
	struct termios saved;
};

/* Does nothing unless stdin is a terminal, and kprof is in its foreground. */
void kp_keyboard_take(struct kp_keyboard *keyboard);
void kp_keyboard_release(struct kp_keyboard *keyboard);

/* Reads all that has been typed, and does not wait. True if that has one of the keys. */
bool kp_keyboard_has(const struct kp_keyboard *keyboard, const char *keys);

#endif
