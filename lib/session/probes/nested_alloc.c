#include "session/probes/nested_alloc.h"

#include "base/containers/hash.h"
#include "base/macros.h"

/* Positions among a sample's registers: see capture/sys/perf_regs.h. */
#if defined(__x86_64__)
static const uint8_t argument_registers[KP_ALLOCATOR_ARGUMENTS] = { 5, 4, 3 }; /* di si dx */
static const uint8_t callee_saved[] = { 1, 6, 7, 13, 14, 15, 16 }; /* bx bp sp, r12 to r15 */
#else
static const uint8_t argument_registers[KP_ALLOCATOR_ARGUMENTS] = { 0, 1, 2 };
static const uint8_t callee_saved[] = { 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 };
#endif

static bool same_site(const struct kp_site *a, const struct kp_site *b)
{
	return a->module == b->module && a->address == b->address;
}

/* Returns the index of the part of `outer` that contains a site, or KP_POINT_PARTS. */
static size_t find_part(const struct kp_allocator_call *outer, const struct kp_site *site)
{
	uint64_t address = outer->point.address + (site->address - outer->site.address);
	size_t part = site->module == outer->site.module ? 0 : KP_POINT_PARTS;
	while (part < KP_POINT_PARTS && !kp_range_has(outer->point.parts[part], address))
		part++;
	return part;
}

/* True if `outer` is on the stack, or a function that it tail-called is there in its place. */
static bool was_called(const struct kp_allocator_call *outer, const kp_sites *callers)
{
	for (size_t i = 0; i < callers->count; i++) {
		size_t part = find_part(outer, &callers->items[i]);
		if (part == 0 || (part < KP_POINT_PARTS && i + 1 < callers->count &&
				  same_site(&callers->items[i + 1], &outer->caller)))
			return true;
	}
	return false;
}

/* A tail call leaves no frame, so it resembles a second indirect call from the same site. Accept it
 * only if everything that a tail call must preserve is unchanged. */
static bool was_jumped_to(const struct kp_allocator_call *outer,
			  const struct kp_allocator_call *inner)
{
	bool ranks_allow = inner->point.allocator > outer->point.allocator ||
			   (inner->point.allocator == outer->point.allocator &&
			    inner->site.module != outer->site.module);
	return outer->point.tail_calls && ranks_allow && inner->saved_hash == outer->saved_hash &&
	       same_site(&inner->caller, &outer->caller) &&
	       inner->allocation.resizes == outer->allocation.resizes &&
	       inner->allocation.bytes >= outer->allocation.bytes;
}

bool kp_alloc_nesting_enter(struct kp_alloc_nesting *nesting, const struct kp_probe_point *point,
			    const struct kp_user_state *user, struct kp_resolved_sample *sample)
{
	struct kp_allocator_call hit = { .point = *point, .site = sample->site };
	uint64_t arguments[KP_ALLOCATOR_ARGUMENTS] = { 0 };
	for (size_t i = 0; user->registers && i < KP_ALLOCATOR_ARGUMENTS; i++)
		arguments[i] = user->registers[argument_registers[i]];
	for (size_t i = 0; user->registers && i < KP_COUNT(callee_saved); i++)
		hit.saved_hash = kp_hash_mix(hit.saved_hash, user->registers[callee_saved[i]]);
	hit.allocation = kp_allocator_read(point->allocator, arguments);
	if (sample->callers.count)
		hit.caller = sample->callers.items[0];

	size_t depth = nesting->depth;
	if (depth && !was_jumped_to(&nesting->calls[depth - 1], &hit)) {
		while (depth && !was_called(&nesting->calls[depth - 1], &sample->callers))
			depth--;
	}
	nesting->depth = KP_MIN(depth + 1, (size_t)KP_MAX_NESTING);
	nesting->calls[nesting->depth - 1] = hit;
	sample->value.bytes = hit.allocation.bytes;
	return !depth && !hit.allocation.frees;
}
