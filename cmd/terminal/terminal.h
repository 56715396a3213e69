/* terminal.h - the size, colour and keyboard of the terminal. */
#ifndef KP_CMD_TERMINAL_TERMINAL_H
#define KP_CMD_TERMINAL_TERMINAL_H

#include <termios.h>

#include "report/output/writer.h"

/* The width and colour that suit a stream, according to its terminal, COLUMNS, TERM and NO_COLOR.
 */
struct kp_writer kp_writer_for(FILE *stream);

/* True for a terminal that obeys escape sequences. */
bool kp_is_screen(FILE *stream);
size_t kp_height_of(FILE *stream); /* in lines */

/* Reads single keys from the terminal, without echo. It starts zeroed. */
struct kp_keyboard {
	bool taken;
	struct termios saved;
};

/* Does nothing unless stdin is a terminal, and kprof is in its foreground. */
void kp_keyboard_take(struct kp_keyboard *keyboard);
void kp_keyboard_release(struct kp_keyboard *keyboard);

/* Reads all pending input, without waiting. True if the input includes one of the keys. */
bool kp_keyboard_has(const struct kp_keyboard *keyboard, const char *keys);

#endif
