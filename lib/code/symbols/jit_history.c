#include "code/symbols/jit_history.h"

#include "base/clock.h"
#include "base/containers/hash.h"
#include "base/macros.h"

enum {
	MAX_PARTS = 1 << 16,
	MAX_CHANGES_PER_PAGE = 16,
};

/* Two functions may have some instructions in common, so the code around a hit is compared too. The
 * whole function is not, because runtimes patch the calls and the entry of a live function. */
static const uint64_t compared_distance = 16;

/* A runtime that writes its map as it exits may run a little more generated code afterwards. */
static const uint64_t exit_time = 20 * KP_MILLISECOND;

static void free_changes(void *page, void *unused)
{
	(void)unused;
	kp_vec_deinit(&((struct kp_code_page *)page)->changes);
}

void kp_jit_history_deinit(struct kp_jit_history *history)
{
	if (history->pages)
		kp_idmap_each(history->pages, free_changes, NULL);
	kp_idmap_destroy(KP_TAKE(history->pages));
	kp_vec_deinit(&history->parts);
}

/* Joins the older half of the parts in pairs, which only makes their times less exact. */
static void merge_old_parts(struct kp_jit_history *history)
{
	struct kp_map_part *parts = history->parts.items;
	size_t kept = 0;
	for (size_t i = 0; i < history->parts.count; i++) {
		if (i % 2 && i < MAX_PARTS / 2)
			parts[kept - 1].written.end = parts[i].written.end;
		else
			parts[kept++] = parts[i];
	}
	history->parts.count = kept;
}

bool kp_jit_history_add_part(struct kp_jit_history *history, struct kp_map_part part)
{
	if (history->parts.count == MAX_PARTS)
		merge_old_parts(history);
	return kp_vec_push(&history->parts, part);
}

struct kp_code_page *kp_jit_history_add_page(struct kp_jit_history *history, uint64_t address)
{
	history->pages = history->pages ?: kp_idmap_create(sizeof(struct kp_code_page));
	return history->pages ? kp_idmap_insert(history->pages, address / KP_CODE_PAGE_SIZE) : NULL;
}

struct kp_code_page *kp_jit_history_page(const struct kp_jit_history *history, uint64_t address)
{
	return history->pages ? kp_idmap_find(history->pages, address / KP_CODE_PAGE_SIZE) : NULL;
}

/* Returns 0 for free space, which is filled with one byte. */
static uint16_t hash_block(const uint8_t *bytes)
{
	uint64_t words[KP_CODE_BLOCK_SIZE / sizeof(uint64_t)];
	memcpy(words, bytes, sizeof words);
	if (words[0] == words[1] && words[0] == bytes[0] * UINT64_C(0x0101010101010101))
		return 0;
	return (uint16_t)(kp_hash_mix(kp_hash_mix(0, words[0]), words[1]) >> 48) ?: 1;
}

static void merge_oldest_changes(struct kp_code_page *page)
{
	struct kp_code_change *changes = page->changes.items;
	changes[1].when.start = changes[0].when.start;
	changes[1].is_merged = true;
	for (size_t i = 0; i < KP_COUNT(changes->blocks); i++)
		changes[1].blocks[i] |= changes[0].blocks[i];
	memmove(changes, changes + 1, --page->changes.count * sizeof *changes);
}

/* Neither the first use of a block nor its release is a change: no hit can be in free space. */
bool kp_code_page_update(struct kp_code_page *page, const uint8_t bytes[KP_CODE_PAGE_SIZE],
			 struct kp_range read)
{
	struct kp_code_change change = { .when = { page->last_read, read.end } };
	bool changed = false;
	for (size_t block = 0; block < KP_BLOCKS_PER_PAGE; block++) {
		uint16_t old = page->hashes[block];
		page->hashes[block] = hash_block(&bytes[block * KP_CODE_BLOCK_SIZE]) ?: old;
		if (old && old != page->hashes[block]) {
			change.blocks[block / 64] |= UINT64_C(1) << block % 64;
			changed = true;
		}
	}
	page->first_read = page->first_read ?: read.start;
	page->last_read = read.start;
	if (changed && page->changes.count == MAX_CHANGES_PER_PAGE)
		merge_oldest_changes(page);
	return !changed || kp_vec_push(&page->changes, change);
}

/* An early time that is on the same side of both ends of `latest`, and of all earlier ranges. */
static uint64_t earliest_like(uint64_t time, struct kp_range latest)
{
	return time >= latest.end ? latest.end : KP_MIN(time, latest.start) ?: 1;
}

uint64_t kp_jit_history_epoch(const struct kp_jit_history *history, uint64_t address, uint64_t time)
{
	/* If the map is written again, its lines are later than this hit whatever the epoch. */
	uint64_t epoch = 1;
	if (history->parts.count && time >= history->parts.items->written.start)
		epoch = earliest_like(time, kp_vec_last(&history->parts)->written);
	const struct kp_code_page *page = kp_jit_history_page(history, address);
	if (page && page->changes.count)
		epoch = KP_MAX(epoch, earliest_like(time, kp_vec_last(&page->changes)->when));
	return epoch;
}

struct kp_range kp_jit_history_written(const struct kp_jit_history *history, uint64_t offset)
{
	const struct kp_map_part *part = kp_vec_floor(&history->parts, offset, offset);
	return part ? part->written : (struct kp_range){ 0, UINT64_MAX };
}

/* A runtime lists code after generating it. So a line that came with a change is of the new code.
 */
static bool comes_between(const struct kp_code_change *change, struct kp_range written,
			  struct kp_range hit)
{
	if (change->when.start >= hit.end)
		return written.end > change->when.start;
	if (change->when.end > hit.start)
		return true;
	return change->is_merged ? written.start < change->when.end
				 : written.end <= change->when.start;
}

static bool block_changed(const struct kp_code_page *page, size_t block, struct kp_range written,
			  struct kp_range hit)
{
	KP_EACH(change, &page->changes) {
		if (change->blocks[block / 64] >> block % 64 & 1 &&
		    comes_between(change, written, hit))
			return true;
	}
	return false;
}

enum kp_jit_doubt kp_jit_history_judge(const struct kp_jit_history *history,
				       struct kp_range written, struct kp_range function,
				       uint64_t address, struct kp_range hit)
{
	const struct kp_code_page *page = kp_jit_history_page(history, address);
	bool was_watched = page && page->first_read <= written.start;
	if (written.start >= hit.end && !was_watched && history->last_hit > written.end &&
	    history->last_hit - written.end > exit_time)
		return KP_JIT_LINE_TOO_LATE;
	if (!page)
		return KP_JIT_NO_DOUBT;

	uint64_t in_page = address % KP_CODE_PAGE_SIZE;
	uint64_t first = kp_sub_sat(in_page, KP_MIN(compared_distance, address - function.start));
	uint64_t last = in_page + KP_MIN(compared_distance, function.end - 1 - address);
	for (size_t block = first / KP_CODE_BLOCK_SIZE;
	     block <= last / KP_CODE_BLOCK_SIZE && block < KP_BLOCKS_PER_PAGE; block++) {
		if (block_changed(page, block, written, hit))
			return KP_JIT_CODE_CHANGED;
	}
	return KP_JIT_NO_DOUBT;
}
