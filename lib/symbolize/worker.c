#include "symbolize/worker.h"

#include "base/containers/hash.h"
#include "base/containers/idmap.h"
#include "base/macros.h"
#include "code/funcmap/irq_enable_sites.h"
#include "symbolize/protocol.h"
#include "symbolize/worker_code.h"

enum {
	MAX_WITH_CLUES = 12,
	MIN_HITS_FOR_CLUES = 3,
	MAX_UNLISTED_PER_WITHHELD = 3, /* beyond this, a doubt does not explain the unnamed hits */
};

/* A function that contains a queried address. */
struct found {
	struct kp_function function;
	uint32_t index; /* in the reply */
	uint64_t hits;
	double percent;
};

struct worker {
	const struct kp_lookup *lookup;
	struct kp_parsed_module *parsed;
	struct kp_reply *reply;
	FILE *out;
	KP_VEC(struct found) functions;
	struct kp_idmap *indices; /* 1 + an index in `functions`, by a hash of the function */
	uint32_t *function_of;    /* for each query: an index in `functions`, or KP_NONE */
};

static void send_progress(void *reply, uint64_t bytes)
{
	kp_reply_progress(reply, bytes);
}

static void put_aliases(const struct kp_aliases *aliases, FILE *out)
{
	if (!aliases || !aliases->count)
		return;
	KP_PUT_ITEM(out, KP_TAG_ALIASES, aliases->count, aliases->distinct);
	for (uint32_t i = 0; i < aliases->count; i++)
		kp_put_string(aliases->names[i], out);
}

static bool put_function(const struct kp_function *function, FILE *out)
{
	KP_AUTO_FREE char *label = kp_function_label(function);
	if (!label)
		return false;
	KP_PUT_ITEM(out, KP_TAG_FUNCTION, function->start, function->end,
		    kp_function_origin(function)->number - 1U);
	kp_put_string(label, out);
	put_aliases(function->aliases, out);
	return true;
}

/* JIT code may have several functions at one address, and may list a function several times. So a
 * function is identified by its name and its bounds. */
static bool put_query(struct worker *worker, const struct kp_address_query *query,
		      const struct kp_function *function)
{
	uint64_t identity = kp_hash_mix(kp_hash_mix(0, (uintptr_t)function->name), function->end) +
			    function->start;
	size_t *number = kp_idmap_insert(worker->indices, identity);
	if (!number)
		return false;
	if (!*number) {
		struct found added = { *function, (uint32_t)worker->functions.count, 0, 0 };
		if (!kp_vec_push(&worker->functions, added) || !put_function(function, worker->out))
			return false;
		*number = worker->functions.count;
	}
	size_t index = (size_t)(query - worker->lookup->queries.items);
	struct found *found = &worker->functions.items[*number - 1];
	found->hits += query->hits;
	found->percent += query->percent;
	worker->function_of[index] = found->index;
	KP_PUT_ITEM(worker->out, KP_TAG_QUERY, index, found->index);
	return true;
}

static void put_clue(void *context, const struct kp_clue *clue)
{
	const struct worker *worker = context;
	KP_PUT_ITEM(worker->out, KP_TAG_CLUE, worker->functions.items[clue->function].index,
		    clue->kind, clue->number);
	kp_put_string(clue->text, worker->out);
	kp_reply_progress(worker->reply, 0);
}

static int by_clue_priority(const void *first, const void *second)
{
	const struct found *a = first;
	const struct found *b = second;
	int order = KP_COMPARE(!!a->function.name, !!b->function.name);
	return order ?: KP_COMPARE(b->hits, a->hits) ?: KP_COMPARE(a->index, b->index);
}

static int by_start(const void *a, const void *b)
{
	return KP_COMPARE(((const struct found *)a)->function.start,
			  ((const struct found *)b)->function.start);
}

static bool list_functions(const struct worker *worker, kp_functions *functions)
{
	KP_EACH(found, &worker->functions) {
		if (!kp_vec_push(functions, found->function))
			return false;
	}
	return true;
}

/* Call this last: it reduces worker->functions to those that get clues. */
static bool put_clues(struct worker *worker, struct kp_funcmap *map)
{
	kp_vec_sort(&worker->functions, by_clue_priority);
	struct found *found = worker->functions.items;
	size_t kept = 0;
	const struct kp_symbolize_extras *extras = &worker->lookup->extras;
	for (size_t i = 0; i < worker->functions.count; i++) {
		bool is_hot = i < MAX_WITH_CLUES && found[i].hits >= MIN_HITS_FOR_CLUES &&
			      found[i].percent >= extras->percent_for_clues;
		if (!found[i].function.name && (is_hot || extras->all_clues))
			found[kept++] = found[i];
	}
	worker->functions.count = kept;
	kp_vec_sort(&worker->functions, by_start);

	KP_AUTO_VEC kp_functions functions = { 0 };
	return list_functions(worker, &functions) &&
	       kp_find_clues(map, &functions, put_clue, worker);
}

static void put_irq_enable_sites(struct worker *worker, const struct kp_image *image)
{
	struct kp_disassembler *disassembler =
		image->is_kernel ? kp_disassembler_create(image) : NULL;
	for (uint32_t i = 0; disassembler && i < worker->functions.count; i++) {
		const struct found *found = &worker->functions.items[i];
		if (found->hits >= MIN_HITS_FOR_CLUES &&
		    found->function.bounded_by != KP_BOUNDS_GAP)
			kp_find_irq_enable_sites(disassembler, &found->function, i, put_clue,
						 worker);
	}
	kp_disassembler_destroy(disassembler);
}

static bool put_extras(struct worker *worker, struct kp_funcmap *map, const struct kp_jit *jit)
{
	if (!worker->lookup->extras.lines && !worker->lookup->extras.code)
		return true;
	KP_AUTO_VEC kp_functions functions = { 0 };
	struct kp_worker_state state = {
		worker->lookup, worker->parsed, &functions, worker->function_of, map, jit
	};
	return list_functions(worker, &functions) && kp_worker_put_code(&state, worker->reply);
}

static int serve_funcmap(struct worker *worker, struct kp_funcmap *map, struct kp_error *err)
{
	struct kp_function function = { 0 };
	bool ok = true;
	kp_funcmap_set_progress(map, send_progress, worker->reply);
	while (ok && worker->lookup->whole && kp_funcmap_next(map, function.end, &function))
		ok = kp_funcmap_classify(map, &function) && put_function(&function, worker->out);
	function = (struct kp_function){ 0 };
	KP_EACH(query, &worker->lookup->queries) {
		bool same_function =
			query->address >= function.start && query->address < function.end;
		if (ok && (same_function || kp_funcmap_find(map, query->address, &function)))
			ok = (same_function || kp_funcmap_classify(map, &function)) &&
			     put_query(worker, query, &function);
	}
	put_irq_enable_sites(worker, kp_funcmap_image(map));
	ok = ok && put_extras(worker, map, NULL) && put_clues(worker, map);
	return ok ? 0 : kp_no_memory(err);
}

static int serve_binary(struct worker *worker, struct kp_error *err)
{
	const struct kp_lookup *lookup = worker->lookup;
	struct kp_binary *binary = &worker->parsed->binary;
	if (!binary->map && kp_binary_init(binary, lookup->elf, lookup->debug, NULL, err))
		return -1;
	if (binary->stripped)
		fputc(KP_TAG_STRIPPED, worker->out);
	if (binary->damage)
		kp_put_text_item(worker->out, KP_TAG_DAMAGE, binary->damage);
	return serve_funcmap(worker, binary->map, err);
}

static int serve_kernel(struct worker *worker, struct kp_error *err)
{
	KP_AUTO(kp_funcmap_destroy_p)
	struct kp_funcmap *map =
		kp_kernel_image_funcmap(&worker->lookup->kernel, &worker->parsed->vmlinux, err);
	int status = map ? serve_funcmap(worker, map, err) : -1;
	/* The table refers to the map. */
	kp_parsed_module_close_lines(worker->parsed);
	return status;
}

/* `unnamed` has the share of hits that each doubt left without a name. */
static void put_main_doubt(const struct worker *worker, const double unnamed[KP_JIT_DOUBT_COUNT])
{
	static const char *const reasons[KP_JIT_DOUBT_COUNT] = {
		[KP_JIT_NO_DOUBT] = "the perf map does not list that code, which may have been "
				    "discarded before the map was written, or generated afterwards",
		[KP_JIT_CODE_CHANGED] =
			"the code changed between the hits and the writing of the perf map",
		[KP_JIT_LINE_TOO_LATE] = "the perf map was written after the hits, and kprof could "
					 "not check that the code had stayed the same",
		[KP_JIT_TWO_NAMES] = "several functions are listed at one address, and nothing "
				     "shows which was there at the time",
	};
	enum kp_jit_doubt worst = KP_JIT_CODE_CHANGED;
	for (enum kp_jit_doubt doubt = worst; doubt < KP_JIT_DOUBT_COUNT; doubt++)
		worst = unnamed[doubt] > unnamed[worst] ? doubt : worst;
	if (unnamed[worst] > unnamed[KP_JIT_NO_DOUBT] / MAX_UNLISTED_PER_WITHHELD)
		kp_put_text_item(worker->out, KP_TAG_DAMAGE, reasons[worst]);
	else if (unnamed[KP_JIT_NO_DOUBT] > 0 && worker->lookup->format == KP_JIT_PERF_MAP)
		kp_put_text_item(worker->out, KP_TAG_DAMAGE, reasons[KP_JIT_NO_DOUBT]);
}

static int serve_jit(struct worker *worker, struct kp_error *err)
{
	KP_AUTO(kp_jit_destroy_p)
	struct kp_jit *jit = kp_jit_read(worker->lookup->jit_fd, worker->lookup->format,
					 worker->lookup->history, err);
	if (!jit)
		return -1;
	double unnamed[KP_JIT_DOUBT_COUNT] = { 0 };
	KP_EACH(query, &worker->lookup->queries) {
		const struct kp_function *function = kp_jit_find(jit, query->address, query->epoch);
		if (!function)
			unnamed[kp_jit_doubt(jit, query->address, query->epoch)] += query->percent;
		if (function && !put_query(worker, query, function))
			return kp_no_memory(err);
	}
	put_main_doubt(worker, unnamed);
	return put_extras(worker, NULL, jit) ? 0 : kp_no_memory(err);
}

void kp_worker_serve(const struct kp_lookup *lookup, struct kp_parsed_module *parsed,
		     struct kp_reply *reply)
{
	static int (*const servers[])(struct worker *, struct kp_error *) = {
		[KP_LOOKUP_BINARY] = serve_binary,
		[KP_LOOKUP_KERNEL] = serve_kernel,
		[KP_LOOKUP_JIT] = serve_jit,
	};
	KP_AUTO(kp_parsed_module_deinit) struct kp_parsed_module only_now = { 0 };
	struct worker worker = { lookup, parsed ?: &only_now, reply, .out = reply->out };
	struct kp_error err;
	worker.indices = kp_idmap_create(sizeof(size_t));
	KP_AUTO_FREE uint32_t *function_of = calloc(lookup->queries.count + 1, sizeof *function_of);
	worker.function_of = function_of;
	for (size_t i = 0; function_of && i < lookup->queries.count; i++)
		function_of[i] = KP_NONE;
	if (worker.indices && function_of ? servers[lookup->kind](&worker, &err)
					  : kp_no_memory(&err))
		kp_put_text_item(worker.out, KP_TAG_FAILURE, err.text);
	kp_idmap_destroy(worker.indices);
	kp_vec_deinit(&worker.functions);
	kp_lookup_trim(lookup);
}
