#include "code/uprobe/probe_points.h"

#include <elf.h>

#include "base/macros.h"
#include "base/text.h"
#include "code/isa/disassembler.h"
#include "code/symbols/name_match.h"
#include "code/symbols/symtab.h"
#include "code/uprobe/single_step.h"

#define UNNAMED_PREFIX "sub_"

struct candidate {
	uint64_t start;
	kp_allocator allocator;
};

struct near_name {
	char *name;
	int distance;
};

struct search {
	enum kp_probe_target quarry;
	const char *pattern;
	struct kp_probe_point_sink sink;
	struct kp_elf elf;
	struct kp_binary binary;
	kp_candidate_list symbols;
	struct kp_disassembler *disassembler;
	KP_VEC(struct candidate) candidates;
	KP_VEC(struct near_name) near;
};

static void search_deinit(struct search *search)
{
	KP_EACH(near, &search->near)
		free(near->name);
	kp_vec_deinit(&search->near);
	kp_vec_deinit(&search->candidates);
	kp_vec_deinit(&search->symbols);
	kp_disassembler_destroy(search->disassembler);
	kp_binary_deinit(&search->binary);
	kp_elf_deinit(&search->elf);
}

static bool starts_function(struct search *search, uint64_t address, struct kp_function *function)
{
	return kp_funcmap_find(search->binary.map, address, function) &&
	       function->start == address && function->bounded_by != KP_BOUNDS_GAP;
}

static bool has_fixed_name(enum kp_probe_target quarry, const char *symbol, kp_allocator *allocator)
{
	return quarry == KP_PROBE_TARGET_LOADER ? strcmp(symbol, "_dl_debug_state") == 0
						: kp_allocator_find(symbol, allocator);
}

/* Most files have no allocator, and reading their symbols is much less work than their map. */
static bool lacks_fixed_names(const struct search *search, int fd)
{
	KP_AUTO(kp_candidates_deinit) struct kp_candidates evidence = { 0 };
	struct kp_symbol_tables tables;
	if (!kp_symtab_collect(fd, KP_NAME_SYMTAB, &evidence, &tables) ||
	    !(tables.has_symtab || tables.has_dynsym))
		return false;
	KP_EACH(claim, &evidence.list) {
		if (has_fixed_name(search->quarry, claim->function.name, &(kp_allocator){ 0 }))
			return false;
	}
	return true;
}

/* A resolver returns one of the functions whose addresses it takes. */
static bool add_versions(struct search *search, const struct kp_function *resolver,
			 struct candidate candidate)
{
	size_t before = search->candidates.count;
	struct kp_instruction instruction;
	kp_disassembler_restart(search->disassembler);
	for (uint64_t at = resolver->start;
	     at < resolver->end &&
	     kp_disassemble(search->disassembler, at, resolver->end, &instruction);
	     at += instruction.size) {
		struct kp_function version;
		if (instruction.operand != KP_OPERAND_ADDRESS ||
		    !starts_function(search, instruction.target, &version))
			continue;
		candidate.start = version.start;
		if (!kp_vec_push(&search->candidates, candidate))
			return false;
	}
	if (search->candidates.count > before)
		return true;
	KP_AUTO_FREE char *label = kp_function_label(resolver);
	return label && search->sink.unresolved(search->sink.context, label);
}

static bool note_near(struct search *search, const struct kp_function *function, int distance)
{
	struct near_name near = { kp_function_label(function), distance };
	if (near.name && kp_vec_push(&search->near, near))
		return true;
	free(near.name);
	return false;
}

/* A stub stands for a function elsewhere, so a glob does not take it in. */
static bool is_callable(const struct search *search, const struct kp_function *function)
{
	if (function->named_by == KP_NAME_PLT)
		return search->pattern && kp_ends_with(search->pattern, KP_PLT_SUFFIX);
	return !kp_ends_with(function->name, ".cold") && !strstr(function->name, ".cold.");
}

static bool consider_symbol(struct search *search, const struct kp_candidate *claim)
{
	const struct kp_function *symbol = &claim->function;
	struct candidate candidate = { .start = symbol->start };
	if (!symbol->name || !is_callable(search, symbol))
		return true;
	if (search->quarry == KP_PROBE_TARGET_FUNCTIONS) {
		KP_AUTO_FREE char *label = kp_function_label(symbol);
		if (!label)
			return false;
		if (!kp_pattern_has_function(search->pattern, label) &&
		    strcmp(search->pattern, symbol->name) != 0) {
			int distance = kp_pattern_distance(search->pattern, label);
			return distance < 0 || note_near(search, symbol, distance);
		}
	} else if (!has_fixed_name(search->quarry, symbol->name, &candidate.allocator)) {
		return true;
	}

	struct kp_function function;
	if (!starts_function(search, symbol->start, &function))
		return true;
	return claim->is_ifunc ? add_versions(search, &function, candidate)
			       : kp_vec_push(&search->candidates, candidate);
}

static bool consider_unnamed(struct search *search, const struct kp_function *function)
{
	if (function->name || function->bounded_by == KP_BOUNDS_GAP)
		return true;
	KP_AUTO_FREE char *label = kp_function_label(function);
	return label &&
	       (!kp_pattern_has_function(search->pattern, label) ||
		kp_vec_push(&search->candidates, (struct candidate){ .start = function->start }));
}

/* Listing the whole map may mean disassembling the file, so it is done only if it could help. */
static bool search_unnamed(struct search *search)
{
	const char *pattern = search->pattern;
	struct kp_function function = { 0 };
	if (!strpbrk(pattern, "*?[")) {
		if (!kp_starts_with(pattern, UNNAMED_PREFIX) ||
		    !kp_funcmap_find(search->binary.map,
				     strtoull(pattern + strlen(UNNAMED_PREFIX), NULL, 16),
				     &function))
			return true;
		return consider_unnamed(search, &function) &&
		       (function.bounded_by == KP_BOUNDS_GAP || note_near(search, &function, -1));
	}
	if (!strchr(pattern, '[') && pattern[strspn(pattern, UNNAMED_PREFIX "0123456789acdef*?")])
		return true;
	bool ok = true;
	while (ok && kp_funcmap_next(search->binary.map, function.end, &function))
		ok = consider_unnamed(search, &function);
	return ok;
}

static void add_part(struct search *search, struct kp_probe_point *spot, uint64_t target)
{
	struct kp_function function;
	for (size_t i = 0; i < KP_POINT_PARTS && !kp_range_has(spot->parts[i], target); i++) {
		if (!spot->parts[i].end && kp_funcmap_find(search->binary.map, target, &function))
			spot->parts[i] = (struct kp_range){ function.start, function.end };
		if (kp_range_has(spot->parts[i], target))
			return;
	}
}

static void follow_jumps(struct search *search, struct kp_probe_point *spot)
{
	struct kp_range own = spot->parts[0];
	struct kp_instruction instruction;
	kp_disassembler_restart(search->disassembler);
	for (uint64_t at = own.start;
	     at < own.end && kp_disassemble(search->disassembler, at, own.end, &instruction);
	     at += instruction.size) {
		bool direct = instruction.operand == KP_OPERAND_CODE;
		if (instruction.flow == KP_FLOW_JUMP || instruction.flow == KP_FLOW_BRANCH)
			spot->leaves |= !direct || !kp_range_has(own, instruction.target);
		if (!direct || instruction.flow == KP_FLOW_CALL)
			continue;
		spot->loops |= instruction.target == own.start;
		if (search->quarry == KP_PROBE_TARGET_ALLOCATORS)
			add_part(search, spot, instruction.target);
	}
}

static bool give_spot(struct search *search, const struct candidate *candidate)
{
	struct kp_function function;
	struct kp_probe_point spot = { .address = candidate->start,
				       .allocator = candidate->allocator };
	if (!starts_function(search, spot.address, &function) ||
	    !kp_elf_offset_of(&search->elf, spot.address, &spot.offset))
		return true;
	spot.parts[0] = (struct kp_range){ function.start, function.end };
	follow_jumps(search, &spot);
	enum kp_stepping stepping =
		kp_stepping_at(kp_funcmap_image(search->binary.map), spot.address);
	spot.emulated = stepping == KP_STEPPING_EMULATED;
	spot.unsafe = stepping == KP_STEPPING_UNSAFE;

	KP_AUTO_FREE char *label = kp_function_label(&function);
	return label && search->sink.found(search->sink.context, &spot, label);
}

static int by_start(const void *first, const void *second)
{
	const struct candidate *a = first;
	const struct candidate *b = second;
	return KP_COMPARE(a->start, b->start) ?: KP_COMPARE(b->allocator, a->allocator);
}

static int by_distance(const void *first, const void *second)
{
	const struct near_name *a = first;
	const struct near_name *b = second;
	return KP_COMPARE(a->distance, b->distance) ?: strcmp(a->name, b->name);
}

static bool give_findings(struct search *search)
{
	bool ok = true;
	kp_vec_sort(&search->candidates, by_start);
	KP_EACH(candidate, &search->candidates) {
		if (candidate == search->candidates.items ||
		    candidate[-1].start != candidate->start)
			ok = ok && give_spot(search, candidate);
	}
	size_t room = search->candidates.count ? 0 : KP_NEAR_NAMES;
	kp_vec_sort(&search->near, by_distance);
	KP_EACH(near, &search->near) {
		if (room && (near == search->near.items || by_distance(near - 1, near))) {
			ok = ok && search->sink.near(search->sink.context, near->name);
			room--;
		}
	}
	return ok;
}

int kp_find_probe_points(int fd, int debug_fd, enum kp_probe_target quarry, const char *pattern,
			 struct kp_probe_point_sink sink, struct kp_error *err)
{
	KP_AUTO(search_deinit)
	struct search search = { .quarry = quarry, .pattern = pattern, .sink = sink };
	if (kp_elf_init(&search.elf, fd, err))
		return -1;
	if (quarry != KP_PROBE_TARGET_FUNCTIONS && debug_fd < 0 && lacks_fixed_names(&search, fd))
		return 0;
	if (kp_binary_init_listing(&search.binary, fd, debug_fd, &search.symbols, err))
		return -1;
	search.disassembler = kp_disassembler_create(kp_funcmap_image(search.binary.map));
	if (!search.disassembler)
		return kp_fail(err, 0, "its code cannot be disassembled");

	bool ok = true;
	KP_EACH(claim, &search.symbols)
		ok = ok && consider_symbol(&search, claim);
	ok = ok && (quarry != KP_PROBE_TARGET_FUNCTIONS || search_unnamed(&search));
	return ok && give_findings(&search) ? 0 : kp_no_memory(err);
}
