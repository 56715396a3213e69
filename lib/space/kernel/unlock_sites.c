#include "space/kernel/unlock_sites.h"

#include <linux/perf_event.h>

#include "base/containers/hash.h"
#include "base/text.h"

/* The entries at the start of a kernel callchain. */
enum {
	CONTEXT_MARKER,
	HIT,
	RETURN_ADDRESS,
};

#if defined(__x86_64__)
enum {
	CALL_SIZE = 5,
	SHOWS_TAIL_CALLS = true,
};

static uint64_t decode_call(const uint8_t *bytes, uint64_t return_address)
{
	int32_t distance;
	memcpy(&distance, bytes + 1, sizeof distance);
	return bytes[0] == 0xe8 ? return_address + (uint64_t)(int64_t)distance : 0;
}
#else
/* A module calls the kernel through a veneer, which would be taken for a tail call. */
enum {
	CALL_SIZE = 4,
	SHOWS_TAIL_CALLS = false,
};

static uint64_t decode_call(const uint8_t *bytes, uint64_t return_address)
{
	uint32_t word;
	memcpy(&word, bytes, sizeof word);
	int64_t distance = (int32_t)(word << 6) / 16;
	return word >> 26 == 0x25 ? return_address - CALL_SIZE + (uint64_t)distance : 0;
}
#endif

bool kp_unlock_sites_init(struct kp_unlock_sites *sites, struct kp_kernel *kernel)
{
	struct kp_error ignored;
	KP_AUTO_CLOSE int kcore = kp_kcore_open(&ignored);
	*sites = (struct kp_unlock_sites){ kernel, kcore >= 0 ? kp_kernel_names(kernel) : NULL,
					   .targets = kp_idmap_create(sizeof(uint64_t)) };
	return sites->targets;
}

void kp_unlock_sites_deinit(struct kp_unlock_sites *sites)
{
	kp_vec_deinit(&sites->callchain);
	kp_idmap_destroy(KP_TAKE(sites->targets));
}

/* The functions that unlock and enable interrupts. Each list ends with NULL. */
static const char *const unlocks[] = { "_raw_spin_unlock_irq", "_raw_read_unlock_irq",
				       "_raw_write_unlock_irq", NULL };

/* A call to one of these is an indirect call. */
static const char *const thunks[] = { "__x86_indirect_", "__pi___x86_indirect_", "__SCT__", NULL };

static bool is_in(const struct kp_unlock_sites *sites, const char *const *prefixes,
		  uint64_t address)
{
	const char *name = kp_kernel_names_at(sites->names, address)->name;
	for (; *prefixes; prefixes++) {
		if (kp_starts_with(name, *prefixes))
			return true;
	}
	return false;
}

/* Returns 0 if the instruction is not a direct call, or cannot be read. */
static uint64_t read_target(uint64_t return_address)
{
	struct kp_error ignored;
	KP_AUTO_CLOSE int kcore = kp_kcore_open(&ignored);
	KP_AUTO(kp_kernel_image_deinit) struct kp_kernel_image image = { 0 };
	struct kp_range call = { return_address - CALL_SIZE, return_address };
	return kp_vec_push(&image.code, call) && kp_kernel_image_copy(&image, kcore, 0)
		       ? decode_call(image.bytes, return_address)
		       : 0;
}

/* Sets *target to what was called before the sample's return address, or to 0. */
static bool find_target(struct kp_unlock_sites *sites, const struct kp_record *sample,
			uint64_t *target)
{
	uint64_t address = sample->sample.callchain[RETURN_ADDRESS];
	struct kp_range text = kp_kernel_text(sites->kernel);
	struct kp_region *region = NULL;
	*target = 0;
	if (!kp_range_has(text, address)) {
		if (!kp_kernel_find(sites->kernel, sample->time, address, &region))
			return false;
		if (!region || region->until != UINT64_MAX)
			return true;
	}

	/* Another module may be loaded at the same address later. */
	uint64_t key = kp_hash_mix(address, region ? region->found_at : 0);
	uint64_t *known = kp_idmap_find(sites->targets, key);
	if (!known) {
		known = kp_idmap_insert(sites->targets, key);
		if (!known)
			return false;
		uint64_t called = read_target(address);
		bool is_code = kp_range_has(text, called) ||
			       (region && kp_range_has(region->code, called));
		*known = is_code && !is_in(sites, thunks, called) ? called : 0;
	}
	*target = *known;
	return true;
}

bool kp_unlock_sites_move(struct kp_unlock_sites *sites, struct kp_record *sample, bool *moved)
{
	struct kp_sample *hit = &sample->sample;
	*moved = false;
	if (hit->mode != KP_MODE_KERNEL || hit->callchain_length <= RETURN_ADDRESS ||
	    hit->callchain[RETURN_ADDRESS] >= PERF_CONTEXT_MAX ||
	    !is_in(sites, unlocks, hit->address))
		return true;
	uint64_t target;
	if (!find_target(sites, sample, &target))
		return false;
	bool is_tail_call = !is_in(sites, unlocks, target);
	if (!target || (is_tail_call && !SHOWS_TAIL_CALLS))
		return true;

	/* After a tail call, the hit goes to the start of the function that has no frame. */
	sites->callchain.count = 0;
	bool ok = kp_vec_push(&sites->callchain, hit->callchain[CONTEXT_MARKER]) &&
		  (!is_tail_call || kp_vec_push(&sites->callchain, target));
	for (size_t i = RETURN_ADDRESS; i < hit->callchain_length; i++)
		ok = ok && kp_vec_push(&sites->callchain, hit->callchain[i]);
	if (!ok)
		return false;
	hit->callchain = sites->callchain.items;
	hit->callchain_length = sites->callchain.count;
	hit->address = hit->callchain[HIT];
	*moved = true;
	return true;
}
