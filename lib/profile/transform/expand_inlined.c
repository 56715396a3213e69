#include "profile/transform/expand_inlined.h"

#include "base/macros.h"

enum {
	MAX_SITES = 1 << 23
};

struct inlined_function {
	const char *name;
	uint64_t module;
	uint64_t id; /* its index plus one */
};

/* Its position in the map is the position of its site among the inlined calls. */
struct inlined_call {
	uint32_t module, host, line, unused;
};

struct expansion {
	struct kp_profile *profile;
	struct kp_dense_map functions, calls;
};

static void expansion_deinit(struct expansion *expansion)
{
	kp_dense_map_deinit(&expansion->functions);
	kp_dense_map_deinit(&expansion->calls);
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

/* Links a site to the inlined calls around it. Sites in the same call share the call's site. */
static bool add_calls(struct expansion *expansion, size_t index)
{
	struct kp_profile *profile = expansion->profile;
	struct kp_inlined_calls *calls = &profile->inlined_calls;
	struct kp_site site = profile->sites.items[index];
	while ((site.line = kp_lines_at(&profile->lines, site.line)->caller) != KP_NO_LINE) {
		const struct inlined_call *call = kp_dense_map_insert(
			&expansion->calls,
			&(struct inlined_call){ site.module, site.function, site.line, 0 });
		if (!call)
			return false;
		size_t caller = calls->first_site +
				(size_t)(call - (struct inlined_call *)expansion->calls.entries);
		calls->of_site.items[index] = (uint32_t)caller;
		if (caller < profile->sites.count)
			break;
		if (!kp_vec_push(&profile->sites, site) || !kp_vec_push(&calls->of_site, KP_NONE) ||
		    !move_to_inlined(expansion, kp_vec_last(&profile->sites)))
			return false;
		index = caller;
	}
	return true;
}

static bool expand_site(struct expansion *expansion, size_t index)
{
	struct kp_profile *profile = expansion->profile;
	const struct kp_site *site = &profile->sites.items[index];
	if (site->line == KP_NO_LINE || site->function == KP_NONE)
		return true;
	/* Code that is shared gets no inlined calls, but a profile that was saved or merged may
	 * have lines from before the other functions were known. */
	if (kp_aliases_distinct(profile->functions.items[site->function].aliases))
		return true;
	return add_calls(expansion, index) &&
	       move_to_inlined(expansion, &profile->sites.items[index]);
}

int kp_expand_inlined(struct kp_profile *profile, struct kp_error *err)
{
	KP_AUTO(expansion_deinit)
	struct expansion expansion = {
		.profile = profile,
		.functions = kp_dense_map_make(offsetof(struct inlined_function, id),
					       sizeof(struct inlined_function)),
		.calls =
			kp_dense_map_make(sizeof(struct inlined_call), sizeof(struct inlined_call)),
	};
	struct kp_inlined_calls *calls = &profile->inlined_calls;
	calls->first_site = profile->sites.count;
	while (calls->of_site.count < calls->first_site) {
		if (!kp_vec_push(&calls->of_site, KP_NONE))
			return kp_no_memory(err);
	}
	for (size_t i = 0; i < calls->first_site; i++) {
		if (!expand_site(&expansion, i))
			return kp_no_memory(err);
		if (profile->sites.count > MAX_SITES) {
			kp_error_set(err, 0,
				     "with its inlined calls, the profile has more than %d sites",
				     MAX_SITES);
			kp_hint(err, "Leave --inline out.");
			return -1;
		}
	}
	return 0;
}
