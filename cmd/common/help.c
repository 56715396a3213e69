/* help.c - the text of --help. */
#include "base/macros.h"
#include "common/options.h"

enum {
	OPTION_WIDTH = 26
};

static const struct {
	unsigned int group; /* one or more */
	const char *title;  /* NULL for the target, whose title varies */
} groups[] = {
	{ KP_GROUP_TARGET | KP_GROUP_SCOPE, NULL },
	{ KP_GROUP_FILTER, "Filters" },
	{ KP_GROUP_TIME | KP_GROUP_INTERVAL | KP_GROUP_MEASURE | KP_GROUP_SAMPLING |
		  KP_GROUP_SERIES | KP_GROUP_WAITS,
	  "Measuring" },
	{ KP_GROUP_REPORT | KP_GROUP_CODE | KP_GROUP_BINS | KP_GROUP_DIFF, "Report" },
	{ KP_GROUP_SYMBOLS, "Symbols" },
	{ KP_GROUP_EVENTS, "Events" },
	{ KP_GROUP_OUTPUT | KP_GROUP_SAVE | KP_GROUP_ABOUT, "Output" },
};

static void write_usage(const struct kp_subcommand *subcommand, const char *lead, FILE *out)
{
	fprintf(out, "%-7skprof %s%s[OPTIONS]%s%s\n", lead, subcommand->name,
		*subcommand->name ? " " : "", *subcommand->operands ? " " : "",
		subcommand->operands);
}

static void write_option(const struct kp_option *option, bool as_filter, FILE *out)
{
	char form[2 * OPTION_WIDTH];
	char letter[] = { '-', option->letter, ',', '\0' };
	snprintf(form, sizeof form, "%3s --%s %s", option->letter ? letter : "", option->name,
		 option->value ?: "");
	fprintf(out, "  %-*s%s\n", OPTION_WIDTH, form,
		as_filter && option->help_for_files ? option->help_for_files : option->help);
}

static void write_choices(const struct kp_subcommand *subcommand, FILE *out)
{
	if (subcommand->groups & KP_GROUP_REPORT) {
		size_t column = (size_t)fprintf(out, "\nKeys:");
		for (const struct kp_key *key = kp_keys; key->name; key++) {
			if (column + strlen(key->name) >= KP_DEFAULT_WIDTH)
				column = (size_t)fprintf(out, "\n     ");
			column += (size_t)fprintf(out, " %s", key->name);
		}
	}
	fputs("\nFormats:", out);
	for (const struct kp_format *format = kp_formats; format->name; format++) {
		if (kp_subcommand_takes(subcommand, format))
			fprintf(out, " %s", format->name);
	}
	fputc('\n', out);
}

void kp_write_help(const struct kp_subcommand *subcommand, struct kp_writer *writer)
{
	write_usage(subcommand, "Usage:", writer->out);
	for (size_t i = 1; subcommand == kp_subcommands[0] && kp_subcommands[i]; i++)
		write_usage(kp_subcommands[i], "", writer->out);
	fprintf(writer->out, "\n%s\n", subcommand->summary);

	for (size_t i = 0; i < KP_COUNT(groups); i++) {
		if (!(subcommand->groups & groups[i].group))
			continue;
		if (groups[i].title)
			kp_writer_section(writer, "%s", groups[i].title);
		else
			kp_writer_section(writer, "Target (default: COMMAND and its descendants%s)",
					  subcommand->groups & KP_GROUP_SCOPE
						  ? ", else the whole system"
						  : "");
		for (const struct kp_option *option = kp_option_table; option->name; option++) {
			if (option->group & groups[i].group & subcommand->groups)
				write_option(option, groups[i].group == KP_GROUP_FILTER,
					     writer->out);
		}
	}
	if (subcommand->groups & KP_GROUP_OUTPUT)
		write_choices(subcommand, writer->out);
	kp_writer_section(writer, "Examples");
	fputs(subcommand->examples, writer->out);
}
