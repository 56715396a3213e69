/* The disassembly in the data of the html format. */
#include <inttypes.h>

#include "report/annotate/source_files.h"
#include "report/annotate/source_location.h"
#include "report/html/html.h"

/* These bound the size of the page, for each event. */
enum {
	MOST_LISTINGS = 300,
	MOST_COLD_INSTRUCTIONS = 20000,
	WIDEST_CALLS = 100,
};

struct writer {
	const struct kp_section *section;
	struct kp_source_texts texts;
	size_t cold_left;
};

static void put_line(struct writer *writer, const struct kp_listing *listing,
		     const struct kp_line *line, const struct kp_line *previous)
{
	struct kp_writer *page = writer->section->page;
	fputs(",\"line\":{\"file\":", page->out);
	kp_put_html_string(line->file, page);
	fprintf(page->out, ",\"number\":%" PRIu32, line->number);
	if (line->inlined && !kp_in_same_call(line, previous)) {
		KP_AUTO_FREE char *calls = kp_describe_calls(&writer->section->view->profile->lines,
							     line, WIDEST_CALLS);
		fputs(",\"calls\":", page->out);
		kp_put_html_string(calls, page);
	}
	/* A page is made to be sent to others, so it has source text only if that was asked for. */
	fputs(",\"text\":", page->out);
	kp_put_html_string(writer->section->view->options->annotate
				   ? kp_source_text_of(&writer->texts, listing->module, line)
				   : NULL,
			   page);
	fputc('}', page->out);
}

/* Leaves the object open. */
static void put_instruction(const struct kp_listing *listing, const struct kp_listed_insn *listed,
			    struct kp_writer *page)
{
	fprintf(page->out, "{\"at\":\"0x%" PRIx64 "\",\"text\":", listed->address);
	kp_put_html_brief(listed->size ? listed->text : "(not known)", page);
	if (listed->value.hits)
		fprintf(page->out, ",\"hits\":%" PRIu64 ",\"percent\":%.4g", listed->value.hits,
			kp_percent(listed->value.weight, listing->value.weight));
	if (listed->shows_target) {
		fputs(",\"callee\":", page->out);
		kp_put_html_string(listed->target, page);
	} else if (listed->target) {
		fputs(",\"target\":", page->out);
		kp_put_html_brief(listed->target, page);
	}
	if (listed->jumps_to != KP_NONE)
		fprintf(page->out, ",\"to\":\"0x%" PRIx64 "\"",
			listing->instructions.items[listed->jumps_to].address);
	if (listed->loops)
		fprintf(page->out, ",\"loops\":%" PRIu32, listed->loops);
	fputs(listed->cold ? ",\"cold\":true" : "", page->out);
	fputs(kp_listed_insn_ends_piece(listing, listed) ? ",\"gap\":true" : "", page->out);
}

static void put_instructions(struct writer *writer, const struct kp_listing *listing)
{
	struct kp_writer *page = writer->section->page;
	size_t cold = 0;
	KP_EACH(listed, &listing->instructions)
		cold += listed->cold;
	bool whole = cold <= writer->cold_left;
	writer->cold_left -= whole ? cold : 0;

	const struct kp_listed_insn *previous = NULL;
	size_t skipped = 0;
	KP_EACH(listed, &listing->instructions) {
		if (listed->cold && !whole && !listed->value.hits) {
			skipped++;
			continue;
		}
		fputs(previous ? ",\n" : "", page->out);
		put_instruction(listing, listed, page);
		if (skipped)
			fprintf(page->out, ",\"skipped\":%zu", skipped);
		const struct kp_line *above = previous && previous->cold == listed->cold && !skipped
						      ? previous->line
						      : NULL;
		if (listed->line && listed->line != above)
			put_line(writer, listing, listed->line, above);
		fputc('}', page->out);
		previous = listed;
		skipped = 0;
	}
	fprintf(page->out, "],\"skipped\":%zu", skipped);
}

static void put_loops(const struct kp_listing *listing, FILE *out)
{
	const struct kp_listed_insn *items = listing->instructions.items;
	const struct kp_loop *hottest = kp_hottest_loop(listing);
	const char *lead = "";
	fputs(",\"loops\":[", out);
	KP_EACH(loop, &listing->loops) {
		if (!loop->value.hits)
			continue;
		fprintf(out,
			"%s{\"first\":\"0x%" PRIx64 "\",\"last\":\"0x%" PRIx64
			"\",\"percent\":%.4g%s}",
			lead, items[loop->first].address, items[loop->last].address,
			kp_percent(loop->value.weight, listing->value.weight),
			loop == hottest ? ",\"hottest\":true" : "");
		lead = ",";
	}
	fputc(']', out);
}

/* Writes which listing each of the first functions is to show, and returns how many listings there
 * are. An inlined function shows the one in which it has the most hits. */
static size_t put_hosts(const struct kp_section *section, const struct kp_groups *functions,
			uint32_t *hosts)
{
	const struct kp_profile *profile = section->view->profile;
	size_t count = 0;
	size_t shown = 0;
	KP_EACH(row, &functions->rows) {
		if (shown == MOST_LISTINGS || !row->value.hits ||
		    !kp_bin_function(profile, row->bin))
			continue;
		KP_AUTO_VEC kp_function_indices hottest = { 0 };
		section->page->failed |= !kp_add_hosts(section->view, row->bin, 1, &hottest);
		if (!hottest.count)
			continue;
		size_t index = 0;
		while (index < count && hosts[index] != hottest.items[0])
			index++;
		if (index == count)
			hosts[count++] = hottest.items[0];
		fprintf(section->page->out, "%s\"%" PRIu32 "\":%zu", shown++ ? "," : "",
			kp_bin_site(profile, row->bin)->function, index);
	}
	return count;
}

void kp_put_html_listings(const struct kp_section *section, const struct kp_groups *functions)
{
	struct kp_writer *page = section->page;
	uint32_t hosts[MOST_LISTINGS] = { 0 };
	fputs("\"listed\":{", page->out);
	size_t count = put_hosts(section, functions, hosts);
	KP_AUTO(kp_listings_deinit) struct kp_listings listings = { 0 };
	struct kp_error err;
	/* The rest of the page is worth having without them. */
	bool failed =
		kp_listings_init(&listings, section->view, section->event, hosts, count, &err);

	struct writer writer = { section, .cold_left = MOST_COLD_INSTRUCTIONS };
	fputs("},\n\"listings\":[", page->out);
	for (size_t i = 0; i < count; i++) {
		const struct kp_listing *listing = failed ? NULL : &listings.list.items[i];
		const char *problem = listing ? listing->problem : err.text;
		fprintf(page->out, "%s{\"name\":", i ? ",\n" : "");
		kp_put_html_brief(section->view->profile->functions.items[hosts[i]].name, page);
		fputs(",\"problem\":", page->out);
		kp_put_html_string(problem, page);
		if (listing && !problem) {
			fputs(",\"instructions\":[", page->out);
			put_instructions(&writer, listing);
			put_loops(listing, page->out);
		}
		fputc('}', page->out);
	}
	fputc(']', page->out);
	kp_source_texts_deinit(&writer.texts);
}
