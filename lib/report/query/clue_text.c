#include "report/query/clue_text.h"

#include "base/text.h"
#include "report/output/shorten.h"

#define SEPARATOR "; "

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

static const char *first_of_kind(const kp_clues *clues, enum kp_clue_kind kind)
{
	KP_EACH(clue, clues) {
		if (clue->kind == kind)
			return clue->text;
	}
	return NULL;
}

static void put_clues(const kp_clues *clues, FILE *out)
{
	put_list(clues, KP_CLUE_COLD_PART_OF, "; a cold part of ", out);
	put_list(clues, KP_CLUE_CALLER, "; called by ", out);
	put_list(clues, KP_CLUE_JUMPED_FROM, "; jumped to from ", out);
	if (!first_of_kind(clues, KP_CLUE_CALLER) && first_of_kind(clues, KP_CLUE_ADDRESS_TAKEN_BY))
		put_list(clues, KP_CLUE_ADDRESS_TAKEN_BY,
			 "; probably called through a function pointer that is set in ", out);
	else if (!first_of_kind(clues, KP_CLUE_CALLER))
		put_list(clues, KP_CLUE_POINTER, "; probably called through a function pointer",
			 out);
	put_list(clues, KP_CLUE_CALLEE, "; calls ", out);
	put_list(clues, KP_CLUE_STRING, "; refers to ", out);
	bool has_both = first_of_kind(clues, KP_CLUE_AFTER) && first_of_kind(clues, KP_CLUE_BEFORE);
	put_list(clues, KP_CLUE_AFTER,
		 has_both ? "; its address is between " : "; its address is after ", out);
	put_list(clues, KP_CLUE_BEFORE, has_both ? " and " : "; its address is before ", out);
}

/* Closes the stream, and interns its text without the separator that precedes the first item. */
static const char *finish_list(const struct kp_profile *profile, FILE *out, char **text)
{
	KP_AUTO_FREE char *list = kp_close_memstream(out, text);
	return list ? kp_intern(profile->catalog.strings, *list ? list + strlen(SEPARATOR) : "")
		    : NULL;
}

const char *kp_bin_clue_text(const struct kp_profile *profile, const struct kp_bin *bin)
{
	const struct kp_function *function = kp_bin_function(profile, bin);
	if (!function || kp_function_is_named(function))
		return "";
	KP_AUTO_VEC kp_clues clues = { 0 };
	KP_EACH(clue, &profile->clues) {
		if (clue->function == kp_bin_site(profile, bin)->function &&
		    !kp_vec_push(&clues, *clue))
			return NULL;
	}
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	put_clues(&clues, out);
	return finish_list(profile, out, &text);
}

const char *kp_alias_text(const struct kp_profile *profile, const struct kp_aliases *aliases,
			  uint32_t count, size_t max_length)
{
	if (!count)
		return "";
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	uint32_t listed = 0;
	for (; listed < count && (size_t)ftell(out) < max_length; listed++)
		fprintf(out, SEPARATOR "%s", aliases->names[listed]);
	if (listed < count)
		fprintf(out, SEPARATOR "(%u more)", count - listed);
	return finish_list(profile, out, &text);
}
