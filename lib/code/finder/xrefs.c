#include "code/finder/xrefs.h"

#include "base/containers/hash.h"
#include "base/macros.h"
#include "base/process/parallel.h"

enum {
	SHORT_JUMP = 4 << 10,

	/* A thread takes a part of the code at a time, and indexes it in steps that fit a cache. */
	PART_SIZE = 2 << 20,
	STEP_SIZE = 16 << 10,
	PARTS_PER_THREAD = 4, /* fewer would not repay the start of a thread */

	/* An entry of the index has these fields, from its lowest bit. The rest is the source. */
	BUCKET_BITS = 16,
	KIND_BITS = 3,
	SOURCE_SHIFT = BUCKET_BITS + KIND_BITS,

	COUNTER_BITS = 12,
	/* The scan gives xrefs nearly in order, so a few more than a query needs are stored. */
	MAX_STORED_PER_TARGET = KP_MAX_XREFS_PER_TARGET + 32,
};

/* No linker spreads code over more addresses than this. */
static const uint64_t max_code_span = UINT64_C(1) << 32;

/* The entries whose targets are in the same 64 KiB, unsorted. */
typedef KP_VEC(uint64_t) bucket;

/* The part of the index that one thread made. */
struct shard {
	bucket *buckets;

	/* These are used only during the scan. A few functions get half of all calls, so the shard
	 * counts the entries of recent targets. A collision only makes it store more. */
	kp_xrefs step;
	struct counter {
		uint32_t target, count;
	} * counters;
};

struct kp_xref_index {
	const struct kp_image *image;
	const struct kp_disassembler *disassembler;
	struct kp_range targets; /* all the code whose bytes are present */
	uint64_t base;           /* of the sources in entries */
	kp_ranges parts;
	struct shard shards[KP_MAX_THREADS];
	size_t shard_count; /* 0 until the scan */
	size_t bucket_count;
};

struct kp_xref_index *kp_xref_index_create(const struct kp_image *image,
					   const struct kp_disassembler *disassembler)
{
	struct kp_xref_index *index = calloc(1, sizeof *index);
	if (index) {
		index->image = image;
		index->disassembler = disassembler;
	}
	return index;
}

static void clear(struct kp_xref_index *index)
{
	for (; index->shard_count; index->shard_count--) {
		struct shard *shard = &index->shards[index->shard_count - 1];
		for (size_t i = 0; shard->buckets && i < index->bucket_count; i++)
			kp_vec_deinit(&shard->buckets[i]);
		free(KP_TAKE(shard->buckets));
	}
	kp_vec_deinit(&index->parts);
}

void kp_xref_index_destroy(struct kp_xref_index *index)
{
	if (index)
		clear(index);
	free(index);
}

static inline bool store(const struct kp_xref_index *index, struct shard *shard,
			 const struct kp_xref *xref)
{
	uint32_t target = (uint32_t)(xref->target - index->targets.start);
	/* Each kind of xref to a target has its own counter. */
	uint64_t slot = (kp_hash_mix(0, target) >> (64 - COUNTER_BITS)) ^ xref->kind;
	struct counter *counter = &shard->counters[slot];
	uint32_t count = counter->target == target ? counter->count + 1 : 1;
	*counter = (struct counter){ target, count };
	return count > MAX_STORED_PER_TARGET ||
	       kp_vec_push(&shard->buckets[target >> BUCKET_BITS],
			   (xref->source - index->base) << SOURCE_SHIFT |
				   (uint64_t)xref->kind << BUCKET_BITS | (uint16_t)target);
}

static bool scan_part(const struct kp_xref_index *index, struct shard *shard, struct kp_range part)
{
	struct kp_scan scan = { { .end = part.start }, index->targets, SHORT_JUMP };
	while (scan.sources.end < part.end) {
		scan.sources.start = scan.sources.end;
		scan.sources.end += KP_MIN(part.end - scan.sources.end, (uint64_t)STEP_SIZE);
		shard->step.count = 0;
		if (!kp_disassembler_scan(index->disassembler, &scan, &shard->step))
			return false;
		KP_EACH(xref, &shard->step) {
			if (!store(index, shard, xref))
				return false;
		}
	}
	kp_image_drop_range(index->image, kp_image_bytes(index->image, part));
	return true;
}

struct pointer_scan {
	const struct kp_xref_index *index;
	struct shard *shard;
};

static bool store_pointer(void *context, uint64_t location, uint64_t value)
{
	const struct pointer_scan *scan = context;
	return !kp_range_has(scan->index->targets, value) ||
	       store(scan->index, scan->shard,
		     &(struct kp_xref){ value, location, KP_XREF_POINTER });
}

/* The first task is the data, and each other task is a part of the code. */
static bool run_task(void *context, size_t thread, size_t task)
{
	struct kp_xref_index *index = context;
	struct shard *shard = &index->shards[thread];
	return task ? scan_part(index, shard, index->parts.items[task - 1])
		    : kp_image_each_pointer(index->image, store_pointer,
					    &(struct pointer_scan){ index, shard });
}

/* The headers of a small file may declare gigabytes of code that it does not contain. */
static bool list_parts(struct kp_xref_index *index, uint64_t *total)
{
	KP_EACH(code, &index->image->code) {
		struct kp_range part = { .end = code->start };
		for (uint64_t left = kp_image_bytes(index->image, *code).left; left;) {
			uint64_t size = KP_MIN(left, (uint64_t)PART_SIZE);
			part = (struct kp_range){ part.end, part.end + size };
			if (!kp_vec_push(&index->parts, part))
				return false;
			left -= size;
			*total += size;
		}
	}
	return true;
}

static bool build(struct kp_xref_index *index)
{
	uint64_t total = 0;
	if (!list_parts(index, &total) || !total)
		return !total;
	uint64_t start = index->parts.items->start;
	uint64_t span = KP_MIN(kp_vec_last(&index->parts)->end - start, max_code_span);
	index->targets = (struct kp_range){ start, start + span };
	index->base = kp_sub_sat(start, max_code_span);
	index->bucket_count = (span >> BUCKET_BITS) + 1;
	index->shard_count = kp_thread_count(total / PART_SIZE / PARTS_PER_THREAD);

	bool ok = true;
	for (size_t i = 0; i < index->shard_count; i++) {
		struct shard *shard = &index->shards[i];
		shard->buckets = calloc(index->bucket_count, sizeof *shard->buckets);
		shard->counters = calloc(1 << COUNTER_BITS, sizeof *shard->counters);
		ok &= shard->buckets && shard->counters;
	}
	ok = ok && kp_run_in_parallel((struct kp_parallel_job){
			   run_task, index, index->parts.count + 1, index->shard_count });
	for (size_t i = 0; i < index->shard_count; i++) {
		kp_vec_deinit(&index->shards[i].step);
		free(KP_TAKE(index->shards[i].counters));
	}
	return ok;
}

static int by_target(const void *first, const void *second)
{
	const struct kp_xref *a = first;
	const struct kp_xref *b = second;
	return KP_COMPARE(a->target, b->target)
		       ?: KP_COMPARE(a->source, b->source) ?: KP_COMPARE(a->kind, b->kind);
}

void kp_xrefs_sort(kp_xrefs *xrefs)
{
	kp_vec_sort_on(xrefs, target, by_target);
}

/* `wanted` is relative to the start of the code. */
static bool read_bucket(const struct kp_xref_index *index, const struct shard *shard, size_t number,
			struct kp_range wanted, kp_xrefs *found)
{
	uint64_t start = (uint64_t)number << BUCKET_BITS;
	KP_EACH(entry, &shard->buckets[number]) {
		uint64_t target = start + (uint16_t)*entry;
		if (target - wanted.start >= wanted.end - wanted.start)
			continue;
		struct kp_xref xref = { index->targets.start + target,
					index->base + (*entry >> SOURCE_SHIFT),
					*entry >> BUCKET_BITS & ((1U << KIND_BITS) - 1) };
		if (!kp_vec_push(found, xref))
			return false;
	}
	return true;
}

/* Each thread has stored its own first xrefs, so this makes the result the same for any threads. */
static void keep_first(kp_xrefs *xrefs)
{
	size_t counts[KP_XREF_POINTER + 1] = { 0 };
	size_t kept = 0;
	KP_EACH(xref, xrefs) {
		if (kept && xref->target != xrefs->items[kept - 1].target)
			memset(counts, 0, sizeof counts);
		if (counts[xref->kind]++ < KP_MAX_XREFS_PER_TARGET)
			xrefs->items[kept++] = *xref;
	}
	xrefs->count = kept;
}

static bool find_stored(struct kp_xref_index *index, struct kp_range targets, kp_xrefs *found)
{
	found->count = 0;
	if (!index->shard_count && !build(index)) {
		clear(index);
		return false;
	}
	struct kp_range wanted = {
		kp_sub_sat(targets.start, index->targets.start),
		kp_sub_sat(KP_MIN(targets.end, index->targets.end), index->targets.start),
	};
	for (size_t i = 0; wanted.start < wanted.end && i < index->shard_count; i++) {
		for (size_t number = wanted.start >> BUCKET_BITS;
		     number <= (wanted.end - 1) >> BUCKET_BITS; number++) {
			if (!read_bucket(index, &index->shards[i], number, wanted, found))
				return false;
		}
	}
	kp_xrefs_sort(found);
	keep_first(found);
	return true;
}

static bool add_short_jumps(const struct kp_xref_index *index, struct kp_range targets,
			    kp_xrefs *found)
{
	struct kp_range near = { kp_sub_sat(targets.start, SHORT_JUMP),
				 targets.end +
					 KP_MIN(UINT64_MAX - targets.end, (uint64_t)SHORT_JUMP) };
	const kp_ranges *parts = &index->parts;
	size_t kept = found->count;
	for (size_t i = kp_sub_sat(kp_vec_rank(parts, start, near.start), 1);
	     i < parts->count && parts->items[i].start < near.end; i++) {
		struct kp_scan scan = { { KP_MAX(near.start, parts->items[i].start),
					  KP_MIN(near.end, parts->items[i].end) },
					targets,
					0 };
		if (!kp_disassembler_scan(index->disassembler, &scan, found))
			return false;
	}
	for (size_t i = kept; i < found->count; i++) {
		const struct kp_xref *xref = &found->items[i];
		if (kp_xref_jumps(xref) && kp_xref_is_within(xref, SHORT_JUMP))
			found->items[kept++] = *xref;
	}
	found->count = kept;
	return true;
}

bool kp_xref_index_find(struct kp_xref_index *index, struct kp_range targets, kp_xrefs *found)
{
	if (!find_stored(index, targets, found) || !add_short_jumps(index, targets, found))
		return false;
	kp_xrefs_sort(found);
	return true;
}

bool kp_xref_index_find_calls(struct kp_xref_index *index, struct kp_range targets, kp_xrefs *found)
{
	if (!find_stored(index, targets, found))
		return false;
	size_t kept = 0;
	KP_EACH(xref, found) {
		if (xref->kind == KP_XREF_CALL)
			found->items[kept++] = *xref;
	}
	found->count = kept;
	return true;
}
