/* options.h - the command line. One table drives parsing, --help, completion and the tests. */
#ifndef KP_CMD_COMMON_OPTIONS_H
#define KP_CMD_COMMON_OPTIONS_H

#include "common/subcommands.h"
#include "profile/data/series.h"
#include "profile/data/waits.h"
#include "report/commands/report.h"
#include "session/sample/samplers.h"

/* An option as the user wrote it: "-z" or "--zoom". */
struct kp_option_spelling {
	char text[32];
};

struct kp_given_option {
	const struct kp_option *option; /* NULL for an operand */
	struct kp_option_spelling spelling;
	const char *value; /* or NULL */
};

struct kp_options {
	const struct kp_subcommand *subcommand;
	KP_VEC(const char *) operands; /* without the subcommand's name */
	/* The words after "--", or NULL. If they are input files, they are in `operands` too. */
	char **command;
	char *command_line;
	const char *program;
	KP_VEC(struct kp_given_option) given; /* in order */

	struct kp_request request;
	kp_event_lists events;
	bool whole_system, kernel_only, user_only;
	uint64_t interval; /* 0 if none was given */
	const struct kp_clock *clock;
	bool per_cpu;
	struct kp_wait_options waits;
	struct kp_report report;
	const char *output, *save;
	bool has_fail_above;
	double fail_above;
	bool all_events;
	bool quiet, help, version;
};

struct kp_option {
	const char *name;
	char letter;        /* or 0 */
	unsigned int group; /* one or more */
	const char *value;  /* its name in --help, which selects its completion; NULL for a flag */
	const char *help;
	const char *help_for_files; /* replaces `help` where the option is a filter */
	int (*set)(struct kp_options *options, const char *value, struct kp_error *err);
	size_t offset; /* if `set` is NULL: the bool or string in kp_options to store to */
};

/* A row with no name ends the table. */
extern const struct kp_option kp_option_table[];

/* parse_args.c */
bool kp_subcommand_takes(const struct kp_subcommand *subcommand, const struct kp_format *format);
int kp_check_modes(const struct kp_options *options, struct kp_error *err);

/* Any failure is a usage error. Call kp_options_deinit() even after a failure. */
int kp_options_parse(struct kp_options *options, int argc, char **argv, struct kp_error *err);
void kp_options_deinit(struct kp_options *options);

/* help.c: writes --help, from the tables of subcommands, options, keys and formats. */
void kp_write_help(const struct kp_subcommand *subcommand, struct kp_writer *writer);

/* suggest_command.c: sets the view's `rerun`, for the "Next:" line. `saved` is the file that a live
 * run is saved to, or NULL. If memory runs out, the report suggests only options. */
void kp_suggest_command(struct kp_options *options, const char *saved);

#endif
