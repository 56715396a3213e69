/* help.h - the text of --help, from the tables of subcommands, options, keys and formats. */
#ifndef KP_CMD_COMMON_HELP_H
#define KP_CMD_COMMON_HELP_H

#include "common/subcommands.h"
#include "report/output/writer.h"

void kp_write_help(const struct kp_subcommand *subcommand, struct kp_writer *page);

#endif
