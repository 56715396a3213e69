#include "symbolize/cold_modules.h"

#include "base/containers/idmap.h"
#include "base/macros.h"

enum {
	HOT_PERCENT = 1 /* below every share that a note or the finding mentions */
};

uint64_t *kp_weights_by_module_name(const struct kp_profile *profile)
{
	const struct kp_module *modules = profile->catalog.modules.items;
	size_t count = profile->catalog.modules.count;
	KP_AUTO_FREE uint64_t *weights = calloc(count + 1, sizeof *weights);
	KP_AUTO(kp_idmap_destroy_p) struct kp_idmap *totals = kp_idmap_create(sizeof *weights);
	if (!weights || !totals)
		return NULL;
	KP_EACH(bin, &profile->bins)
		weights[KP_MIN((size_t)kp_bin_site(profile, bin)->module, count)] +=
			bin->value.weight;
	for (size_t i = 0; i < count; i++) {
		uint64_t *total = kp_idmap_insert(totals, (uintptr_t)modules[i].name);
		if (!total)
			return NULL;
		*total += weights[i];
	}
	for (size_t i = 0; i < count; i++) {
		const uint64_t *total = kp_idmap_find(totals, (uintptr_t)modules[i].name);
		bool has_code =
			modules[i].kind != KP_MODULE_MARKER && modules[i].kind != KP_MODULE_UNKNOWN;
		weights[i] = has_code && !kp_module_is_kernel_code(&modules[i])
				     ? KP_MIN(*total, UINT64_MAX - 1)
				     : UINT64_MAX - 1;
	}
	return KP_TAKE(weights);
}

/* With stacks or probes, a cold module may have the callers of a hot function. */
uint64_t kp_surely_hot_weight(const struct kp_profile *profile, uint64_t top_functions)
{
	if (!top_functions || profile->has_stacks || profile->event_count != 1 ||
	    kp_profile_probe_count(profile))
		return 0;
	uint64_t busy = 0;
	KP_EACH(bin, &profile->bins)
		busy += bin->key.context == KP_CONTEXT_IDLE ? 0 : bin->value.weight;
	return busy / 100 * HOT_PERCENT;
}

static int highest_first(const void *a, const void *b)
{
	return KP_COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

uint64_t kp_weight_of_nth_function(const struct kp_profile *profile, uint64_t n)
{
	size_t count = profile->functions.count;
	KP_AUTO_FREE uint64_t *weights = n <= count ? calloc(count + 1, sizeof *weights) : NULL;
	if (!weights)
		return 0;
	KP_EACH(bin, &profile->bins)
		weights[KP_MIN((size_t)kp_bin_site(profile, bin)->function, count)] +=
			bin->value.weight;
	qsort(weights, count, sizeof *weights, highest_first);
	return weights[n - 1];
}
