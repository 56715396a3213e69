#include "space/stack/cfi_cache.h"

#include "base/containers/dense_map.h"

/* Profiling a compiler needs about 20,000 rows. At the limit, the cache is cleared. */
enum {
	MAX_ROWS = 1 << 17
};

/* Once the FDE tables reach this size, no more are built. */
static const size_t max_table_bytes = (size_t)512 << 20;

struct key {
	uint64_t offset;
	uint32_t module;
	uint32_t returning;
};

struct entry {
	struct key key;
	struct kp_frame_info info;
	struct kp_cfi_rule frame;
	uint32_t first_rule;
	uint8_t count, return_register;
	bool signal_frame, filled;
};

struct module_table {
	struct kp_fde_table *table; /* NULL if it could not be built */
	bool tried;
};

struct kp_cfi_cache {
	struct kp_mapped_files *files;
	KP_VEC(struct module_table) tables; /* by module */
	size_t table_bytes;
	struct kp_dense_map entries;
	KP_VEC(struct kp_cfi_rule) rules;
};

struct kp_cfi_cache *kp_cfi_cache_create(struct kp_mapped_files *files)
{
	struct kp_cfi_cache *cache = calloc(1, sizeof *cache);
	if (!cache)
		return NULL;
	cache->files = files;
	cache->entries = kp_dense_map_make(sizeof(struct key), sizeof(struct entry));
	return cache;
}

void kp_cfi_cache_destroy(struct kp_cfi_cache *cache)
{
	if (!cache)
		return;
	KP_EACH(slot, &cache->tables)
		kp_fde_table_destroy(slot->table);
	kp_vec_deinit(&cache->tables);
	kp_dense_map_deinit(&cache->entries);
	kp_vec_deinit(&cache->rules);
	free(cache);
}

static const struct kp_fde_table *get_table(struct kp_cfi_cache *cache, uint32_t module)
{
	while (cache->tables.count <= module) {
		if (!kp_vec_push(&cache->tables, (struct module_table){ 0 }))
			return NULL;
	}
	struct module_table *slot = &cache->tables.items[module];
	if (slot->tried || cache->table_bytes >= max_table_bytes)
		return slot->table;
	/* A file that is unreachable now may be reached through the next process that runs it. */
	const struct kp_open_file *file = kp_mapped_files_get(cache->files, module);
	if (file) {
		*slot = (struct module_table){ kp_fde_table_create(file->elf), true };
		cache->table_bytes += slot->table ? kp_fde_table_size(slot->table) : 0;
	}
	return slot->table;
}

static bool fill(struct kp_cfi_cache *cache, const struct kp_fde_table *table, struct entry *entry)
{
	struct kp_cfi_rules rules;
	/* The table reads the file, which must still be intact. */
	if (!kp_mapped_files_get(cache->files, entry->key.module) ||
	    !kp_vec_reserve(&cache->rules, KP_UNWOUND_REGISTERS))
		return false;
	kp_fde_table_find(table, entry->key.offset, entry->key.returning, &entry->info, &rules);
	entry->filled = true;
	if (!entry->info.has_rules)
		return true;

	entry->frame = rules.cfa;
	entry->return_register = rules.return_register;
	entry->signal_frame = rules.signal_frame;
	entry->first_rule = (uint32_t)cache->rules.count;
	for (uint8_t i = 0; i < (uint8_t)KP_UNWOUND_REGISTERS; i++) {
		rules.of[i].target = i;
		if (rules.of[i].kind != KP_RULE_SAME)
			cache->rules.items[entry->first_rule + entry->count++] = rules.of[i];
	}
	cache->rules.count += entry->count;
	return true;
}

bool kp_cfi_cache_find(struct kp_cfi_cache *cache, uint32_t module, uint64_t offset,
		       const struct kp_frame_state *state, struct kp_cfi_row *row)
{
	const struct kp_fde_table *table = get_table(cache, module);
	if (!table || kp_fde_table_abi(table) != state->abi)
		return false;
	if (cache->entries.count == MAX_ROWS) {
		kp_dense_map_clear(&cache->entries);
		cache->rules.count = 0;
	}
	struct entry *entry = kp_dense_map_insert(
		&cache->entries, &(struct key){ offset, module, state->returning });
	if (!entry || (!entry->filled && !fill(cache, table, entry)))
		return false;
	*row = (struct kp_cfi_row){
		entry->info,
		{ entry->frame, cache->rules.items + entry->first_rule, entry->count,
		  entry->return_register, entry->signal_frame, kp_fde_table_bytes(table) },
	};
	return true;
}
