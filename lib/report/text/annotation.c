/* annotation.c - the text of --annotate: instructions and their hits, between source lines. */
#include <inttypes.h>

#include "base/macros.h"
#include "base/text.h"
#include "report/annotate/loop_arrows.h"
#include "report/annotate/source_files.h"
#include "report/annotate/source_location.h"
#include "report/output/shorten.h"
#include "report/text/section.h"

enum {
	DEFAULT_FUNCTIONS = 3,
	HOT_PERCENT = 5,
	MIN_TEXT_WIDTH = 24,
	LOCATION_END = 72, /* a location beside an instruction ends at this column of the text */
};

struct annotator {
	const struct kp_profile *profile;
	struct kp_writer *writer;
	struct kp_source_texts sources;

	/* For the current function. */
	const struct kp_listing *listing;
	struct kp_loop_arrows arrows;
	int hits_width, address_width;
	const struct kp_line *last_line, *last_inlined; /* the last lines written */
};

static size_t margin_width(const struct annotator *annotator)
{
	return (size_t)annotator->hits_width + strlen("  100.0%  ") +
	       (size_t)annotator->address_width;
}

/* The width that is left for the text of a row. */
static size_t room_beside(const struct annotator *annotator, struct kp_gutter gutter)
{
	size_t used = margin_width(annotator) + strlen("  ") + strlen(gutter.text);
	return KP_MAX(kp_sub_sat(annotator->writer->width, used), (uint64_t)MIN_TEXT_WIDTH);
}

static void put_clipped(struct kp_writer *writer, enum kp_style style, const char *text,
			size_t room)
{
	KP_AUTO_FREE char *safe = text ? kp_escaped(text, KP_ESCAPE_CONTROLS) : NULL;
	writer->failed |= !safe;
	if (!safe)
		return;
	bool fits = kp_text_width(safe) <= room;
	const char *sequence = kp_writer_style(writer, style);
	fprintf(writer->out, "%s%.*s%s%s", sequence ?: "",
		(int)kp_fitting_length(safe, fits ? room : room - strlen("...")), safe,
		fits ? "" : "...", sequence ? KP_STYLE_RESET : "");
}

/* Writes a row without its newline. `margin` is already escaped, and fits. */
static void put_row(const struct annotator *annotator, const char *margin, struct kp_gutter gutter,
		    enum kp_style style, const char *text)
{
	struct kp_writer *writer = annotator->writer;
	size_t blanks = kp_sub_sat(margin_width(annotator), kp_text_width(margin));
	kp_writer_put(writer, *margin ? style : KP_STYLE_PLAIN, blanks, margin, strlen(margin));
	fprintf(writer->out, "  %s", gutter.text);
	put_clipped(writer, style, text, room_beside(annotator, gutter));
}

static void put_extra_row(const struct annotator *annotator, const char *margin, uint32_t above,
			  enum kp_style style, const char *text)
{
	put_row(annotator, margin, kp_gutter_above(&annotator->arrows, above), style, text);
	fputc('\n', annotator->writer->out);
}

struct margin_text {
	char text[3 * sizeof(struct kp_number_text) + sizeof "    "];
};

static struct margin_text margin_text(const struct annotator *annotator,
				      struct kp_sample_value value, const char *address)
{
	double share = kp_percent(value.weight, annotator->listing->value.weight);
	struct margin_text row;
	snprintf(row.text, sizeof row.text, "%s  %6s  %*s",
		 value.hits ? kp_format_count((double)value.hits).text : "",
		 value.hits ? kp_format_percent(share).text : "", annotator->address_width,
		 address);
	return row;
}

static void put_calls(struct annotator *annotator, const struct kp_line *line, uint32_t above)
{
	if (!line->inlined || kp_in_same_call(line, annotator->last_inlined))
		return;
	annotator->last_inlined = line;
	size_t room = room_beside(annotator, kp_gutter_above(&annotator->arrows, above));
	KP_AUTO_FREE char *calls = kp_describe_inlining(&annotator->profile->lines, line, room);
	annotator->writer->failed |= !calls;
	for (const char *rest = calls; rest && *rest; rest += strspn(rest, " ")) {
		KP_AUTO_FREE char *part = strndup(rest, kp_wrapped_length(rest, room));
		put_extra_row(annotator, "", above, KP_STYLE_FAINT, part);
		rest += strlen(part ?: rest);
	}
}

/* Writes the source line, if it differs from the previous line. If there is no source text, returns
 * the location instead, for the caller to put beside the instruction and to free. */
static char *put_source(struct annotator *annotator, const struct kp_line *line, uint32_t above)
{
	bool is_new = line != annotator->last_line;
	annotator->last_line = line;
	if (!is_new || !line)
		return is_new ? strdup("no line") : NULL;
	put_calls(annotator, line, above);
	KP_AUTO_FREE char *location = kp_describe_location(line);
	const char *text = kp_source_text_of(&annotator->sources, annotator->listing->module, line);
	annotator->writer->failed |= !location;
	if (!location || !text || !*text)
		return KP_TAKE(location);
	kp_shorten(location, margin_width(annotator));
	put_extra_row(annotator, location, above, KP_STYLE_BAR, text);
	return NULL;
}

static void put_instruction(struct annotator *annotator, uint32_t index)
{
	const struct kp_listed_insn *insn = &annotator->listing->instructions.items[index];
	struct kp_gutter gutter = kp_gutter_beside(&annotator->arrows, index);
	size_t room = room_beside(annotator, gutter);
	bool comments = insn->target && !insn->shows_target;
	KP_AUTO_FREE char *raw =
		kp_writer_format(annotator->writer, "  %s%s%s", insn->size ? insn->text : "?",
				 comments ? "  ; " : "", comments ? insn->target : "");
	KP_AUTO_FREE char *text = kp_escaped(raw ?: "", KP_ESCAPE_CONTROLS);
	annotator->writer->failed |= !text;
	if (!text)
		return;
	kp_shorten(text, room);

	KP_AUTO_FREE char *location = put_source(annotator, insn->line, index);
	size_t left = kp_sub_sat(KP_MIN(room, (size_t)LOCATION_END), kp_text_width(text));
	bool beside = location && kp_text_width(location) + strlen("  ") <= left;
	if (location && !beside)
		put_extra_row(annotator, "", index, KP_STYLE_BAR, location);
	struct kp_cell address = kp_number_cell(KP_CELL_ADDRESS, insn->address);
	bool hot = kp_percent(insn->value.weight, annotator->listing->value.weight) >= HOT_PERCENT;
	put_row(annotator, margin_text(annotator, insn->value, kp_format_cell(address).text).text,
		gutter, hot ? KP_STYLE_STRONG : KP_STYLE_PLAIN, text);
	if (beside)
		kp_writer_put(annotator->writer, KP_STYLE_BAR, left - kp_text_width(location),
			      location, strlen(location));
	fputc('\n', annotator->writer->out);
}

static void put_omission(const struct annotator *annotator, struct kp_sample_value value,
			 uint32_t above, uint64_t count, const char *what)
{
	char text[2 * sizeof(struct kp_number_text)];
	snprintf(text, sizeof text, "  (%s %s)", kp_format_count((double)count).text, what);
	put_extra_row(annotator, margin_text(annotator, value, "").text, above, KP_STYLE_FAINT,
		      text);
}

/* Folds cold instructions up to the next warm instruction or gap, and returns the next index. */
static uint32_t put_fold(struct annotator *annotator, uint32_t first)
{
	const struct kp_listing *listing = annotator->listing;
	const struct kp_listed_insn *items = listing->instructions.items;
	struct kp_sample_value value = { 0 };
	uint32_t end = first;
	do
		kp_sample_value_add(&value, items[end++].value);
	while (end < listing->instructions.count && items[end].cold &&
	       !kp_insn_precedes_gap(listing, &items[end - 1]));
	put_omission(annotator, value, first, end - first,
		     end - first == 1 ? "cold instruction" : "cold instructions");
	annotator->last_line = annotator->last_inlined = NULL;
	return end;
}

static void put_missing(const struct annotator *annotator, struct kp_range missing, uint32_t above)
{
	if (missing.start < missing.end && !annotator->listing->problem)
		put_omission(annotator, (struct kp_sample_value){ 0 }, above,
			     missing.end - missing.start, "cold bytes that were not kept");
}

static void put_instructions(struct annotator *annotator)
{
	const struct kp_listing *listing = annotator->listing;
	const struct kp_listed_insn *items = listing->instructions.items;
	struct margin_text titles;
	snprintf(titles.text, sizeof titles.text, "Hits   Share  %*s", annotator->address_width,
		 "Address");
	put_extra_row(annotator, titles.text, 0, KP_STYLE_FAINT, "  Instruction");
	uint64_t done = listing->function->start;
	uint32_t i = 0;
	while (i < listing->instructions.count) {
		put_missing(annotator, (struct kp_range){ done, items[i].address }, i);
		if (items[i].cold)
			i = put_fold(annotator, i);
		else
			put_instruction(annotator, i++);
		done = items[i - 1].address + items[i - 1].size;
	}
	put_missing(annotator, (struct kp_range){ done, listing->function->end }, i);
}

/* Warns of source files that are withheld, or that have changed since the run. */
static void put_source_caveats(struct annotator *annotator)
{
	const struct kp_listing *listing = annotator->listing;
	KP_EACH(insn, &listing->instructions) {
		size_t known = annotator->sources.files.count;
		const struct kp_source_text *file =
			insn->line && !insn->cold
				? kp_source_file(&annotator->sources, listing->module,
						 insn->line->file)
				: NULL;
		if (!file || annotator->sources.files.count == known)
			continue;
		if (file->withheld)
			kp_writer_line(annotator->writer, KP_STYLE_WARNING,
				       "%s is not shown, as it is private: see kprof-zoom(7).",
				       file->path);
		else if (file->text && annotator->profile->run.started &&
			 file->modified > annotator->profile->run.started)
			kp_writer_line(annotator->writer, KP_STYLE_WARNING,
				       "%s has changed since the run, so its lines may not match.",
				       file->path);
	}
}

static void put_heading(struct annotator *annotator, const struct kp_section *section)
{
	const struct kp_listing *listing = annotator->listing;
	const struct kp_function *function = listing->function;
	uint64_t whole = section->view->totals[section->event].weight;
	KP_AUTO_FREE char *mark = kp_aliases_mark(function->aliases, KP_DEFAULT_MARK_ROOM);
	annotator->writer->failed |= !mark;
	kp_writer_section(annotator->writer, "%s%s in %s: %s, %s; %s bytes", function->name,
			  mark ?: "", listing->module->name,
			  kp_counted(listing->value.hits, "hit").text,
			  kp_format_percent(kp_percent(listing->value.weight, whole)).text,
			  kp_format_count((double)(function->end - function->start)).text);
	if (listing->problem)
		kp_writer_line(annotator->writer, KP_STYLE_PLAIN,
			       "There are no instructions to show: %s.", listing->problem);
	const struct kp_loop *loop = kp_hottest_loop(listing);
	double share = loop ? kp_percent(loop->value.weight, listing->value.weight) : 0;
	if (loop && share >= HOT_PERCENT)
		kp_writer_line(annotator->writer, KP_STYLE_PLAIN,
			       "Hottest loop: 0x%" PRIx64 " to 0x%" PRIx64
			       ", with %s of these hits",
			       listing->instructions.items[loop->first].address,
			       listing->instructions.items[loop->last].address,
			       kp_format_percent(share).text);
	put_source_caveats(annotator);
}

void kp_write_annotations(const struct kp_section *section, const kp_function_indices *functions)
{
	KP_AUTO(kp_listings_deinit) struct kp_listings listings;
	struct kp_error ignored;
	if (kp_listings_init(&listings, section->view, section->event, functions->items,
			     functions->count, &ignored)) {
		section->writer->failed = true;
		return;
	}
	struct annotator annotator = { .profile = section->view->profile,
				       .writer = section->writer };
	KP_EACH(listing, &listings.list) {
		struct kp_cell end = kp_number_cell(KP_CELL_ADDRESS, listing->function->end);
		annotator.listing = listing;
		annotator.hits_width = (int)KP_MAX(
			strlen(kp_format_count((double)listing->value.hits).text), strlen("Hits"));
		annotator.address_width =
			(int)KP_MAX(strlen(kp_format_cell(end).text), strlen("Address"));
		annotator.last_line = annotator.last_inlined = NULL;
		section->writer->failed |= !kp_loop_arrows_init(&annotator.arrows, listing);
		put_heading(&annotator, section);
		put_instructions(&annotator);
		kp_loop_arrows_deinit(&annotator.arrows);
	}
	kp_source_texts_deinit(&annotator.sources);
	if (listings.list.count)
		kp_writer_line(section->writer, KP_STYLE_FAINT, "%s", kp_skid_explanation);
}

void kp_write_hottest_annotations(const struct kp_section *section)
{
	KP_AUTO(kp_groups_deinit) struct kp_groups groups;
	kp_section_groups(section, "function", (struct kp_selection){ .test = kp_has_function },
			  &groups);
	KP_AUTO_VEC kp_function_indices functions = { 0 };
	KP_EACH(group, &groups.rows) {
		if (functions.count >= DEFAULT_FUNCTIONS ||
		    (functions.count && group->percent < HOT_PERCENT))
			break;
		section->writer->failed |=
			!kp_add_hosts(section->view, group->bin, DEFAULT_FUNCTIONS, &functions);
	}
	kp_write_annotations(section, &functions);
}
