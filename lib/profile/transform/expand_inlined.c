#include "profile/transform/expand_inlined.h"

#include "base/macros.h"

enum {
	MAX_ENTRIES = 1 << 23 /* sites and frames together */
};

struct inlined_function {
	const char *name;
	uint64_t module;
	uint64_t id; /* its index plus one */
};

struct expansion {
	struct kp_profile *profile;
	struct kp_dense_map functions;
	struct kp_stacks stacks; /* the new frames; its sites are not used */

	/* By old site: where the new sites for its inlined calls start, innermost first. */
	KP_VEC(size_t) first_call;
	KP_VEC(uint32_t) new_frame; /* by the index of the old frame */
};

static void expansion_deinit(struct expansion *expansion)
{
	kp_dense_map_deinit(&expansion->functions);
	kp_stacks_deinit(&expansion->stacks);
	kp_vec_deinit(&expansion->first_call);
	kp_vec_deinit(&expansion->new_frame);
}

static bool is_full(const struct expansion *expansion)
{
	return expansion->profile->sites.count + expansion->stacks.frames.count > MAX_ENTRIES;
}

/* If a site's line is in an inlined function, moves the site to that function. */
static bool move_to_inlined(struct expansion *expansion, struct kp_site *site)
{
	kp_functions *functions = &expansion->profile->functions;
	const char *name = kp_lines_at(&expansion->profile->lines, site->line)->inlined;
	if (!name)
		return true;
	struct inlined_function *record = kp_dense_map_insert(
		&expansion->functions, &(struct inlined_function){ name, site->module, 0 });
	struct kp_function first = { site->address, site->address, name, KP_NAME_INLINED,
				     .bounded_by = KP_BOUNDS_SYMBOL };
	if (!record || (!record->id && !kp_vec_push(functions, first)))
		return false;
	record->id = record->id ?: functions->count;

	struct kp_function *function = &functions->items[record->id - 1];
	function->start = KP_MIN(function->start, site->address);
	function->end = KP_MAX(function->end, site->address + 1);
	site->outer_function = site->function;
	site->function = (uint32_t)record->id - 1;
	return true;
}

static bool expand_site(struct expansion *expansion, size_t index)
{
	struct kp_profile *profile = expansion->profile;
	struct kp_site site = profile->sites.items[index];
	if (is_full(expansion))
		return false;
	if (site.line == KP_NO_LINE || site.function == KP_NONE)
		return true;
	/* Code that is shared gets no inlined calls, but a profile that was saved or merged may
	 * have lines from before the other functions were known. */
	if (kp_aliases_distinct(profile->functions.items[site.function].aliases))
		return true;
	while ((site.line = kp_lines_at(&profile->lines, site.line)->caller) != KP_NO_LINE) {
		if (!kp_vec_push(&profile->sites, site) ||
		    !move_to_inlined(expansion, kp_vec_last(&profile->sites)))
			return false;
	}
	return move_to_inlined(expansion, &profile->sites.items[index]);
}

/* Adds a frame for `site` whose caller is *frame, and sets *frame to the new frame. */
static bool add_frame(struct expansion *expansion, size_t site, uint32_t *frame)
{
	struct kp_frame callee = { (uint32_t)site, *frame };
	return kp_stacks_add_frame(&expansion->stacks, callee, frame) && !is_full(expansion);
}

/* Turns a site's old callers into new frames, whose innermost are the site's inlined calls. */
static bool expand_callers(struct expansion *expansion, uint32_t site, uint32_t *callers)
{
	if (*callers != KP_NONE)
		*callers = expansion->new_frame.items[*callers];
	const size_t *first_call = expansion->first_call.items;
	for (size_t call = first_call[site + 1]; call-- > first_call[site];) {
		if (!add_frame(expansion, call, callers))
			return false;
	}
	return true;
}

int kp_expand_inlined(struct kp_profile *profile, struct kp_error *err)
{
	KP_AUTO(expansion_deinit)
	struct expansion expansion = {
		.profile = profile,
		.functions = kp_dense_map_make(offsetof(struct inlined_function, id),
					       sizeof(struct inlined_function)),
		.stacks.frames =
			kp_dense_map_make(sizeof(struct kp_frame), sizeof(struct kp_frame)),
	};
	bool ok = kp_vec_push(&expansion.first_call, profile->sites.count);
	for (size_t i = 0, count = profile->sites.count; ok && i < count; i++)
		ok = expand_site(&expansion, i) &&
		     kp_vec_push(&expansion.first_call, profile->sites.count);
	KP_EACH(old, &profile->frames) {
		uint32_t frame = old->caller;
		ok = ok && expand_callers(&expansion, old->site, &frame) &&
		     add_frame(&expansion, old->site, &frame) &&
		     kp_vec_push(&expansion.new_frame, frame);
	}
	KP_EACH(bin, &profile->bins)
		ok = ok && expand_callers(&expansion, bin->key.site, &bin->key.callers);
	if (is_full(&expansion)) {
		kp_error_set(err, 0, "with its inlined calls, the profile has more than %d frames",
			     MAX_ENTRIES);
		kp_hint(err, "Leave --inline out.");
		return -1;
	}
	if (!ok)
		return kp_no_memory(err);

	kp_vec_deinit(&profile->frames);
	kp_stacks_take(&expansion.stacks, &(kp_sites){ 0 }, &profile->frames);
	return 0;
}
