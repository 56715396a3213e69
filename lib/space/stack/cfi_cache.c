#include "space/stack/cfi_cache.h"

#include "base/containers/dense_map.h"

/* A compiler needs some twenty thousand. When there are this many, all are dropped. */
enum {
	MOST_ROWS = 1 << 17
};

/* Beyond this, no more files are read. */
static const size_t most_table_bytes = (size_t)512 << 20;

struct key {
	uint64_t offset;
	uint32_t module;
	uint32_t returning;
};

struct cached {
	struct key key;
	struct kp_frame_info facts;
	struct kp_cfi_rule frame;
	uint32_t first_rule;
	uint8_t count, return_register;
	bool signal_frame, filled;
};

struct opened {
	struct kp_fde_table *table; /* NULL if it could not be made */
	bool tried;
};

struct kp_cfi_cache {
	struct kp_mapped_files *files;
	KP_VEC(struct opened) tables; /* by module */
	size_t table_bytes;
	struct kp_dense_map cache;
	KP_VEC(struct kp_cfi_rule) rules;
};

struct kp_cfi_cache *kp_cfi_cache_create(struct kp_mapped_files *files)
{
	struct kp_cfi_cache *rows = malloc(sizeof *rows);
	if (rows)
		*rows = (struct kp_cfi_cache){ .files = files,
					       .cache = kp_dense_map_make(sizeof(struct key),
									  sizeof(struct cached)) };
	return rows;
}

void kp_cfi_cache_destroy(struct kp_cfi_cache *rows)
{
	if (!rows)
		return;
	KP_EACH(opened, &rows->tables)
		kp_fde_table_destroy(opened->table);
	kp_vec_deinit(&rows->tables);
	kp_dense_map_deinit(&rows->cache);
	kp_vec_deinit(&rows->rules);
	free(rows);
}

static const struct kp_fde_table *need_table(struct kp_cfi_cache *rows, uint32_t module)
{
	while (rows->tables.count <= module) {
		if (!kp_vec_push(&rows->tables, (struct opened){ 0 }))
			return NULL;
	}
	struct opened *opened = &rows->tables.items[module];
	/* A file that is out of reach now may be reached through the next process to run it. */
	int fd = opened->tried || rows->table_bytes >= most_table_bytes
			 ? -1
			 : kp_mapped_files_descriptor(rows->files, module);
	if (fd >= 0) {
		*opened = (struct opened){ kp_fde_table_create(fd), true };
		rows->table_bytes += opened->table ? kp_fde_table_size(opened->table) : 0;
	}
	return opened->table;
}

static bool fill(struct kp_cfi_cache *rows, const struct kp_fde_table *table, struct cached *cached)
{
	struct kp_cfi_rules rules;
	int fd = kp_mapped_files_descriptor(rows->files, cached->key.module);
	if (fd < 0 || !kp_vec_reserve(&rows->rules, KP_UNWOUND_REGISTERS))
		return false;
	kp_fde_table_find(table, fd, cached->key.offset, cached->key.returning, &cached->facts,
			  &rules);
	cached->filled = true;
	if (!cached->facts.has_rules)
		return true;

	cached->frame = rules.frame;
	cached->return_register = rules.return_register;
	cached->signal_frame = rules.signal_frame;
	cached->first_rule = (uint32_t)rows->rules.count;
	for (uint8_t i = 0; i < (uint8_t)KP_UNWOUND_REGISTERS; i++) {
		rules.of[i].target = i;
		if (rules.of[i].kind != KP_RULE_SAME)
			rows->rules.items[cached->first_rule + cached->count++] = rules.of[i];
	}
	rows->rules.count += cached->count;
	return true;
}

bool kp_cfi_cache_find(struct kp_cfi_cache *rows, uint32_t module, uint64_t offset,
		       const struct kp_frame_state *state, struct kp_cfi_row *row)
{
	const struct kp_fde_table *table = need_table(rows, module);
	if (!table || kp_fde_table_abi(table) != state->abi)
		return false;
	if (rows->cache.count == MOST_ROWS) {
		kp_dense_map_clear(&rows->cache);
		rows->rules.count = 0;
	}
	struct cached *cached = kp_dense_map_insert(
		&rows->cache, &(struct key){ offset, module, state->returning });
	if (!cached || (!cached->filled && !fill(rows, table, cached)))
		return false;
	*row = (struct kp_cfi_row){
		cached->facts,
		{ cached->frame, rows->rules.items + cached->first_rule, cached->count,
		  cached->return_register, cached->signal_frame, kp_fde_table_bytes(table) },
	};
	return true;
}
