#include "symbolize/worker.h"

#include "base/containers/hash.h"
#include "base/containers/idmap.h"
#include "base/macros.h"

#include "base/text.h"
#include "code/funcmap/from_elf.h"
#include "code/funcmap/irq_enable_sites.h"
#include "symbolize/worker_code.h"

enum {
	MOST_WITH_CLUES = 12,
	FEWEST_HITS_FOR_CLUES = 3,
};

struct found {
	struct kp_function function;
	uint32_t index;
	uint64_t hits;
	double percent;
};

struct answer {
	const struct kp_lookup *lookup;
	struct kp_reply *reply;
	FILE *out;
	KP_VEC(struct found) functions;
	struct kp_idmap *indices; /* plus one, by a function's identity */
	uint32_t *function_of;    /* each probe */
};

static void send_progress(void *context, uint64_t bytes)
{
	struct answer *answer = context;
	kp_reply_progress(answer->reply, bytes);
}

static bool put_function(const struct kp_function *function, FILE *out)
{
	KP_AUTO_FREE char *label = kp_function_label(function);
	if (!label)
		return false;
	fputc(KP_TAG_FUNCTION, out);
	kp_put_number(function->start, out);
	kp_put_number(function->end, out);
	kp_put_number(kp_function_origin(function)->number - 1U, out);
	kp_put_string(label, out);
	return true;
}

/* Generated code has several functions at one address, and may list one several times. */
static bool put_probe(struct answer *answer, const struct kp_address_query *probe,
		      const struct kp_function *function)
{
	uint64_t identity = kp_hash_mix(kp_hash_mix(0, (uintptr_t)function->name), function->end) +
			    function->start;
	size_t *number = kp_idmap_insert(answer->indices, identity);
	if (!number)
		return false;
	if (!*number) {
		struct found found = { *function, (uint32_t)answer->functions.count, 0, 0 };
		if (!kp_vec_push(&answer->functions, found) || !put_function(function, answer->out))
			return false;
		*number = answer->functions.count;
	}
	answer->functions.items[*number - 1].hits += probe->hits;
	answer->functions.items[*number - 1].percent += probe->percent;
	answer->function_of[probe - answer->lookup->queries.items] = (uint32_t)*number - 1;
	fputc(KP_TAG_PROBE, answer->out);
	kp_put_number((uint64_t)(probe - answer->lookup->queries.items), answer->out);
	kp_put_number(*number - 1, answer->out);
	return true;
}

static void put_clue(void *context, const struct kp_clue *clue)
{
	const struct answer *answer = context;
	fputc(KP_TAG_CLUE, answer->out);
	kp_put_number(answer->functions.items[clue->function].index, answer->out);
	kp_put_number(clue->kind, answer->out);
	kp_put_number(clue->number, answer->out);
	kp_put_string(clue->text, answer->out);
}

static int by_need_of_clues(const void *first, const void *second)
{
	const struct found *a = first;
	const struct found *b = second;
	return KP_COMPARE(!!a->function.name, !!b->function.name) ?: KP_COMPARE(b->hits, a->hits) ?: KP_COMPARE(a->index, b->index);
}

static int by_start(const void *a, const void *b)
{
	return KP_COMPARE(((const struct found *)a)->function.start,
			  ((const struct found *)b)->function.start);
}

/* Leaves in answer->functions only those that it found clues for. */
static bool put_clues(struct answer *answer, struct kp_funcmap *map)
{
	kp_vec_sort(&answer->functions, by_need_of_clues);
	size_t needy = 0;
	KP_EACH(found, &answer->functions)
		needy += !found->function.name && found->hits >= FEWEST_HITS_FOR_CLUES;
	answer->functions.count = 0;
	for (size_t i = 0; i < needy && i < MOST_WITH_CLUES; i++) {
		if (answer->functions.items[i].percent >= answer->lookup->extras.percent_for_clues)
			answer->functions.items[answer->functions.count++] =
				answer->functions.items[i];
	}
	kp_vec_sort(&answer->functions, by_start);

	KP_AUTO_VEC kp_functions functions = { 0 };
	KP_EACH(found, &answer->functions) {
		if (!kp_vec_push(&functions, found->function))
			return false;
	}
	return kp_find_clues(map, &functions, put_clue, answer);
}

static void put_unmasking(struct answer *answer, const struct kp_image *image)
{
	struct kp_disassembler *disassembler =
		image->privileged ? kp_disassembler_create(image) : NULL;
	for (uint32_t i = 0; disassembler && i < answer->functions.count; i++) {
		const struct found *found = &answer->functions.items[i];
		if (found->hits >= FEWEST_HITS_FOR_CLUES &&
		    found->function.bounded_by != KP_BOUNDS_GAP)
			kp_find_irq_enable_sites(disassembler, &found->function, i, put_clue,
						 answer);
	}
	kp_disassembler_destroy(disassembler);
}

static bool put_extracts(struct answer *answer, struct kp_funcmap *map, const struct kp_jit *jit)
{
	if (!answer->lookup->extras.lines && !answer->lookup->extras.code)
		return true;
	KP_AUTO_VEC kp_functions functions = { 0 };
	KP_EACH(found, &answer->functions) {
		if (!kp_vec_push(&functions, found->function))
			return false;
	}
	return kp_worker_put_code(&(struct kp_worker_state){ answer->lookup, functions,
							     answer->function_of, map, jit,
							     send_progress, answer },
				  answer->out);
}

static int answer_from_map(struct answer *answer, struct kp_funcmap *map, struct kp_error *err)
{
	struct kp_function function = { 0 };
	bool ok = true;
	kp_funcmap_set_progress(map, send_progress, answer);
	while (ok && answer->lookup->whole && kp_funcmap_next(map, function.end, &function))
		ok = put_function(&function, answer->out);
	function = (struct kp_function){ 0 };
	KP_EACH(probe, &answer->lookup->queries) {
		bool as_before = probe->address >= function.start && probe->address < function.end;
		if (ok && (as_before || kp_funcmap_find(map, probe->address, &function)))
			ok = put_probe(answer, probe, &function);
	}
	put_unmasking(answer, kp_funcmap_image(map));
	return ok && put_extracts(answer, map, NULL) && put_clues(answer, map) ? 0
									       : kp_no_memory(err);
}

static int answer_for_binary(struct answer *answer, struct kp_error *err)
{
	KP_AUTO(kp_binary_deinit) struct kp_binary binary;
	if (kp_binary_init(&binary, answer->lookup->fd, answer->lookup->debug_fd, err))
		return -1;
	if (binary.stripped)
		fputc(KP_TAG_STRIPPED, answer->out);
	if (binary.damage) {
		fputc(KP_TAG_DAMAGE, answer->out);
		kp_put_string(binary.damage, answer->out);
	}
	return answer_from_map(answer, binary.map, err);
}

static int answer_for_kernel(struct answer *answer, struct kp_error *err)
{
	KP_AUTO(kp_funcmap_destroy_p)
	struct kp_funcmap *map = kp_kernel_image_funcmap(&answer->lookup->kernel, err);
	return map ? answer_from_map(answer, map, err) : -1;
}

static int answer_for_jit(struct answer *answer, struct kp_error *err)
{
	KP_AUTO(kp_jit_destroy_p)
	struct kp_jit *jit = kp_jit_read(answer->lookup->fd, answer->lookup->format, err);
	if (!jit)
		return -1;
	KP_EACH(probe, &answer->lookup->queries) {
		const struct kp_function *function = kp_jit_find(jit, probe->address, probe->epoch);
		if (function && !put_probe(answer, probe, function))
			return kp_no_memory(err);
	}
	return put_extracts(answer, NULL, jit) ? 0 : kp_no_memory(err);
}

void kp_worker_serve(const struct kp_lookup *lookup, struct kp_reply *reply)
{
	static int (*const ways[])(struct answer *, struct kp_error *) = {
		[KP_LOOKUP_BINARY] = answer_for_binary,
		[KP_LOOKUP_KERNEL] = answer_for_kernel,
		[KP_LOOKUP_JIT] = answer_for_jit,
	};
	struct answer answer = { lookup, reply, .out = reply->out };
	struct kp_error err;
	answer.indices = kp_idmap_create(sizeof(size_t));
	KP_AUTO_FREE uint32_t *function_of = calloc(lookup->queries.count + 1, sizeof *function_of);
	answer.function_of = function_of;
	for (size_t i = 0; function_of && i < lookup->queries.count; i++)
		function_of[i] = KP_NONE;
	if (answer.indices && function_of ? ways[lookup->kind](&answer, &err)
					  : kp_no_memory(&err)) {
		fputc(KP_TAG_FAILURE, answer.out);
		kp_put_string(err.text, answer.out);
	}
	kp_idmap_destroy(answer.indices);
	kp_vec_deinit(&answer.functions);
}
