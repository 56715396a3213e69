/* bins.h - count hits as they arrive, in bounded memory.
 *
 * A bin holds the totals of all hits with one key: site, callers, task, CPU and so on. New keys
 * keep appearing even under a steady load, so the bins have a cap. At the cap the rarest keys lose
 * one field at a time, until enough of them are equal and merge. No hit is dropped.
 */
#ifndef KP_PROFILE_DATA_BINS_H
#define KP_PROFILE_DATA_BINS_H

#include "profile/data/stacks.h"
#include "space/model/catalog.h"
#include "space/model/resolved_sample.h"

#define KP_DEFAULT_BIN_MEMORY ((size_t)64 << 20)

/* The CPU of a key that has lost that field. A lost index in the catalog is KP_NONE. */
#define KP_ANY_CPU UINT16_MAX

struct kp_bin_key {
	uint32_t site;
	uint32_t callers;                 /* the frame of the site's caller, or KP_NONE */
	uint32_t process, thread, cgroup; /* indices in the catalog */
	uint32_t driver;                  /* an index in the catalog; only for kernel mode */
	uint32_t run;                     /* an index in the parts of a merged profile */
	uint16_t cpu;
	uint8_t event;
	uint8_t context; /* enum kp_context */
	struct kp_driver_frames driver_frames;
	bool irqs_off;     /* as in struct kp_resolved_sample */
	bool above_driver; /* only in a copy that kp_bin_to_caller() has moved out of the driver */
	union {
		uint32_t late_place; /* only during a run: see session/sample/late_ticks.h */
		uint32_t code_site;  /* only in a copy at an inlined call: see kp_bin_address() */
	};
};

struct kp_bin {
	struct kp_bin_key key;
	struct kp_sample_value value;
};

/* The order in which keys lose their fields. */
enum kp_detail {
	KP_DETAIL_ALL,
	KP_DETAIL_NO_STACK,
	KP_DETAIL_NO_THREAD,
	KP_DETAIL_NO_CPU,
	KP_DETAIL_NO_PROCESS,
	KP_DETAIL_NO_ADDRESS,
	KP_DETAIL_NONE,
};

enum {
	KP_MAX_PENDING_HITS = 32
};

struct kp_bins {
	struct kp_dense_map map;
	struct kp_stacks stacks;
	size_t max_bins, max_sites, max_frames;
	enum kp_detail least_detail; /* the lowest level that any key has been reduced to */

	/* Hits are inserted in batches, to overlap cache misses: see dense_map.h. */
	struct kp_pending_hit {
		struct kp_bin bin;
		struct kp_site site;
	} pending[KP_MAX_PENDING_HITS];
	size_t pending_count;
};

typedef KP_VEC(struct kp_bin) kp_bin_list;

static inline void kp_sample_value_add(struct kp_sample_value *sum, struct kp_sample_value part)
{
	sum->hits += part.hits;
	sum->weight += part.weight;
	sum->bytes += part.bytes;
}

/* `memory` is the cap in bytes; a very small cap is raised. False if memory ran out. */
bool kp_bins_init(struct kp_bins *bins, size_t memory);
void kp_bins_deinit(struct kp_bins *bins); /* accepts zeroed bins */

/* Adds a bin's value. `site` and `callers` (innermost first) replace those in its key. False if
 * memory ran out. */
bool kp_bins_add(struct kp_bins *bins, struct kp_bin bin, const struct kp_site *site,
		 const kp_sites *callers);

/* Puts the pending hits in `map`. False if memory ran out. */
bool kp_bins_flush(struct kp_bins *bins);

/* Moves the bins to a list; their sites and frames stay in `stacks`. False if memory ran out. */
bool kp_bins_take(struct kp_bins *bins, kp_bin_list *list);

#endif
