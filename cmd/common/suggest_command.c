/* suggest_command.c - build the command that repeats this report. */
#include "base/text.h"
#include "common/options.h"

static bool is_replaced(const struct kp_option *option)
{
	return strcmp(option->name, "zoom") == 0 || strcmp(option->name, "annotate") == 0;
}

static char *join_head(const struct kp_options *options, const char *saved)
{
	KP_AUTO_VEC KP_VEC(const char *) words = { 0 };
	KP_AUTO_FREE char *path = NULL;
	/* A name that starts with a dash would be taken for an option. */
	if (saved && asprintf(&path, "%s%s", *saved == '-' ? "./" : "", saved) < 0)
		path = NULL;
	bool ok = kp_vec_push(&words, options->program);
	if (saved)
		ok = ok && path && kp_vec_push(&words, "report") && kp_vec_push(&words, path);
	KP_EACH(given, &options->given) {
		const struct kp_option *option = given->option;
		if ((option && is_replaced(option)) ||
		    (saved && !(option && option->group & KP_GROUP_REPORT)))
			continue;
		ok = ok && (!option || kp_vec_push(&words, given->spelling.text)) &&
		     (!given->value || kp_vec_push(&words, given->value));
	}
	return ok ? kp_shell_join(words.items, words.count) : NULL;
}

/* kprof wakeups needs root, and a target. */
static char *join_wakeups(const struct kp_options *options)
{
	KP_AUTO_VEC KP_VEC(const char *) words = { 0 };
	if (options->operands.count || kp_target_is_whole_system(&options->request.target))
		return NULL;
	bool ok = (!geteuid() || kp_vec_push(&words, "sudo")) &&
		  kp_vec_push(&words, options->program) && kp_vec_push(&words, "wakeups");
	KP_EACH(given, &options->given) {
		if (given->option && given->option->group & (KP_GROUP_TARGET | KP_GROUP_TIME))
			ok = ok && kp_vec_push(&words, given->spelling.text) &&
			     (!given->value || kp_vec_push(&words, given->value));
	}
	return ok ? kp_shell_join(words.items, words.count) : NULL;
}

void kp_suggest_command(struct kp_options *options, const char *saved)
{
	struct kp_rerun *rerun = &options->report.view.rerun;
	KP_EACH(operand, &options->operands) {
		if (strcmp(*operand, "-") == 0)
			return;
	}
	rerun->from_file = saved || options->operands.count;
	rerun->head = join_head(options, saved);
	if (!saved || !options->command)
		rerun->wakeups = join_wakeups(options);
	if (saved || !options->command || !*options->command)
		return;
	size_t count = 0;
	while (options->command[count])
		count++;
	KP_AUTO_FREE char *command = kp_shell_join((const char *const *)options->command, count);
	if (!command || asprintf(&rerun->tail, " -- %s", command) < 0) {
		rerun->tail = NULL;
		free(KP_TAKE(rerun->head));
		free(KP_TAKE(rerun->wakeups));
	}
}
