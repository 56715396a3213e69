#include "session/probes/nested_alloc.h"

#include "base/containers/hash.h"
#include "base/macros.h"

/* Positions among a sample's registers: see capture/sys/perf_regs.h. */
#if defined(__x86_64__)
static const uint8_t argument_registers[KP_ALLOCATOR_ARGUMENTS] = { 5, 4, 3 }; /* di si dx */
static const uint8_t kept_registers[] = { 1, 6, 7, 13, 14, 15, 16 }; /* bx bp sp, r12 to r15 */
#else
static const uint8_t argument_registers[KP_ALLOCATOR_ARGUMENTS] = { 0, 1, 2 };
static const uint8_t kept_registers[] = { 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 };
#endif

static bool same_place(const struct kp_site *a, const struct kp_site *b)
{
	return a->module == b->module && a->address == b->address;
}

/* Which of its parts a site is in; KP_POINT_PARTS for none. */
static size_t part_with(const struct kp_allocator_call *outer, const struct kp_site *site)
{
	uint64_t address = outer->spot.address + (site->address - outer->site.address);
	size_t part = site->module == outer->site.module ? 0 : KP_POINT_PARTS;
	while (part < KP_POINT_PARTS && !kp_range_has(outer->spot.parts[part], address))
		part++;
	return part;
}

/* True if the outer one is on the stack, or a function that it jumped to is there in its place. */
static bool was_called(const struct kp_allocator_call *outer, const kp_sites *callers)
{
	for (size_t i = 0; i < callers->count; i++) {
		size_t part = part_with(outer, &callers->items[i]);
		if (part == 0 || (part < KP_POINT_PARTS && i + 1 < callers->count &&
				  same_place(&callers->items[i + 1], &outer->caller)))
			return true;
	}
	return false;
}

/* A jump leaves no frame. It looks like a second call from the same place, through a pointer, but
 * for all the things that it cannot have changed. */
static bool was_jumped_to(const struct kp_allocator_call *outer,
			  const struct kp_allocator_call *inner)
{
	bool in_rank = inner->spot.allocator > outer->spot.allocator ||
		       (inner->spot.allocator == outer->spot.allocator &&
			inner->site.module != outer->site.module);
	return outer->spot.leaves && in_rank && inner->frame == outer->frame &&
	       same_place(&inner->caller, &outer->caller) &&
	       inner->asked.resizes == outer->asked.resizes &&
	       inner->asked.bytes >= outer->asked.bytes;
}

bool kp_alloc_nesting_enter(struct kp_alloc_nesting *nesting, const struct kp_probe_point *spot,
			    const struct kp_user_state *user,
			    const struct kp_resolved_sample *place, uint64_t *bytes)
{
	struct kp_allocator_call hit = { .spot = *spot, .site = place->site };
	uint64_t arguments[KP_ALLOCATOR_ARGUMENTS] = { 0 };
	for (size_t i = 0; user->registers && i < KP_ALLOCATOR_ARGUMENTS; i++)
		arguments[i] = user->registers[argument_registers[i]];
	for (size_t i = 0; user->registers && i < KP_COUNT(kept_registers); i++)
		hit.frame = kp_hash_mix(hit.frame, user->registers[kept_registers[i]]);
	hit.asked = kp_allocator_read(spot->allocator, arguments);
	if (place->callers.count)
		hit.caller = place->callers.items[0];

	size_t depth = nesting->depth;
	if (depth && !was_jumped_to(&nesting->chain[depth - 1], &hit)) {
		while (depth && !was_called(&nesting->chain[depth - 1], &place->callers))
			depth--;
	}
	nesting->depth = KP_MIN(depth + 1, (size_t)KP_MAX_NESTING);
	nesting->chain[nesting->depth - 1] = hit;
	*bytes = hit.asked.bytes;
	return !depth && !hit.asked.frees;
}
