#include "report/annotate/annotate.h"

#include "base/macros.h"
#include "report/annotate/disassemble.h"

/* In instructions. */
enum {
	SHOWN_BEFORE_HIT = 3, /* more than after a hit, because of skid */
	SHOWN_AFTER_HIT = 2,
	MIN_FOLD = 4,
	MAX_UNFOLDED = 24, /* a function, or a loop with hits, this short is shown whole */
};

/* By default, an instruction with less than this share of its function's hits counts as cold. */
static const double warm_share = 0.005;

const char kp_skid_explanation[] =
	"Hits skid: each lands just after the instruction that took the time.";

typedef KP_VEC(struct kp_disasm_job) job_list;

static void jobs_deinit(job_list *jobs)
{
	KP_EACH(job, jobs) {
		kp_vec_deinit(&job->excerpts);
		kp_vec_deinit(&job->hits);
		kp_vec_deinit(&job->destinations);
	}
	kp_vec_deinit(jobs);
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

/* `job_of` maps each function of the profile to its job, or to NULL. */
static bool fill_jobs(const struct kp_view *view, uint8_t event,
		      struct kp_disasm_job *const *job_of)
{
	const struct kp_profile *profile = view->profile;
	KP_EACH(site, &profile->sites) {
		uint32_t host = kp_site_host(profile, site);
		if (host != KP_NONE && job_of[host])
			job_of[host]->listing->module =
				&profile->catalog.modules.items[site->module];
	}
	KP_EACH(bin, &profile->bins) {
		const struct kp_site *site = kp_bin_site(profile, bin);
		uint32_t host = kp_site_host(profile, site);
		if (host == KP_NONE || !job_of[host] || bin->key.event != event ||
		    !kp_view_has_bin(view, bin))
			continue;
		kp_sample_value_add(&job_of[host]->listing->value, bin->value);
		if (!kp_vec_push(&job_of[host]->hits,
				 (struct kp_hit_address){ site->address, site->line, bin->value }))
			return false;
	}
	KP_EACH(excerpt, &profile->excerpts) {
		struct kp_disasm_job *job = job_of[excerpt->function];
		if (job && job->listing->module && !kp_vec_push(&job->excerpts, excerpt))
			return false;
	}
	return true;
}

/* A hit at an address whose code is missing gets an instruction of size 0. */
static bool assign_hits(const struct kp_profile *profile, const struct kp_disasm_job *job)
{
	struct kp_listing *listing = job->listing;
	size_t decoded_count = listing->instructions.count;
	KP_EACH(hit, &job->hits) {
		__auto_type decoded = listing->instructions;
		decoded.count = decoded_count;
		size_t rank = kp_vec_rank(&decoded, address, hit->address);
		struct kp_listed_insn *insn = rank ? &decoded.items[rank - 1] : NULL;
		if (!rank || hit->address - insn->address >= insn->size) {
			struct kp_listed_insn bare = { .address = hit->address,
						       .text = "",
						       .jumps_to = KP_NONE,
						       .line = kp_lines_at(&profile->lines,
									   hit->line) };
			bool repeats = hit > job->hits.items && hit[-1].address == hit->address;
			if (!repeats && !kp_vec_push(&listing->instructions, bare))
				return false;
			insn = kp_vec_last(&listing->instructions);
		}
		kp_sample_value_add(&insn->value, hit->value);
	}
	kp_vec_sort(&listing->instructions, by_address);
	return true;
}

static void link_jumps(const struct kp_disasm_job *job)
{
	const __auto_type instructions = &job->listing->instructions;
	const uint64_t *destination = job->destinations.items;
	KP_EACH(insn, instructions) {
		if (!insn->size)
			continue;
		const struct kp_listed_insn *to = kp_vec_floor(instructions, address, *destination);
		if (to && to->address == *destination && insn->flow != KP_FLOW_CALL)
			insn->jumps_to = (uint32_t)(to - instructions->items);
		destination++;
	}
}

static void set_cold(const struct kp_listing *listing, size_t first, size_t end, bool cold)
{
	for (size_t i = first; i < KP_MIN(end, listing->instructions.count); i++)
		listing->instructions.items[i].cold = cold;
}

/* The hottest instruction always counts as warm, however thinly the hits are spread. */
static uint64_t min_warm_hits(const struct kp_listing *listing)
{
	uint64_t max = 1;
	KP_EACH(insn, &listing->instructions)
		max = KP_MAX(max, insn->value.hits);
	return KP_MIN(1 + (uint64_t)(warm_share * (double)listing->value.hits), max);
}

static void mark_cold(const struct kp_listing *listing, uint64_t min_hits)
{
	const struct kp_listed_insn *items = listing->instructions.items;
	size_t count = listing->instructions.count;
	if (count <= MAX_UNFOLDED)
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
		bool whole = loop->last - loop->first < MAX_UNFOLDED;
		set_cold(listing, loop->first, (whole ? loop->last : loop->first) + 1, false);
		set_cold(listing, loop->last, loop->last + 1, false);
	}
	for (size_t first = 0, end = 0; first < count; first = ++end) {
		while (end < count && items[end].cold)
			end++;
		if (end - first < MIN_FOLD)
			set_cold(listing, first, end, false);
	}
}

static const char *why_no_code(const struct kp_disasm_job *job)
{
	const struct kp_module *module = job->listing->module;
	if (job->excerpts.count)
		return "kprof cannot decode the instructions of its processor";
	switch (module ? module->kind : KP_MODULE_UNKNOWN) {
	case KP_MODULE_KERNEL:
		return "the kernel's code could not be read from /proc/kcore or from a vmlinux";
	case KP_MODULE_LOADED_CODE:
		return "its code could not be read from /proc/kcore or from a .ko";
	case KP_MODULE_JIT:
		return "its runtime wrote no jitdump that holds its code";
	default:
		return "the profile does not hold its code";
	}
}

static bool finish_listing(const struct kp_view *view, const struct kp_disasm_job *job)
{
	struct kp_listing *listing = job->listing;
	if (!listing->instructions.count && !listing->problem)
		listing->problem = why_no_code(job);
	if (!assign_hits(view->profile, job))
		return false;
	link_jumps(job);
	if (!kp_find_loops(listing))
		return false;
	mark_cold(listing, view->options->min_hits ?: min_warm_hits(listing));
	return true;
}

int kp_listings_init(struct kp_listings *listings, const struct kp_view *view, uint8_t event,
		     const uint32_t *functions, size_t count, struct kp_error *err)
{
	const struct kp_profile *profile = view->profile;
	*listings = (struct kp_listings){ .strings = kp_strings_create() };
	KP_AUTO(jobs_deinit) job_list jobs = { 0 };
	KP_AUTO_FREE struct kp_disasm_job **job_of =
		calloc(profile->functions.count + 1, sizeof(struct kp_disasm_job *));
	if (!job_of || !listings->strings || !kp_vec_reserve(&listings->list, count) ||
	    !kp_vec_reserve(&jobs, count))
		return kp_no_memory(err);
	for (size_t i = 0; i < count; i++) {
		listings->list.items[listings->list.count++] =
			(struct kp_listing){ .function = &profile->functions.items[functions[i]] };
		jobs.items[jobs.count++] =
			(struct kp_disasm_job){ .listing = &listings->list.items[i] };
		job_of[functions[i]] = &jobs.items[i];
	}

	bool ok = fill_jobs(view, event, job_of);
	KP_EACH(job, &jobs) {
		kp_vec_sort(&job->excerpts, by_start);
		kp_vec_sort(&job->hits, by_hit_address);
	}
	ok = ok && kp_disassemble_jobs(profile, jobs.items, count, listings->strings);
	KP_EACH(job, &jobs)
		ok = ok && finish_listing(view, job);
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

bool kp_add_hosts(const struct kp_view *view, const struct kp_bin *bin, size_t max,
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
	for (size_t i = 0; i < hosts.rows.count && i < max; i++) {
		if (!add_once(functions, kp_bin_host(view->profile, hosts.rows.items[i].bin)))
			return false;
	}
	return true;
}
