/* messages.h - print notes and errors on stderr. Only the progress line is printed elsewhere. */
#ifndef KP_CMD_COMMON_MESSAGES_H
#define KP_CMD_COMMON_MESSAGES_H

#include "report/notes/notes.h"

/* `advice` may be NULL. */
void kp_print_note(const char *text, const char *advice);

/* Fails if the notes are incomplete, because memory ran out. */
int kp_print_notes(const struct kp_notes *notes, struct kp_error *err);

/* Each prints the error with its remedy, and returns the exit status. */
int kp_print_failure(const struct kp_error *err);
int kp_print_misuse(const struct kp_error *err);

#endif
