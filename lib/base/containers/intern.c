#include "base/containers/intern.h"

#include <libiberty/hashtab.h>
#include <stdarg.h>

#include "base/cleanup.h"
#include "base/containers/vec.h"

struct kp_strings {
	htab_t table;
	KP_VEC(void *) blocks;
};

struct kp_strings *kp_strings_create(void)
{
	KP_AUTO_FREE struct kp_strings *pool = calloc(1, sizeof *pool);
	if (!pool)
		return NULL;
	pool->table = htab_create_alloc(0, htab_hash_string, htab_eq_string, free, calloc, free);
	return pool->table ? KP_TAKE(pool) : NULL;
}

void kp_strings_destroy(struct kp_strings *pool)
{
	if (!pool)
		return;
	htab_delete(pool->table);
	KP_EACH(block, &pool->blocks)
		free(*block);
	kp_vec_deinit(&pool->blocks);
	free(pool);
}

void *kp_strings_allocate(struct kp_strings *pool, size_t size)
{
	KP_AUTO_FREE void *block = malloc(size);
	return block && kp_vec_push(&pool->blocks, block) ? KP_TAKE(block) : NULL;
}

const char *kp_intern(struct kp_strings *pool, const char *text)
{
	hashval_t hash = htab_hash_string(text);
	const char *found = htab_find_with_hash(pool->table, text, hash);
	if (found)
		return found;

	KP_AUTO_FREE char *copy = strdup(text);
	void **slot = copy ? htab_find_slot_with_hash(pool->table, text, hash, INSERT) : NULL;
	if (!slot)
		return NULL;
	*slot = KP_TAKE(copy);
	return *slot;
}

const char *kp_internf(struct kp_strings *pool, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return NULL;
	const char *interned = kp_intern(pool, text);
	free(text);
	return interned;
}
