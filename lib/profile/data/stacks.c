#include "profile/data/stacks.h"

#include <string.h>

#include "base/macros.h"
#include "space/model/catalog.h"

/* Keys are compared as bytes, so the key must not include padding. */
static const size_t site_key_size = offsetof(struct kp_site, function) + sizeof(uint32_t);

bool kp_stacks_init(struct kp_stacks *stacks)
{
	*stacks = (struct kp_stacks){
		.sites = kp_dense_map_make(site_key_size, sizeof(struct kp_site)),
		.frames = kp_dense_map_make(sizeof(struct kp_frame), sizeof(struct kp_frame)),
	};
	struct kp_site other = { .address = KP_ANY_ADDRESS,
				 .module = KP_NONE,
				 .function = KP_NONE };
	uint32_t index;
	return kp_stacks_add_callers(stacks, &(kp_sites){ &other, 1, 0 }, &index);
}

void kp_stacks_deinit(struct kp_stacks *stacks)
{
	kp_dense_map_deinit(&stacks->sites);
	kp_dense_map_deinit(&stacks->frames);
}

bool kp_stacks_add_hashed_site(struct kp_stacks *stacks, const struct kp_site *site, uint32_t hash,
			       uint32_t *index)
{
	struct kp_site *copy = kp_dense_map_insert_hashed(&stacks->sites, site, hash);
	if (!copy)
		return false;
	/* In a merge, one profile may have lines where another has none. */
	uint32_t line = site->line ?: copy->line;
	*copy = *site;
	copy->line = site->address == KP_ANY_ADDRESS ? 0 : line;
	*index = (uint32_t)(copy - (struct kp_site *)stacks->sites.entries);
	return true;
}

bool kp_stacks_add_site(struct kp_stacks *stacks, const struct kp_site *site, uint32_t *index)
{
	return kp_stacks_add_hashed_site(stacks, site,
					 kp_dense_map_prefetch_slot(&stacks->sites, site), index);
}

bool kp_stacks_add_frame(struct kp_stacks *stacks, struct kp_frame frame, uint32_t *index)
{
	const struct kp_frame *copy = kp_dense_map_insert(&stacks->frames, &frame);
	if (copy)
		*index = (uint32_t)(copy - (struct kp_frame *)stacks->frames.entries);
	return copy;
}

static bool is_frame_of(const struct kp_stacks *stacks, uint32_t index, const struct kp_site *site,
			uint32_t caller)
{
	if (index >= stacks->frames.count)
		return false;
	const struct kp_frame *frame = kp_dense_map_at(&stacks->frames, index);
	return frame->caller == caller &&
	       memcmp(kp_dense_map_at(&stacks->sites, frame->site), site, sizeof *site) == 0;
}

/* Successive stacks mostly share their outer frames, which then need no search. */
bool kp_stacks_add_callers(struct kp_stacks *stacks, const kp_sites *callers, uint32_t *index)
{
	*index = KP_NONE;
	for (size_t depth = 0; depth < callers->count; depth++) {
		const struct kp_site *site = &callers->items[callers->count - 1 - depth];
		uint32_t *recent = &stacks->recent[depth % KP_COUNT(stacks->recent)];
		struct kp_frame frame = { .caller = *index };
		if (!is_frame_of(stacks, *recent, site, frame.caller) &&
		    (!kp_stacks_add_site(stacks, site, &frame.site) ||
		     !kp_stacks_add_frame(stacks, frame, recent)))
			return false;
		*index = *recent;
	}
	return true;
}

void kp_stacks_take(struct kp_stacks *stacks, kp_sites *sites, kp_frames *frames)
{
	*sites = (kp_sites){ KP_TAKE(stacks->sites.entries), stacks->sites.count,
			     stacks->sites.count };
	*frames = (kp_frames){ KP_TAKE(stacks->frames.entries), stacks->frames.count,
			       stacks->frames.count };
	kp_stacks_deinit(stacks);
}
