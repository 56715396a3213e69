/* completion.c - kprof completion SHELL: print a script that completes kprof's command lines.
 *
 * Each shell's logic is in completion/. The tables that are inserted are the same for both shells.
 */
#include "base/embedded.h"
#include "base/macros.h"
#include "base/text.h"
#include "common/messages.h"
#include "common/options.h"
#include "common/output.h"

#define TABLES_MARKER "# TABLES\n"

extern const struct kp_embedded kp_completion_kprof_bash, kp_completion_kprof_zsh;

static const struct {
	const char *name;
	const struct kp_embedded *script;
} shells[] = {
	{ "bash", &kp_completion_kprof_bash },
	{ "zsh", &kp_completion_kprof_zsh },
};

static void put_word(const char *word, FILE *out)
{
	fputc(' ', out);
	kp_put_shell_word(word, out);
}

static void write_subcommands(FILE *out)
{
	fputs("\tsubcommands=(\n", out);
	for (const struct kp_subcommand *const *each = kp_subcommands + 1; *each; each++) {
		char clause[2 * KP_DEFAULT_WIDTH];
		snprintf(clause, sizeof clause, "%.*s", (int)strcspn((*each)->summary, ",.;:\n"),
			 (*each)->summary);
		fprintf(out, "\t\t%s", (*each)->name);
		put_word(clause, out);
		fputc('\n', out);
	}
	fputs("\t)\n", out);
}

/* Lists the choices for a kind of value, if they are the same on every machine. */
static void write_choices(const struct kp_subcommand *subcommand, const char *value, FILE *out)
{
	fputs(" '", out);
	if (strcmp(value, "FORMAT") == 0) {
		for (const struct kp_format *format = kp_formats; format->name; format++) {
			if (kp_subcommand_takes(subcommand, format))
				fprintf(out, "%s ", format->name);
		}
	} else if (strcmp(value, "KEY,...") == 0) {
		for (const struct kp_key *key = kp_keys; key->name; key++)
			fprintf(out, "%s ", key->name);
	} else if (strcmp(value, "CLOCK") == 0) {
		for (const struct kp_clock *clock = kp_clocks; clock->name; clock++)
			fprintf(out, "%s ", clock->name);
	} else if (strcmp(value, "SAMPLER") == 0) {
		for (const struct kp_sampler_type *type = kp_samplers; type->name; type++)
			fprintf(out, "%s ", type->name);
	}
	fputc('\'', out);
}

static void write_option(const struct kp_subcommand *subcommand, const struct kp_option *option,
			 FILE *out)
{
	bool as_filter = subcommand->groups & KP_GROUP_FILTER && option->help_for_files;
	fprintf(out, "\t\t\t--%s", option->name);
	put_word(option->letter ? (char[]){ '-', option->letter, '\0' } : "", out);
	put_word(option->value ?: "", out);
	write_choices(subcommand, option->value ?: "", out);
	put_word(as_filter ? option->help_for_files : option->help, out);
	fputc('\n', out);
}

static void write_tables(FILE *out)
{
	fputs("# Sets subcommands (name, summary) and, for the one given, operands and rows "
	      "(option,\n"
	      "# letter, kind of value, choices, help).\n"
	      "_kprof_tables() {\n",
	      out);
	write_subcommands(out);
	fputs("\tcase $1 in\n", out);
	for (const struct kp_subcommand *const *each = kp_subcommands; *each; each++) {
		fprintf(out, "\t'%s')\n\t\toperands=", (*each)->name);
		kp_put_shell_word((*each)->operands, out);
		fputs("\n\t\trows=(\n", out);
		for (const struct kp_option *option = kp_option_table; option->name; option++) {
			if (option->group & (*each)->groups)
				write_option(*each, option, out);
		}
		fputs("\t\t)\n\t\t;;\n", out);
	}
	fputs("\tesac\n}\n", out);
}

static const char *find_script(const struct kp_options *options, struct kp_error *err)
{
	bool one = options->operands.count == 1 && !options->command;
	for (size_t i = 0; one && i < KP_COUNT(shells); i++) {
		if (strcmp(shells[i].name, options->operands.items[0]) == 0)
			return shells[i].script->text;
	}
	if (one)
		kp_error_set(err, 0, "there is no completion for '%s'", options->operands.items[0]);
	else
		kp_error_set(err, 0, "kprof completion takes the name of one shell");
	kp_hint(err, "The shells are:");
	for (size_t i = 0; i < KP_COUNT(shells); i++)
		kp_hint_append(err, shells[i].name);
	return NULL;
}

static int run(struct kp_options *options)
{
	struct kp_error err;
	const char *script = find_script(options, &err);
	if (!script)
		return kp_print_misuse(&err);

	KP_AUTO(kp_output_deinit) struct kp_output output = { 0 };
	struct kp_writer writer;
	if (kp_output_init(&output, stdout, &err) || kp_output_begin(&output, &writer, &err))
		return kp_print_failure(&err);
	const char *marker = strstr(script, TABLES_MARKER);
	fwrite(script, 1, (size_t)(marker - script), writer.out);
	write_tables(writer.out);
	fputs(marker + strlen(TABLES_MARKER), writer.out);
	return kp_output_end(&output, &err) ? kp_print_failure(&err) : KP_EXIT_OK;
}

const struct kp_subcommand kp_completion_subcommand = {
	.name = "completion",
	.operands = "bash|zsh",
	.summary = "Print the script with which a shell completes kprof's command lines.\n"
		   "An installed kprof has both in place already.",
	.examples = "  source <(kprof completion bash)\n"
		    "  kprof completion zsh > ~/.zfunc/_kprof\n",
	.groups = KP_GROUP_ABOUT,
	.run = run,
};
