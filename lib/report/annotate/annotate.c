#include "report/annotate/annotate.h"

#include "base/macros.h"
#include "report/annotate/disassemble.h"

/* In instructions. */
enum {
	SHOWN_BEFORE_HIT = 3, /* more than after it, because of skid */
	SHOWN_AFTER_HIT = 2,
	SHORTEST_FOLD = 4,
	LONGEST_UNFOLDED = 24, /* a function, or a loop that has hits */
};

/* By default, an instruction with less than this share of its function's hits counts as cold. */
static const double warm_share = 0.005;

const char kp_skid_explanation[] =
	"Hits skid: each lands just after the instruction that took the time.";

typedef KP_VEC(struct kp_disasm_job) material_list;

static void materials_deinit(material_list *materials)
{
	KP_EACH(material, materials) {
		kp_vec_deinit(&material->excerpts);
		kp_vec_deinit(&material->hits);
		kp_vec_deinit(&material->destinations);
	}
	kp_vec_deinit(materials);
}

static int by_start(const void *first, const void *second)
{
	const struct kp_excerpt *a = *(const struct kp_excerpt *const *)first;
	const struct kp_excerpt *b = *(const struct kp_excerpt *const *)second;
	return KP_COMPARE(a->start, b->start) ?: KP_COMPARE(b->bytes.count, a->bytes.count);
}

static int by_hit_address(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_hit_address *)a)->address,
			  ((const struct kp_hit_address *)b)->address);
}

static int by_address(const void *a, const void *b)
{
	return KP_COMPARE(((const struct kp_listed_insn *)a)->address,
			  ((const struct kp_listed_insn *)b)->address);
}

/* `of` has the material of each of the profile's functions, or NULL. */
static bool gather(const struct kp_view *view, uint8_t event, struct kp_disasm_job *const *of)
{
	const struct kp_profile *profile = view->profile;
	KP_EACH(site, &profile->sites) {
		uint32_t host = kp_site_host(profile, site);
		if (host != KP_NONE && of[host])
			of[host]->listing->module = &profile->catalog.modules.items[site->module];
	}
	KP_EACH(bin, &profile->bins) {
		const struct kp_site *site = kp_bin_site(profile, bin);
		uint32_t host = kp_site_host(profile, site);
		if (host == KP_NONE || !of[host] || bin->key.event != event ||
		    !kp_view_has_bin(view, bin))
			continue;
		kp_sample_value_add(&of[host]->listing->value, bin->value);
		if (!kp_vec_push(&of[host]->hits,
				 (struct kp_hit_address){ site->address, site->line, bin->value }))
			return false;
	}
	KP_EACH(excerpt, &profile->excerpts) {
		struct kp_disasm_job *material = of[excerpt->function];
		if (material && material->listing->module &&
		    !kp_vec_push(&material->excerpts, excerpt))
			return false;
	}
	return true;
}

/* A hit in code that is not there gets an instruction of no size. */
static bool place_hits(const struct kp_profile *profile, const struct kp_disasm_job *material)
{
	struct kp_listing *listing = material->listing;
	size_t decoded_count = listing->instructions.count;
	KP_EACH(hit, &material->hits) {
		__auto_type decoded = listing->instructions;
		decoded.count = decoded_count;
		size_t rank = kp_vec_rank(&decoded, address, hit->address);
		struct kp_listed_insn *listed = rank ? &decoded.items[rank - 1] : NULL;
		if (!rank || hit->address - listed->address >= listed->size) {
			struct kp_listed_insn bare = { .address = hit->address,
						       .text = "",
						       .jumps_to = KP_NONE,
						       .line = kp_lines_at(&profile->lines,
									   hit->line) };
			bool repeats =
				hit > material->hits.items && hit[-1].address == hit->address;
			if (!repeats && !kp_vec_push(&listing->instructions, bare))
				return false;
			listed = kp_vec_last(&listing->instructions);
		}
		kp_sample_value_add(&listed->value, hit->value);
	}
	kp_vec_sort(&listing->instructions, by_address);
	return true;
}

static void link_jumps(const struct kp_disasm_job *material)
{
	const __auto_type instructions = &material->listing->instructions;
	const uint64_t *destination = material->destinations.items;
	KP_EACH(listed, instructions) {
		if (!listed->size)
			continue;
		const struct kp_listed_insn *to = kp_vec_floor(instructions, address, *destination);
		if (to && to->address == *destination && listed->flow != KP_FLOW_CALL)
			listed->jumps_to = (uint32_t)(to - instructions->items);
		destination++;
	}
}

static void set_cold(const struct kp_listing *listing, size_t first, size_t end, bool cold)
{
	for (size_t i = first; i < KP_MIN(end, listing->instructions.count); i++)
		listing->instructions.items[i].cold = cold;
}

/* Where hits are spread thin, the hottest instruction still has to be shown. */
static uint64_t least_warm(const struct kp_listing *listing)
{
	uint64_t most = 1;
	KP_EACH(listed, &listing->instructions)
		most = KP_MAX(most, listed->value.hits);
	return KP_MIN(1 + (uint64_t)(warm_share * (double)listing->value.hits), most);
}

static void fold(const struct kp_listing *listing, uint64_t min_hits)
{
	const struct kp_listed_insn *items = listing->instructions.items;
	size_t count = listing->instructions.count;
	if (count <= LONGEST_UNFOLDED)
		return;
	set_cold(listing, 0, count, true);
	for (size_t i = 0; i < count; i++) {
		if (items[i].value.hits >= min_hits)
			set_cold(listing, kp_sub_sat(i, SHOWN_BEFORE_HIT), i + SHOWN_AFTER_HIT + 1,
				 false);
	}
	KP_EACH(loop, &listing->loops) {
		if (loop->value.hits < min_hits)
			continue;
		bool whole = loop->last - loop->first < LONGEST_UNFOLDED;
		set_cold(listing, loop->first, (whole ? loop->last : loop->first) + 1, false);
		set_cold(listing, loop->last, loop->last + 1, false);
	}
	for (size_t first = 0, end = 0; first < count; first = ++end) {
		while (end < count && items[end].cold)
			end++;
		if (end - first < SHORTEST_FOLD)
			set_cold(listing, first, end, false);
	}
}

static const char *why_no_code(const struct kp_disasm_job *material)
{
	const struct kp_module *module = material->listing->module;
	if (material->excerpts.count)
		return "kprof cannot decode the instructions of its processor";
	switch (module ? module->kind : KP_MODULE_UNKNOWN) {
	case KP_MODULE_KERNEL:
		return "the kernel's code could not be read from /proc/kcore or from a vmlinux";
	case KP_MODULE_DRIVER:
		return "its code could not be read from /proc/kcore or from a .ko";
	case KP_MODULE_JIT:
		return "its runtime wrote no jitdump that holds its code";
	default:
		return "the profile does not hold its code";
	}
}

static bool finish(const struct kp_view *view, const struct kp_disasm_job *material)
{
	struct kp_listing *listing = material->listing;
	if (!listing->instructions.count && !listing->problem)
		listing->problem = why_no_code(material);
	if (!place_hits(view->profile, material))
		return false;
	link_jumps(material);
	if (!kp_find_loops(listing))
		return false;
	fold(listing, view->options->min_hits ?: least_warm(listing));
	return true;
}

int kp_listings_init(struct kp_listings *listings, const struct kp_view *view, uint8_t event,
		     const uint32_t *functions, size_t count, struct kp_error *err)
{
	const struct kp_profile *profile = view->profile;
	*listings = (struct kp_listings){ .strings = kp_strings_create() };
	KP_AUTO(materials_deinit) material_list materials = { 0 };
	KP_AUTO_FREE struct kp_disasm_job **of =
		calloc(profile->functions.count + 1, sizeof(struct kp_disasm_job *));
	if (!of || !listings->strings || !kp_vec_reserve(&listings->list, count) ||
	    !kp_vec_reserve(&materials, count))
		return kp_no_memory(err);
	for (size_t i = 0; i < count; i++) {
		listings->list.items[listings->list.count++] =
			(struct kp_listing){ .function = &profile->functions.items[functions[i]] };
		materials.items[materials.count++] =
			(struct kp_disasm_job){ .listing = &listings->list.items[i] };
		of[functions[i]] = &materials.items[i];
	}

	bool ok = gather(view, event, of);
	KP_EACH(material, &materials) {
		kp_vec_sort(&material->excerpts, by_start);
		kp_vec_sort(&material->hits, by_hit_address);
	}
	ok = ok && kp_disassemble_jobs(profile, materials.items, count, listings->strings);
	KP_EACH(material, &materials)
		ok = ok && finish(view, material);
	return ok ? 0 : kp_no_memory(err);
}

void kp_listings_deinit(struct kp_listings *listings)
{
	KP_EACH(listing, &listings->list) {
		kp_vec_deinit(&listing->instructions);
		kp_vec_deinit(&listing->loops);
	}
	kp_vec_deinit(&listings->list);
	kp_strings_destroy(KP_TAKE(listings->strings));
}

static uint64_t host_identity(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_bin_host(view->profile, bin);
}

static struct kp_cell host_cell(const struct kp_view *view, const struct kp_bin *bin)
{
	return kp_number_cell(KP_CELL_ADDRESS, kp_bin_host_function(view->profile, bin)->start);
}

static const struct kp_field host_field = { { "start", KP_CELL_ADDRESS, false },
					    host_cell,
					    .identity = host_identity };

const struct kp_grouping kp_by_host = { { &host_field }, 1 };

static bool is_in_function(const struct kp_view *view, const struct kp_bin *bin,
			   const void *function)
{
	return kp_bin_function(view->profile, bin) == function;
}

static bool add_once(kp_function_indices *functions, uint32_t added)
{
	KP_EACH(function, functions) {
		if (*function == added)
			return true;
	}
	return kp_vec_push(functions, added);
}

bool kp_add_hosts(const struct kp_view *view, const struct kp_bin *bin, size_t most,
		  kp_function_indices *functions)
{
	if (kp_bin_function(view->profile, bin)->named_by != KP_NAME_INLINED)
		return add_once(functions, kp_bin_host(view->profile, bin));
	struct kp_selection selection = { .test = is_in_function,
					  .context = kp_bin_function(view->profile, bin),
					  .one_event = true,
					  .event = bin->key.event };
	struct kp_error ignored;
	KP_AUTO(kp_groups_deinit) struct kp_groups hosts;
	if (kp_groups_init(&hosts, view, &kp_by_host, selection, &ignored))
		return false;
	for (size_t i = 0; i < hosts.rows.count && i < most; i++) {
		if (!add_once(functions, kp_bin_host(view->profile, hosts.rows.items[i].bin)))
			return false;
	}
	return true;
}
