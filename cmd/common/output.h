/* output.h - where a result goes: a file, or stdout.
 *
 * A file is opened before the work starts, so that a bad path costs no time; but it is emptied only
 * when there is something to put in it.
 */
#ifndef KP_CMD_COMMON_OUTPUT_H
#define KP_CMD_COMMON_OUTPUT_H

#include "report/output/writer.h"

struct kp_options;

struct kp_output {
	const char *path; /* NULL for a standard stream */
	FILE *stream;
	bool remove;   /* it was created here, and has nothing in it */
	bool shared;   /* it is the file that stderr goes to, and so is never emptied */
	bool unwanted; /* nothing is to be written */
};

/* True for "-", and for any name of the file that stdout goes to. */
bool kp_is_stdout(const char *path);

/* The first is for stdout or stderr. The second follows -o, and refuses a file that is to be read.
 * Whatever the outcome, the output must be released. */
int kp_output_init(struct kp_output *output, FILE *standard, struct kp_error *err);
int kp_output_open(struct kp_output *output, const struct kp_options *options,
		   struct kp_error *err);
void kp_output_deinit(struct kp_output *output);

bool kp_output_is(const struct kp_output *output, const char *path);

/* A descriptor that poll() finds in error once nobody reads the output; or -1. */
int kp_output_watch(const struct kp_output *output);

/* If nobody reads the output any more, turns it to stderr. */
void kp_output_redirect_if_unread(struct kp_output *output);

int kp_output_begin(struct kp_output *output, struct kp_writer *page, struct kp_error *err);

/* For output that is written while a run lasts. After the first, a pipe that nobody reads no longer
 * ends kprof at once, so that it can end its command: the second fails with errnum EPIPE instead.
 */
void kp_output_defer_sigpipe(void);
int kp_output_flush(struct kp_output *output, struct kp_error *err);

/* Fails if anything could not be written; but if the reader has gone, ends kprof quietly. */
int kp_output_end(struct kp_output *output, struct kp_error *err);

/* Ends kprof as a closed pipe ends any filter. */
_Noreturn void kp_exit_unread(void);

#endif
