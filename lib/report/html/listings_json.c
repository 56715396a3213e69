/* listings_json.c - the disassembly in the data of the html format. */
#include <inttypes.h>

#include "report/annotate/source_files.h"
#include "report/annotate/source_location.h"
#include "report/html/html.h"

/* These bound the size of the page, for each event. */
enum {
	MAX_LISTINGS = 300,
	MAX_COLD_INSTRUCTIONS = 20000,
	MAX_CALLS_WIDTH = 100,
};

struct emitter {
	const struct kp_section *section;
	struct kp_source_texts texts;
	size_t cold_left;
};

static void put_line(struct emitter *emitter, const struct kp_listing *listing,
		     const struct kp_line *line, const struct kp_line *previous)
{
	struct kp_writer *writer = emitter->section->writer;
	fputs(",\"line\":{\"file\":", writer->out);
	kp_put_html_string(line->file, writer);
	fprintf(writer->out, ",\"number\":%" PRIu32, line->number);
	if (line->inlined && !kp_in_same_call(line, previous)) {
		KP_AUTO_FREE char *calls = kp_describe_inlining(
			&emitter->section->view->profile->lines, line, MAX_CALLS_WIDTH);
		fputs(",\"calls\":", writer->out);
		kp_put_html_string(calls, writer);
	}
	/* A page may be sent to others, so it includes source text only with --annotate. */
	fputs(",\"text\":", writer->out);
	kp_put_html_string(emitter->section->view->options->annotate
				   ? kp_source_text_of(&emitter->texts, listing->module, line)
				   : NULL,
			   writer);
	fputc('}', writer->out);
}

/* Leaves the object open. */
static void put_instruction(const struct kp_listing *listing, const struct kp_listed_insn *insn,
			    struct kp_writer *writer)
{
	fprintf(writer->out, "{\"at\":\"0x%" PRIx64 "\",\"text\":", insn->address);
	kp_put_html_brief(insn->size ? insn->text : "(not known)", writer);
	if (insn->value.hits)
		fprintf(writer->out, ",\"hits\":%" PRIu64 ",\"percent\":%.4g", insn->value.hits,
			kp_percent(insn->value.weight, listing->value.weight));
	if (insn->shows_target) {
		fputs(",\"callee\":", writer->out);
		kp_put_html_string(insn->target, writer);
	} else if (insn->target) {
		fputs(",\"target\":", writer->out);
		kp_put_html_brief(insn->target, writer);
	}
	if (insn->jumps_to != KP_NONE)
		fprintf(writer->out, ",\"to\":\"0x%" PRIx64 "\"",
			listing->instructions.items[insn->jumps_to].address);
	if (insn->loops)
		fprintf(writer->out, ",\"loops\":%" PRIu32, insn->loops);
	fputs(insn->cold ? ",\"cold\":true" : "", writer->out);
	fputs(kp_insn_precedes_gap(listing, insn) ? ",\"gap\":true" : "", writer->out);
}

static void put_instructions(struct emitter *emitter, const struct kp_listing *listing)
{
	struct kp_writer *writer = emitter->section->writer;
	size_t cold = 0;
	KP_EACH(insn, &listing->instructions)
		cold += insn->cold;
	bool whole = cold <= emitter->cold_left;
	emitter->cold_left -= whole ? cold : 0;

	const struct kp_listed_insn *previous = NULL;
	size_t skipped = 0;
	KP_EACH(insn, &listing->instructions) {
		if (insn->cold && !whole && !insn->value.hits) {
			skipped++;
			continue;
		}
		fputs(previous ? ",\n" : "", writer->out);
		put_instruction(listing, insn, writer);
		if (skipped)
			fprintf(writer->out, ",\"skipped\":%zu", skipped);
		const struct kp_line *above = previous && previous->cold == insn->cold && !skipped
						      ? previous->line
						      : NULL;
		if (insn->line && insn->line != above)
			put_line(emitter, listing, insn->line, above);
		fputc('}', writer->out);
		previous = insn;
		skipped = 0;
	}
	fprintf(writer->out, "],\"skipped\":%zu", skipped);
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

/* Writes the index of each hot function's listing, and returns the number of listings. An inlined
 * function gets the listing of the host in which it has the most hits. */
static size_t put_hosts(const struct kp_section *section, const struct kp_groups *functions,
			uint32_t *hosts)
{
	const struct kp_profile *profile = section->view->profile;
	size_t count = 0;
	size_t shown = 0;
	KP_EACH(group, &functions->rows) {
		if (shown == MAX_LISTINGS || !group->value.hits ||
		    !kp_bin_function(profile, group->bin))
			continue;
		KP_AUTO_VEC kp_function_indices hottest = { 0 };
		section->writer->failed |= !kp_add_hosts(section->view, group->bin, 1, &hottest);
		if (!hottest.count)
			continue;
		size_t index = 0;
		while (index < count && hosts[index] != hottest.items[0])
			index++;
		if (index == count)
			hosts[count++] = hottest.items[0];
		fprintf(section->writer->out, "%s\"%" PRIu32 "\":%zu", shown++ ? "," : "",
			kp_bin_site(profile, group->bin)->function, index);
	}
	return count;
}

void kp_put_html_listings(const struct kp_section *section, const struct kp_groups *functions)
{
	struct kp_writer *writer = section->writer;
	uint32_t hosts[MAX_LISTINGS] = { 0 };
	fputs("\"listed\":{", writer->out);
	size_t count = put_hosts(section, functions, hosts);
	KP_AUTO(kp_listings_deinit) struct kp_listings listings = { 0 };
	struct kp_error err;
	/* The rest of the page is useful even if the listings fail. */
	bool failed =
		kp_listings_init(&listings, section->view, section->event, hosts, count, &err);

	struct emitter emitter = { section, .cold_left = MAX_COLD_INSTRUCTIONS };
	fputs("},\n\"listings\":[", writer->out);
	for (size_t i = 0; i < count; i++) {
		const struct kp_listing *listing = failed ? NULL : &listings.list.items[i];
		const char *problem = listing ? listing->problem : err.text;
		fprintf(writer->out, "%s{\"name\":", i ? ",\n" : "");
		kp_put_html_brief(section->view->profile->functions.items[hosts[i]].name, writer);
		fputs(",\"problem\":", writer->out);
		kp_put_html_string(problem, writer);
		if (listing && !problem) {
			fputs(",\"instructions\":[", writer->out);
			put_instructions(&emitter, listing);
			put_loops(listing, writer->out);
		}
		fputc('}', writer->out);
	}
	fputc(']', writer->out);
	kp_source_texts_deinit(&emitter.texts);
}
