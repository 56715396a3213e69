/* suggest_command.h - the command that gives the same report again, for the report to add a zoom
 * to. */
#ifndef KP_CMD_COMMON_SUGGEST_COMMAND_H
#define KP_CMD_COMMON_SUGGEST_COMMAND_H

#include "common/options.h"

/* Sets it in the options' view. `saved` is the file that a live run has just been saved to, or
 * NULL. If memory runs out, the report does without. */
void kp_suggest_command(struct kp_options *options, const char *saved);

#endif
