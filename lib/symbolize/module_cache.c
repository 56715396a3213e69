#include "symbolize/module_cache.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

enum {
	MAX_MODULES = 256, /* each holds up to three descriptors */
	MIN_IDLE_ROUNDS = 3,
	MAX_MEMORY_KIB = 160 << 10,
};

static const uint64_t min_idle_time = 120 * KP_SECOND;

/* Equal for lookups that have the same files, unchanged. */
struct key {
	struct kp_file_version files[4];
	uint64_t has_dwarf;
};

struct kp_cached_module {
	struct key key;
	uint64_t round, time;    /* of its last use */
	struct kp_lookup lookup; /* holds the files, and the latest request */
	struct kp_parsed_module parsed;
};

static struct kp_file_version version_of(const struct kp_elf *elf)
{
	return kp_file_version_of(elf ? elf->fd : -1);
}

static struct key key_of(const struct kp_lookup *lookup)
{
	return (struct key){ { version_of(lookup->elf), version_of(lookup->debug),
			       version_of(lookup->alt), version_of(lookup->kernel.elf) },
			     lookup->dwarf != NULL };
}

/* Removes a module from the list, and returns it. */
static struct kp_cached_module *take(struct kp_module_cache *cache, size_t index)
{
	struct kp_cached_module **items = cache->modules.items;
	struct kp_cached_module *module = items[index];
	memmove(&items[index], &items[index + 1], (--cache->modules.count - index) * sizeof *items);
	return module;
}

static void drop_oldest(struct kp_module_cache *cache)
{
	struct kp_cached_module *module = take(cache, 0);
	kp_parsed_module_deinit(&module->parsed);
	kp_lookup_deinit(&module->lookup);
	free(module);
}

static bool is_too_large(void)
{
	KP_AUTO_FREE char *status = kp_read_text("/proc/self/status");
	return strtoull(kp_labelled_value(status, "VmRSS:") ?: "0", NULL, 10) > MAX_MEMORY_KIB;
}

static void begin_round(struct kp_module_cache *cache, uint64_t round)
{
	bool must_shrink = is_too_large();
	while (cache->modules.count) {
		const struct kp_cached_module *oldest = cache->modules.items[0];
		bool is_idle = round - oldest->round > MIN_IDLE_ROUNDS &&
			       kp_now() - oldest->time > min_idle_time;
		if (!is_idle && !(must_shrink && oldest->round != cache->round))
			break;
		drop_oldest(cache);
	}
	cache->round = round;
}

/* Moves or adds the lookup's module to the end of the list. NULL if memory ran out. */
static struct kp_cached_module *use(struct kp_module_cache *cache, const struct kp_lookup *lookup)
{
	struct key key = key_of(lookup);
	struct kp_cached_module *module = NULL;
	if (!kp_vec_reserve(&cache->modules, 1))
		return NULL;
	for (size_t i = cache->modules.count; !module && i--;) {
		if (memcmp(&cache->modules.items[i]->key, &key, sizeof key) == 0)
			module = take(cache, i);
	}
	if (cache->modules.count == MAX_MODULES)
		drop_oldest(cache);
	if (!module && !(module = calloc(1, sizeof *module)))
		return NULL;
	module->key = key;
	module->round = cache->round;
	module->time = kp_now();
	return cache->modules.items[cache->modules.count++] = module;
}

void kp_module_cache_serve(struct kp_module_cache *cache, struct kp_lookup *lookup, uint64_t round,
			   struct kp_reply *reply)
{
	if (round != cache->round)
		begin_round(cache, round);
	/* The map of kernel code is made for one request, from the parts that were sampled. */
	bool is_binary = lookup->kind == KP_LOOKUP_BINARY;
	bool has_vmlinux = lookup->kernel.is_core && lookup->kernel.elf;
	struct kp_cached_module *module = is_binary || has_vmlinux ? use(cache, lookup) : NULL;
	if (!module || !is_binary) {
		kp_worker_serve(lookup, module ? &module->parsed : NULL, reply);
		return;
	}

	/* What has been parsed refers to the files of the first request. */
	struct kp_lookup *kept = &module->lookup;
	if (!kept->elf) {
		*kept = *lookup;
		*lookup = (struct kp_lookup){ 0 };
	} else {
		__auto_type old_queries = kept->queries;
		kept->queries = lookup->queries;
		kept->extras = lookup->extras;
		lookup->queries = old_queries;
	}
	kp_worker_serve(kept, &module->parsed, reply);
}
