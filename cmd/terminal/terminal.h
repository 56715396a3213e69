/* terminal.h - what a stream can show, going by its terminal, COLUMNS, TERM and NO_COLOR. */
#ifndef KP_CMD_TERMINAL_TERMINAL_H
#define KP_CMD_TERMINAL_TERMINAL_H

#include "report/output/writer.h"

/* The width and colour that suit a stream. */
struct kp_writer kp_writer_for(FILE *stream);

/* True for a terminal that obeys escape sequences; and the lines that it has. */
bool kp_is_screen(FILE *stream);
size_t kp_height_of(FILE *stream);

#endif
