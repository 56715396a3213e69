/* clues.c - describe the clues about an unnamed function in a few words. */
#include "base/text.h"
#include "report/output/shorten.h"
#include "report/text/section.h"

enum {
	MAX_NAME_WIDTH = 48,
	MAX_LISTED = 3,
};

static void put_list(const kp_clues *clues, enum kp_clue_kind kind, const char *lead, FILE *out)
{
	size_t count = 0;
	KP_EACH(clue, clues) {
		if (clue->kind != kind)
			continue;
		if (count++ == MAX_LISTED) {
			fputs(" and more", out);
			break;
		}
		fputs(count == 1 ? lead : ", ", out);
		const char *quote = kind == KP_CLUE_STRING ? "\"" : "";
		fputs(quote, out);
		kp_put_shortened(clue->text, *quote ? kp_shorten : kp_shorten_name, MAX_NAME_WIDTH,
				 out);
		fputs(quote, out);
	}
}

static bool has_hits(const struct kp_profile *profile, uint32_t module, const char *name)
{
	KP_EACH(bin, &profile->bins) {
		const struct kp_function *function = kp_bin_function(profile, bin);
		if (kp_bin_site(profile, bin)->module == module && function &&
		    function->name == name)
			return true;
	}
	return false;
}

static void put_clues(const struct kp_profile *profile, const struct kp_bin *bin,
		      const kp_clues *clues, FILE *out)
{
	const struct kp_clue *neighbour =
		clues->items[0].kind == KP_CLUE_AFTER ? clues->items : NULL;
	fputs("no symbol", out);
	put_list(clues, KP_CLUE_PART_OF, "; a cold part of ", out);
	put_list(clues, KP_CLUE_CALLER, "; called by ", out);
	put_list(clues, KP_CLUE_ADDRESS_TAKEN_BY, "; address taken by ", out);
	put_list(clues, KP_CLUE_POINTER, "; pointed to from data", out);
	put_list(clues, KP_CLUE_CALLEE, "; calls ", out);
	put_list(clues, KP_CLUE_STRING, "; refers to ", out);
	if (!neighbour) {
		put_list(clues, KP_CLUE_BEFORE, "; lies before ", out);
		return;
	}
	fprintf(out, "\n%s after ", kp_counted(neighbour->number, "byte").text);
	kp_put_shortened(neighbour->text, kp_shorten_name, MAX_NAME_WIDTH, out);
	fputs(", which nearest-name profilers blame", out);
	if (!has_hits(profile, kp_bin_site(profile, bin)->module, neighbour->text))
		fputs(" though it has no hits", out);
	put_list(clues, KP_CLUE_BEFORE, "; before ", out);
}

char *kp_section_clues(const struct kp_section *section, const struct kp_group *group)
{
	const struct kp_profile *profile = section->view->profile;
	KP_AUTO_VEC kp_clues clues = { 0 };
	KP_EACH(clue, &profile->clues) {
		if (group->bin && clue->function == kp_bin_site(profile, group->bin)->function &&
		    clue->kind != KP_CLUE_IRQ_ENABLE)
			section->writer->failed |= !kp_vec_push(&clues, *clue);
	}
	if (!clues.count)
		return NULL;

	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (out)
		put_clues(profile, group->bin, &clues, out);
	section->writer->failed |= !out || !kp_close_memstream(out, &text);
	return text;
}

bool kp_section_add_clues(const struct kp_section *section, struct kp_text_table *table,
			  const struct kp_group *group)
{
	KP_AUTO_FREE char *text = kp_section_clues(section, group);
	if (text)
		kp_text_table_remark(table, text);
	return text;
}
