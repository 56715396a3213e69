#include "space/stack/cfi_cache.h"

#include "base/clock.h"
#include "base/containers/dense_map.h"
#include "space/stack/debug_frame.h"

/* Profiling a compiler needs about 20,000 rows. At the limit, the cache is cleared. */
enum {
	MAX_ROWS = 1 << 17,
	MAX_RULES = 1 << 20,
	MAX_REACH_RANGES = 1 << 20,
};

/* Once the FDE tables reach this size, no more are built. */
static const size_t max_table_bytes = (size_t)512 << 20;

static const uint64_t generated_row_life = 2 * KP_SECOND;

struct key {
	uint64_t offset;
	uint32_t module;
	uint16_t returning, method;
};

struct entry {
	struct key key;
	struct kp_frame_info info;
	uint64_t expires; /* for JIT code */
	struct kp_cfi_rule frame;
	uint32_t first_rule;
	uint8_t finding; /* enum kp_finding */
	uint8_t count, return_register;
	bool signal_frame, filled;
};

struct reach_entry {
	struct key key; /* the offset is the target's address */
	struct kp_reach reach;
	bool filled;
};

struct module_table {
	struct kp_fde_table *table; /* NULL if it could not be built */
	bool tried, tried_debug_frame;
};

struct kp_cfi_cache {
	struct kp_mapped_files *files;
	const struct kp_catalog *catalog;
	struct kp_debug_search *search;
	KP_VEC(struct module_table) tables; /* by module */
	size_t table_bytes;
	struct kp_dense_map entries;
	KP_VEC(struct kp_cfi_rule) rules;
	struct kp_dense_map reaches;
	size_t reach_ranges;
	struct kp_inference inference;
	uint64_t version;
};

struct kp_cfi_cache *kp_cfi_cache_create(struct kp_mapped_files *files,
					 const struct kp_catalog *catalog,
					 struct kp_debug_search *search)
{
	struct kp_cfi_cache *cache = calloc(1, sizeof *cache);
	if (!cache)
		return NULL;
	cache->files = files;
	cache->catalog = catalog;
	cache->search = search;
	cache->reaches = kp_dense_map_make(sizeof(struct key), sizeof(struct reach_entry));
	cache->entries = kp_dense_map_make(sizeof(struct key), sizeof(struct entry));
	return cache;
}

static void clear_reaches(struct kp_cfi_cache *cache)
{
	for (size_t i = 0; i < cache->reaches.count; i++) {
		struct reach_entry *entry = kp_dense_map_at(&cache->reaches, i);
		kp_reach_deinit(&entry->reach);
	}
	kp_dense_map_clear(&cache->reaches);
	cache->reach_ranges = 0;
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
	clear_reaches(cache);
	kp_dense_map_deinit(&cache->reaches);
	kp_inference_deinit(&cache->inference);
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
		*slot = (struct module_table){ kp_fde_table_create(file->elf), true, false };
		cache->table_bytes += slot->table ? kp_fde_table_size(slot->table) : 0;
	}
	return slot->table;
}

static void add_debug_frame(struct kp_cfi_cache *cache, uint32_t module,
			    const struct kp_open_file *file)
{
	struct module_table *slot = &cache->tables.items[module];
	slot->tried_debug_frame = true;
	cache->table_bytes -= kp_fde_table_size(slot->table);
	kp_load_debug_frame(slot->table, cache->search, cache->catalog->modules.items[module].path,
			    file->root);
	cache->table_bytes += kp_fde_table_size(slot->table);
}

/* Also makes room for the rules of an entry that is not filled. */
static struct entry *get_entry(struct kp_cfi_cache *cache, struct key key)
{
	struct entry *entry = kp_dense_map_find(&cache->entries, &key);
	if (entry && entry->filled && !entry->expires)
		return entry;
	cache->version++;
	if (cache->entries.count == MAX_ROWS || cache->rules.count >= MAX_RULES) {
		kp_dense_map_clear(&cache->entries);
		cache->rules.count = 0;
	}
	return kp_vec_reserve(&cache->rules, KP_UNWOUND_REGISTERS)
		       ? kp_dense_map_insert(&cache->entries, &key)
		       : NULL;
}

static void store_rules(struct kp_cfi_cache *cache, struct entry *entry, enum kp_finding finding,
			struct kp_cfi_rules *rules)
{
	entry->finding = (uint8_t)finding;
	entry->filled = true;
	entry->count = 0;
	if (!kp_has_rules(finding))
		return;

	entry->frame = rules->cfa;
	entry->return_register = rules->return_register;
	entry->signal_frame = rules->signal_frame;
	entry->first_rule = (uint32_t)cache->rules.count;
	for (uint8_t i = 0; i < (uint8_t)KP_UNWOUND_REGISTERS; i++) {
		rules->of[i].target = i;
		if (rules->of[i].kind != KP_RULE_SAME)
			cache->rules.items[entry->first_rule + entry->count++] = rules->of[i];
	}
	cache->rules.count += entry->count;
}

static struct kp_cfi_row row_of(const struct kp_cfi_cache *cache, const struct entry *entry,
				struct kp_cursor expressions)
{
	return (struct kp_cfi_row){
		entry->info,
		(enum kp_finding)entry->finding,
		{ entry->frame, cache->rules.items + entry->first_rule, entry->count,
		  entry->return_register, entry->signal_frame, expressions },
	};
}

static bool fill(struct kp_cfi_cache *cache, struct entry *entry, struct kp_rules_query query)
{
	uint32_t module = entry->key.module;
	const struct module_table *slot = &cache->tables.items[module];
	/* The table reads the file, which must still be intact. */
	const struct kp_open_file *file = kp_mapped_files_get(cache->files, module);
	if (!file)
		return false;

	struct kp_cfi_rules rules;
	enum kp_finding finding =
		kp_find_frame_rules(&cache->inference, slot->table, query, &entry->info, &rules);
	if (finding == KP_FOUND_NOTHING && query.method == KP_BY_FDE && !slot->tried_debug_frame &&
	    cache->table_bytes < max_table_bytes) {
		add_debug_frame(cache, module, file);
		finding = kp_find_frame_rules(&cache->inference, slot->table, query, &entry->info,
					      &rules);
	}
	store_rules(cache, entry, finding, &rules);
	return true;
}

bool kp_cfi_cache_find(struct kp_cfi_cache *cache, uint32_t module, const struct kp_abi *abi,
		       struct kp_rules_query query, struct kp_cfi_row *row)
{
	const struct kp_fde_table *table = get_table(cache, module);
	if (!table || kp_fde_table_abi(table) != abi)
		return false;
	struct entry *entry = get_entry(cache, (struct key){ query.offset, module, query.returning,
							     (uint16_t)query.method });
	if (!entry || (!entry->filled && !fill(cache, entry, query)))
		return false;
	*row = row_of(cache, entry, kp_fde_table_bytes(table));
	return true;
}

bool kp_cfi_cache_find_generated(struct kp_cfi_cache *cache, const struct kp_generated_code *code,
				 struct kp_cfi_row *row)
{
	struct key key = { code->point.address, code->module, code->point.returning,
			   KP_BY_EPILOGUE };
	struct entry *entry = kp_mapped_files_are_live(cache->files) ? get_entry(cache, key) : NULL;
	if (entry && code->time >= entry->expires) {
		enum kp_finding finding;
		struct kp_cfi_rules rules;
		/* The old rules still serve for the last samples of a process that has exited. */
		if (kp_infer_generated_rules(&cache->inference, code, &finding, &rules))
			store_rules(cache, entry, finding, &rules);
		entry->expires = code->time + generated_row_life;
	}
	if (!entry || !entry->filled)
		return false;
	*row = row_of(cache, entry, kp_cursor_make(NULL, 0));
	return true;
}

uint64_t kp_cfi_cache_version(const struct kp_cfi_cache *cache)
{
	return cache->version;
}

const struct kp_reach *kp_cfi_cache_reach(struct kp_cfi_cache *cache, uint32_t module,
					  const struct kp_call_site *call)
{
	if (cache->reach_ranges >= MAX_REACH_RANGES)
		clear_reaches(cache);
	struct reach_entry *entry = kp_dense_map_insert(
		&cache->reaches, &(struct key){ .offset = call->target, .module = module });
	if (entry && !entry->filled) {
		kp_reach_deinit(&entry->reach);
		kp_inference_use(&cache->inference, cache->tables.items[module].table);
		entry->filled =
			kp_find_reach(&cache->inference.search, call->target, &entry->reach);
		cache->reach_ranges += entry->reach.code.capacity + entry->reach.callees.capacity;
	}
	return entry && entry->filled ? &entry->reach : NULL;
}
