#include "profile/transform/upgrade_names.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/process/rpc.h"
#include "code/symbols/demangle.h"

struct candidate {
	uint32_t module, function;
	uint64_t start;
	bool is_disputed; /* a candidate with another name has the same start */
};

typedef KP_VEC(struct candidate) candidates;

static bool is_checked_name(const struct kp_profile *profile, uint32_t function)
{
	return function < profile->functions.count &&
	       kp_function_is_named(&profile->functions.items[function]) &&
	       profile->functions.items[function].bounded_by != KP_BOUNDS_ASSUMED;
}

bool kp_has_checked_name(const struct kp_profile *profile, const struct kp_site *site)
{
	return is_checked_name(profile, site->function);
}

static int by_address(const void *first, const void *second)
{
	const struct candidate *a = first;
	const struct candidate *b = second;
	return KP_COMPARE(a->module, b->module) ?: KP_COMPARE(a->start, b->start);
}

/* Returns the last candidate in the site's module that starts at or before the site, or NULL. */
static const struct candidate *find_candidate(const candidates *list, const struct kp_site *site)
{
	struct candidate key = { .module = site->module, .start = site->address };
	size_t low = 0;
	for (size_t high = list->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (by_address(&list->items[middle], &key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low && list->items[low - 1].module == site->module ? &list->items[low - 1] : NULL;
}

static bool has_name(const struct kp_function *function, const char *name)
{
	for (uint32_t i = 0; function->aliases && i < function->aliases->count; i++) {
		if (strcmp(function->aliases->names[i], name) == 0)
			return true;
	}
	return strcmp(function->name, name) == 0;
}

bool kp_function_names_conflict(const struct kp_function *a, const struct kp_function *b)
{
	return kp_function_is_named(a) && kp_function_is_named(b) && !has_name(a, b->name) &&
	       !has_name(b, a->name);
}

/* Marks the last candidate at each address, since find_candidate() returns that. */
static void mark_disputed(const struct kp_profile *profile, candidates *list)
{
	const struct kp_function *functions = profile->functions.items;
	for (size_t i = 1; i < list->count; i++) {
		const struct candidate *previous = &list->items[i - 1];
		struct candidate *each = &list->items[i];
		each->is_disputed = by_address(previous, each) == 0 &&
				    (previous->is_disputed ||
				     kp_function_names_conflict(&functions[previous->function],
								&functions[each->function]));
	}
}

bool kp_share_names(struct kp_profile *profile)
{
	KP_AUTO_VEC candidates list = { 0 };
	KP_AUTO_FREE uint32_t *replacements =
		calloc(profile->functions.count + 1, sizeof *replacements);
	KP_EACH(site, &profile->sites) {
		if (is_checked_name(profile, site->function) &&
		    profile->catalog.modules.items[site->module].build_id.size &&
		    !kp_vec_push(&list,
				 (struct candidate){
					 site->module, site->function,
					 .start = profile->functions.items[site->function].start }))
			return false;
	}
	if (!replacements)
		return false;
	kp_vec_sort(&list, by_address);
	mark_disputed(profile, &list);
	KP_EACH(site, &profile->sites) {
		const struct candidate *found = find_candidate(&list, site);
		if (found && !found->is_disputed &&
		    site->address < profile->functions.items[found->function].end)
			kp_upgrade_function(profile, site, found->function, replacements);
	}
	kp_remap_function_data(profile, replacements);
	return true;
}

void kp_upgrade_function(const struct kp_profile *profile, struct kp_site *site, uint32_t function,
			 uint32_t *replacements)
{
	const struct kp_function *functions = profile->functions.items;
	if (site->function != KP_NONE) {
		if (is_checked_name(profile, site->function) ||
		    !kp_function_outranks(&functions[function], &functions[site->function]))
			return;
		replacements[site->function] = function + 1;
	}
	site->function = function;
}

void kp_remap_function_data(struct kp_profile *profile, const uint32_t *replacements)
{
	KP_EACH(excerpt, &profile->excerpts) {
		uint32_t id = replacements[excerpt->function];
		if (!id)
			continue;
		const struct kp_function *replacement = &profile->functions.items[id - 1];
		/* The old function's bounds may have included trailing padding. */
		if (excerpt->start >= replacement->start && excerpt->start < replacement->end) {
			excerpt->function = id - 1;
			excerpt->bytes.count =
				KP_MIN(excerpt->bytes.count, replacement->end - excerpt->start);
		}
	}
	size_t kept = 0;
	KP_EACH(clue, &profile->clues) {
		if (clue->kind == KP_CLUE_IRQ_ENABLE && replacements[clue->function])
			clue->function = replacements[clue->function] - 1;
		if (clue->kind == KP_CLUE_IRQ_ENABLE || !is_checked_name(profile, clue->function))
			profile->clues.items[kept++] = *clue;
	}
	profile->clues.count = kept;
}

typedef KP_VEC(const char **) name_list;

static bool add_if_mangled(name_list *names, const char **name)
{
	return !*name || !kp_may_be_mangled(*name) || kp_vec_push(names, name);
}

static bool list_mangled(struct kp_profile *profile, name_list *names)
{
	bool ok = true;
	KP_EACH(function, &profile->functions)
		ok = ok && add_if_mangled(names, &function->name);
	KP_EACH(line, &profile->lines)
		ok = ok && add_if_mangled(names, &line->inlined);
	KP_EACH(clue, &profile->clues)
		ok = ok && (clue->kind == KP_CLUE_STRING || add_if_mangled(names, &clue->text));
	KP_EACH(excerpt, &profile->excerpts) {
		KP_EACH(label, &excerpt->labels)
			ok = ok && add_if_mangled(names, &label->name);
	}
	return ok;
}

static void serve_demangled(void *context, size_t request, struct kp_reply *reply)
{
	(void)request;
	KP_EACH(name, (const name_list *)context) {
		KP_AUTO_FREE char *demangled = kp_demangle(**name);
		kp_put_string(demangled ?: **name, reply->out);
	}
}

bool kp_demangle_saved_names(struct kp_profile *profile)
{
	KP_AUTO_VEC name_list names = { 0 };
	if (!list_mangled(profile, &names))
		return false;
	KP_AUTO(kp_rpc_stop)
	struct kp_rpc rpc = { serve_demangled, &names, 1, .timeout = 10 * KP_SECOND };
	struct kp_cursor reply = { 0 };
	struct kp_error err;
	if (names.count && kp_rpc_call(&rpc, 0, &reply, &err))
		return kp_profile_warn(profile, "Some names were left mangled: %s", err.text);
	KP_EACH(name, &names) {
		const char *demangled = kp_cursor_string(&reply);
		if (demangled && !(**name = kp_intern(profile->catalog.strings, demangled)))
			return false;
	}
	return true;
}

static bool move_function(struct kp_profile *profile, struct kp_function *function, uint64_t shift)
{
	function->start += shift;
	function->end += shift;
	if (kp_function_is_named(function))
		return true;
	function->name = NULL;
	KP_AUTO_FREE char *label = kp_function_label(function);
	function->name = label ? kp_intern(profile->catalog.strings, label) : NULL;
	return function->name;
}

static void move_excerpt(struct kp_excerpt *excerpt, uint64_t shift)
{
	excerpt->start += shift;
	KP_EACH(label, &excerpt->labels)
		label->address += shift;
	KP_EACH(mark, &excerpt->marks)
		mark->address += shift;
}

bool kp_rebase_kernel(struct kp_profile *profile, uint32_t module, uint64_t text_start)
{
	struct kp_module *kernel = &profile->catalog.modules.items[module];
	uint64_t shift = text_start - kernel->text_start;
	if (!shift)
		return true;
	KP_AUTO_FREE bool *moved = calloc(profile->functions.count + 1, sizeof *moved);
	if (!moved)
		return false;
	kernel->text_start = text_start;
	KP_EACH(site, &profile->sites) {
		if (site->module != module || site->address >= KP_NO_ADDRESS)
			continue;
		site->address += shift;
		if (site->function == KP_NONE || moved[site->function])
			continue;
		moved[site->function] = true;
		if (!move_function(profile, &profile->functions.items[site->function], shift))
			return false;
	}
	KP_EACH(excerpt, &profile->excerpts) {
		if (moved[excerpt->function])
			move_excerpt(excerpt, shift);
	}
	KP_EACH(clue, &profile->clues) {
		if (moved[clue->function] && clue->kind == KP_CLUE_IRQ_ENABLE)
			clue->number += shift;
	}
	return true;
}
