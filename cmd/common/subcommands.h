/* subcommands.h - the table of subcommands. Each is defined in its own file in cmd/. */
#ifndef KP_CMD_COMMON_SUBCOMMANDS_H
#define KP_CMD_COMMON_SUBCOMMANDS_H

#include <stddef.h>

struct kp_options;

enum kp_exit_status {
	KP_EXIT_OK,
	KP_EXIT_FAILURE,
	KP_EXIT_USAGE,
	KP_EXIT_GREW, /* diff --fail-above */
};

/* Each option belongs to one or two groups, and each subcommand takes some groups. */
enum kp_option_group {
	KP_GROUP_TARGET = 1 << 0,
	KP_GROUP_SCOPE = 1 << 1, /* the whole system, some CPUs, or one mode */
	KP_GROUP_TIME = 1 << 2,
	KP_GROUP_MEASURE = 1 << 3, /* which events */
	KP_GROUP_FILTER = 1 << 4,  /* the options above that also apply to files */
	KP_GROUP_INTERVAL = 1 << 5,
	KP_GROUP_SAMPLING = 1 << 6,
	KP_GROUP_SERIES = 1 << 7,
	KP_GROUP_WAITS = 1 << 8,
	KP_GROUP_BINS = 1 << 9,
	KP_GROUP_REPORT = 1 << 10,
	KP_GROUP_CODE = 1 << 11, /* report options that diff lacks */
	KP_GROUP_DIFF = 1 << 12,
	KP_GROUP_SYMBOLS = 1 << 13,
	KP_GROUP_EVENTS = 1 << 14,
	KP_GROUP_SAVE = 1 << 15,
	KP_GROUP_OUTPUT = 1 << 16,
	KP_GROUP_ABOUT = 1 << 17, /* output options that need no result */
};

struct kp_subcommand {
	const char *name; /* "" for sampling, the default */
	const char *operands, *summary, *examples;
	size_t files; /* how many leading operands, at most, are input files */
	unsigned int groups;
	unsigned int formats; /* it takes row formats, and formats with these capabilities */
	int (*run)(struct kp_options *options); /* returns the exit status */
};

/* The first is the default. NULL ends the table. */
extern const struct kp_subcommand *const kp_subcommands[];

extern const struct kp_subcommand kp_sample_subcommand;
extern const struct kp_subcommand kp_report_subcommand;
extern const struct kp_subcommand kp_diff_subcommand;
extern const struct kp_subcommand kp_symbols_subcommand;
extern const struct kp_subcommand kp_wakeups_subcommand;
extern const struct kp_subcommand kp_stat_subcommand;
extern const struct kp_subcommand kp_events_subcommand;
extern const struct kp_subcommand kp_doctor_subcommand;
extern const struct kp_subcommand kp_completion_subcommand;

#endif
