/* symbols.c - kprof symbols: list the functions of a file, or the function at each address. */

#include "report/commands/symbols.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"
#include "common/messages.h"
#include "common/options.h"
#include "common/output.h"
#include "symbolize/client.h"
#include "terminal/progress.h"

#define SEPARATORS " \t\r\n,;"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int add_addresses(struct kp_lookup *lookup, char *text, struct kp_error *err)
{
	for (const char *word; (word = strtok_r(text, SEPARATORS, &text));) {
		struct kp_address_query query = { 0 };
		if (kp_parse_address(word, &query.address, err))
			return -1;
		if (!kp_vec_push(&lookup->queries, query))
			return kp_no_memory(err);
	}
	return 0;
}

static int read_addresses(struct kp_lookup *lookup, struct kp_error *err)
{
	KP_AUTO_FREE char *line = NULL;
	size_t size = 0;
	ssize_t length;
	for (size_t number = 1; (length = getline(&line, &size, stdin)) >= 0; number++) {
		size_t skipped =
			kp_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
		if (strlen(line) != (size_t)length)
			return kp_fail(err, 0, "standard input, line %zu: it is not UTF-8 text",
				       number);
		if (add_addresses(lookup, line + skipped, err))
			return kp_fail_prefix(err, "standard input, line %zu", number);
	}
	return ferror(stdin) ? kp_fail(err, errno, "cannot read standard input") : 0;
}

static int read_operands(const struct kp_options *options, struct kp_lookup *lookup,
			 struct kp_error *err)
{
	if (!options->operands.count)
		return kp_fail(err, 0, "kprof symbols needs a file");
	lookup->whole = options->operands.count == 1;
	for (size_t i = 1; i < options->operands.count; i++) {
		KP_AUTO_FREE char *operand = strdup(options->operands.items[i]);
		if (!operand)
			return kp_no_memory(err);
		if (strcmp(operand, "-") == 0 ? read_addresses(lookup, err)
					      : add_addresses(lookup, operand, err))
			return -1;
	}
	return 0;
}

/* A mismatched --debug-file is an error. A mismatched file that the search found is only a note. */
static int find_debug_file(const struct kp_options *options, const char *path,
			   struct kp_lookup *lookup, struct kp_error *err)
{
	KP_AUTO(kp_debug_search_deinit) struct kp_debug_search search;
	if (kp_debug_search_init(&search, &options->request.debug_paths, err))
		return -1;
	struct kp_error warning;
	lookup->debug = kp_debug_find(&search, lookup->elf, path, NULL, NULL, &warning);
	KP_EACH(given, &search.given) {
		if (!lookup->debug && !given->used && given->build_id.size &&
		    kp_build_id_equal(&given->build_id, &lookup->elf->build_id))
			return kp_fail(err, 0, "%s", warning.text);
	}
	if (warning.text[0] && !options->quiet)
		kp_print_note(warning.text, NULL);

	bool any_used = false;
	KP_EACH(given, &search.given)
		any_used |= given->used;
	if (any_used || !search.given.count)
		return 0;
	kp_debug_mismatch(search.given.items->path, &search.given.items->build_id, path,
			  &lookup->elf->build_id, err);
	return -1;
}

static int look_up(const struct kp_options *options, struct kp_lookup *lookup,
		   struct kp_strings *strings, struct kp_symbols_listing *listing,
		   struct kp_error *err)
{
	char resolved[PATH_MAX];
	const char *path = realpath(listing->path, resolved) ?: listing->path;
	lookup->elf = kp_elf_open(listing->path, err);
	if (!lookup->elf || find_debug_file(options, path, lookup, err))
		return -1;
	listing->build_id = lookup->elf->build_id;
	lookup->name = kp_base_name(listing->path);

	KP_AUTO(kp_progress_line_erase)
	struct kp_progress_line line = kp_progress_line_make(!options->quiet);
	kp_lookups_run(lookup, 1, NULL, strings,
		       (struct kp_lookup_progress){ kp_show_lookup, &line });
	if (lookup->failed)
		return kp_fail(err, 0, "cannot list %s: %s", listing->path, lookup->problem);
	return 0;
}

static int list(const struct kp_options *options, struct kp_lookup *lookup,
		struct kp_strings *strings, struct kp_error *err)
{
	struct kp_symbols_listing listing = { .path = options->operands.items[0],
					      .lookup = lookup };
	KP_AUTO(kp_output_deinit) struct kp_output output;
	struct kp_writer writer;
	if (kp_output_open(&output, options, err) ||
	    look_up(options, lookup, strings, &listing, err) ||
	    kp_output_begin(&output, &writer, err))
		return -1;
	struct kp_rows rows = kp_symbols_rows(&listing);
	if (kp_write_rows(options->report.format, &rows, &writer, err) ||
	    kp_output_end(&output, err))
		return -1;

	if (lookup->problem && !options->quiet) {
		struct kp_error note;
		kp_error_set(&note, 0, "some names may be missing from %s: %s", listing.path,
			     lookup->problem);
		kp_print_note(note.text, NULL);
	}
	return 0;
}

static int run(struct kp_options *options)
{
	struct kp_error err;
	KP_AUTO(kp_lookup_deinit) struct kp_lookup lookup = { .kind = KP_LOOKUP_BINARY };
	if (read_operands(options, &lookup, &err))
		return kp_print_misuse(&err);

	struct kp_strings *strings = kp_strings_create();
	int status = strings ? list(options, &lookup, strings, &err) : kp_no_memory(&err);
	kp_strings_destroy(strings);
	return status ? kp_print_failure(&err) : KP_EXIT_OK;
}

const struct kp_subcommand kp_symbols_subcommand = {
	.name = "symbols",
	.operands = "FILE [ADDR...]",
	.summary = "List the functions of a binary, those without symbols too; or give the one at\n"
		   "each hexadecimal link-time address. An ADDR of - reads addresses from stdin.",
	.examples = "  kprof symbols /usr/bin/gzip\n"
		    "  kprof symbols libfoo.so 0x4bb0 5c10\n"
		    "  cut -f1 crash.txt | kprof symbols -f tsv libfoo.so -\n",
	.files = 1,
	.groups = KP_GROUP_SYMBOLS | KP_GROUP_OUTPUT,
	.run = run,
};
