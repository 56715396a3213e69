#include "common/messages.h"

#include "base/text.h"
#include "common/subcommands.h"
#include "terminal/terminal.h"

void kp_print_note(const char *text, const char *advice)
{
	/* The message stays on one line, so that it can be found in logs. */
	fputs("kprof: ", stderr);
	kp_put_escaped(text, KP_ESCAPE_CONTROLS, stderr);
	fputc('\n', stderr);
	struct kp_writer writer = kp_writer_for(stderr);
	if (advice)
		kp_writer_advise(&writer, 2, advice);
}

int kp_print_notes(const struct kp_notes *notes, struct kp_error *err)
{
	KP_EACH(note, &notes->list)
		kp_print_note(note->text, note->advice);
	return notes->failed ? kp_no_memory(err) : 0;
}

int kp_print_failure(const struct kp_error *err)
{
	kp_print_note(err->text, err->hint);
	return KP_EXIT_FAILURE;
}

int kp_print_misuse(const struct kp_error *err)
{
	kp_print_note(err->text, *err->hint ? err->hint : "Try: kprof --help");
	return KP_EXIT_USAGE;
}
