/* clues.c - say in a few words what an unnamed function is, or what the hits of a kernel
 * function mean. */
#include "base/text.h"
#include "report/output/shorten.h"
#include "report/query/clue_text.h"
#include "report/query/kernel_functions.h"
#include "report/text/section.h"

enum {
	MAX_NAME_WIDTH = 48,
	MAX_LISTED = 3,
	MIN_LISTED_PERCENT = 5, /* for a user of a lock, after the first */
};

void kp_section_lock_users(const struct kp_section *section, const struct kp_bin *function,
			   kp_bin_list *bins, struct kp_groups *users)
{
	const struct kp_profile *profile = section->view->profile;
	KP_EACH(bin, &profile->bins) {
		struct kp_bin user = *bin;
		if (kp_bin_function(profile, bin) == kp_bin_function(profile, function) &&
		    kp_bin_to_lock_user(profile, &user))
			section->writer->failed |= !kp_vec_push(bins, user);
	}
	kp_section_groups(section, "function", (struct kp_selection){ .bins = bins }, users);
}

/* False if none is known. */
static bool put_lock_users(const struct kp_section *section, const struct kp_group *lock,
			   const char *lead, FILE *out)
{
	KP_AUTO_VEC kp_bin_list bins = { 0 };
	KP_AUTO(kp_groups_deinit) struct kp_groups users;
	kp_section_lock_users(section, lock->bin, &bins, &users);
	uint64_t whole = kp_groups_total(&users).value.weight;
	for (size_t i = 0; i < users.rows.count && i < MAX_LISTED; i++) {
		const struct kp_group *user = &users.rows.items[i];
		if (i && kp_percent(user->value.weight, whole) < MIN_LISTED_PERCENT)
			break;
		fputs(i ? ", " : lead, out);
		kp_put_shortened(kp_view_function_name(section->view, user->bin), kp_shorten_name,
				 MAX_NAME_WIDTH, out);
		fputs(kp_view_name_mark(section->view, user->bin, MAX_NAME_WIDTH), out);
		if (kp_bin_module(section->view->profile, user->bin)->kind != KP_MODULE_KERNEL)
			fprintf(out, " in %s", kp_view_module_name(section->view, user->bin));
		if (kp_percent(whole - user->value.weight, whole) >= MIN_LISTED_PERCENT)
			fprintf(out, " (%s)", kp_format_percent(user->percent).text);
	}
	return users.rows.count;
}

static void put_meaning(const struct kp_section *section, const struct kp_group *group,
			enum kp_meaning meaning, FILE *out)
{
	bool has_waiters = meaning == KP_MEANS_LOCK && put_lock_users(section, group, "", out);
	fprintf(out, "%s %s", has_waiters ? " spent this time" : "the cost of",
		kp_meaning_text(meaning));
	if (meaning == KP_MEANS_UNLOCK)
		put_lock_users(section, group, "; its nearest known caller is ", out);
}

char *kp_section_clues(const struct kp_section *section, const struct kp_group *group)
{
	const struct kp_profile *profile = section->view->profile;
	if (!group->bin)
		return NULL;
	const char *clues = kp_bin_clue_text(profile, group->bin);
	section->writer->failed |= !clues;
	if (clues && *clues)
		return kp_writer_format(section->writer, "no symbol; %s", clues);
	enum kp_meaning meaning =
		group->value.hits ? kp_bin_meaning(profile, group->bin) : KP_MEANS_ITSELF;
	if (meaning == KP_MEANS_ITSELF)
		return NULL;

	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	if (out)
		put_meaning(section, group, meaning, out);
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
