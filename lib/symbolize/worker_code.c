#include "symbolize/worker_code.h"

#include "base/macros.h"
#include "code/debuginfo/linetable.h"
#include "code/funcmap/operand_names.h"
#include "code/isa/disassembler.h"
#include "symbolize/worker.h"

enum {
	LARGEST_WHOLE = 64 << 10,

	/* Code that is further than this from any hit is not decoded, unless it is to be kept. An
	 * x86 sweep that starts amid an instruction falls into step in far less. */
	REACH = 512,
};

/* How many instructions are kept on each side of a hit. */
struct margin {
	size_t before, after;
};

static const struct margin everything = { LARGEST_WHOLE, LARGEST_WHOLE };
static const struct margin wide = { 48, 48 }; /* in a hot function that is too large */
static const struct margin narrow = { 2, 1 };

struct hit {
	uint64_t address;
	const struct kp_address_query *probe;
	uint64_t function;
};

typedef KP_VEC(struct hit) hit_list;

/* A function that has hits. */
struct sampled {
	hit_list hits; /* borrowed; by address */
	uint64_t total;
};

struct step {
	uint64_t address;
	struct kp_instruction instruction;
	bool has_hits, kept;
};

struct extraction {
	const struct kp_worker_state *findings;
	FILE *out;
	struct kp_kmod_layout layout;
	struct kp_line_table *lines; /* or NULL */
	size_t lines_sent;
	struct kp_operand_sources names;
	uint64_t decoded; /* bytes */

	/* The image of generated code is that of one function at a time. */
	struct kp_image generated;
	struct kp_span generated_span;
	const struct kp_image *image;
	struct kp_disassembler *disassembler;
	KP_VEC(struct step) steps;
};

static void extraction_deinit(struct extraction *extraction)
{
	kp_vec_deinit(&extraction->steps);
	kp_disassembler_destroy(extraction->disassembler);
	kp_line_table_close(extraction->lines);
	kp_kmod_layout_deinit(&extraction->layout);
}

/* A line is sent before the first item that refers to it. */
static bool find_line(struct extraction *extraction, uint64_t address, uint32_t *id)
{
	*id = KP_NO_LINE;
	if (!extraction->lines)
		return true;
	if (!kp_line_table_find(extraction->lines, address, id))
		return false;
	kp_lines found = kp_line_table_found(extraction->lines);
	while (extraction->lines_sent < found.count) {
		const struct kp_line *line = &found.items[extraction->lines_sent++];
		fputc(KP_TAG_LINE, extraction->out);
		kp_put_number(line->number, extraction->out);
		kp_put_number(line->caller, extraction->out);
		kp_put_string(line->file, extraction->out);
		kp_put_string(line->inlined ?: "", extraction->out);
	}
	return true;
}

static bool put_probe_lines(struct extraction *extraction)
{
	const struct kp_worker_state *findings = extraction->findings;
	for (size_t i = 0; extraction->lines && i < findings->lookup->queries.count; i++) {
		uint32_t id;
		if (!find_line(extraction, findings->lookup->queries.items[i].address, &id))
			return false;
		fputc(KP_TAG_PROBE_LINE, extraction->out);
		kp_put_number(i, extraction->out);
		kp_put_number(id, extraction->out);
		findings->progress(findings->context, 0);
	}
	return true;
}

static bool put_excerpt(struct extraction *extraction, uint64_t function, const struct step *first,
			const struct step *last)
{
	FILE *out = extraction->out;
	struct kp_cursor bytes = kp_image_bytes(
		extraction->image,
		(struct kp_range){ first->address, last->address + last->instruction.size });
	fputc(KP_TAG_EXCERPT, out);
	kp_put_number(function, out);
	kp_put_number(extraction->image->machine, out);
	kp_put_number(first->address, out);
	kp_put_number(bytes.left, out);
	fwrite(bytes.at, 1, bytes.left, out);

	uint32_t marked = KP_NO_LINE;
	for (const struct step *step = first; step <= last; step++) {
		KP_AUTO_FREE char *label = kp_operand_name(
			&extraction->names, &extraction->findings->functions.items[function],
			step->address, &step->instruction);
		if (label) {
			fputc(KP_TAG_LABEL, out);
			kp_put_number(step->address, out);
			kp_put_string(label, out);
		}
		uint32_t id;
		if (!find_line(extraction, step->address, &id))
			return false;
		if (id != marked) {
			fputc(KP_TAG_MARK, out);
			kp_put_number(step->address, out);
			kp_put_number(id, out);
		}
		marked = id;
	}
	return true;
}

/* Sends the steps that are within the margin of a hit, and forgets them all. */
static bool put_steps(struct extraction *extraction, uint64_t function, struct margin margin)
{
	struct step *steps = extraction->steps.items;
	size_t count = extraction->steps.count;
	extraction->steps.count = 0;
	for (size_t i = 0, done = 0; i < count; i++) {
		if (!steps[i].has_hits)
			continue;
		for (done = KP_MAX(done, kp_sub_sat(i, margin.before));
		     done < count && done <= i + margin.after; done++)
			steps[done].kept = true;
	}
	for (size_t first = 0, end = 0; first < count; first = ++end) {
		while (end < count && steps[end].kept)
			end++;
		if (end > first &&
		    !put_excerpt(extraction, function, &steps[first], &steps[end - 1]))
			return false;
	}
	return true;
}

static bool put_function(struct extraction *extraction, const hit_list *hits, struct margin margin)
{
	const struct kp_worker_state *findings = extraction->findings;
	uint64_t index = hits->items[0].function;
	const struct kp_function *function = &findings->functions.items[index];
	uint64_t reach = margin.before == everything.before ? LARGEST_WHOLE : REACH;
	const struct hit *hit = hits->items;
	struct step step = { .address = function->start };
	while (hit <= kp_vec_last(hits)) {
		step.address += kp_sub_sat(hit->address - step.address, reach) / REACH * REACH;
		kp_disassembler_restart(extraction->disassembler);
		/* Each pass goes on for as long as there is a hit within reach. */
		for (uint64_t until = hit->address + reach;
		     step.address < KP_MIN(until, function->end);
		     step.address += step.instruction.size) {
			const struct hit *ahead = kp_vec_above(hits, address, step.address);
			if (!kp_disassemble_towards(extraction->disassembler, step.address,
						    ahead ? ahead->address : 0,
						    &step.instruction) ||
			    step.instruction.size > function->end - step.address)
				return put_steps(extraction, index, margin);
			step.has_hits = false;
			for (; hit <= kp_vec_last(hits) &&
			       hit->address < step.address + step.instruction.size;
			     hit++)
				step.has_hits = true;
			if (hit <= kp_vec_last(hits) && hit->address - step.address <= 2 * reach)
				until = hit->address + reach;
			if (!kp_vec_push(&extraction->steps, step))
				return false;
			extraction->decoded += step.instruction.size;
		}
		findings->progress(findings->context, extraction->decoded);
		if (!put_steps(extraction, index, margin))
			return false;
	}
	return true;
}

static int by_place(const void *first, const void *second)
{
	const struct hit *a = first;
	const struct hit *b = second;
	return KP_COMPARE(a->function, b->function) ?: KP_COMPARE(a->address, b->address);
}

static int by_heat(const void *first, const void *second)
{
	const struct sampled *a = first;
	const struct sampled *b = second;
	return KP_COMPARE(b->total, a->total)
		       ?: KP_COMPARE(a->hits.items->address, b->hits.items->address);
}

static void turn_to_generated(struct extraction *extraction, const struct hit *hit)
{
	const struct kp_worker_state *findings = extraction->findings;
	const struct kp_function *function = &findings->functions.items[hit->function];
	extraction->names.epoch = hit->probe->epoch;
	extraction->generated_span =
		(struct kp_span){ { function->start, function->end },
				  kp_jit_code(findings->jit, hit->address, hit->probe->epoch) };
	extraction->generated.spans.items = &extraction->generated_span;
	extraction->generated.spans.count = extraction->generated_span.bytes != NULL;
}

static bool put_code(struct extraction *extraction)
{
	const struct kp_worker_state *findings = extraction->findings;
	KP_AUTO_VEC hit_list hits = { 0 };
	KP_EACH(probe, &findings->lookup->queries) {
		uint32_t function = findings->function_of[probe - findings->lookup->queries.items];
		if (probe->hits && function != KP_NONE &&
		    !kp_vec_push(&hits, (struct hit){ probe->address, probe, function }))
			return false;
	}
	kp_vec_sort_on(&hits, function, by_place);

	KP_AUTO_VEC KP_VEC(struct sampled) functions = { 0 };
	KP_EACH(hit, &hits) {
		if ((hit == hits.items || hit[-1].function != hit->function) &&
		    !kp_vec_push(&functions, (struct sampled){ .hits.items = hit }))
			return false;
		kp_vec_last(&functions)->hits.count++;
		kp_vec_last(&functions)->total += hit->probe->hits;
	}
	kp_vec_sort(&functions, by_heat);

	uint64_t budget = findings->lookup->extras.code;
	KP_EACH(sampled, &functions) {
		const struct kp_function *function =
			&findings->functions.items[sampled->hits.items->function];
		uint64_t size = function->end - function->start;
		uint64_t cost = size <= LARGEST_WHOLE ? size : sampled->hits.count * REACH;
		struct margin margin = cost > budget           ? narrow
				       : size <= LARGEST_WHOLE ? everything
							       : wide;
		budget -= cost > budget ? 0 : cost;
		if (findings->jit)
			turn_to_generated(extraction, sampled->hits.items);
		if (!put_function(extraction, &sampled->hits, margin))
			return false;
	}
	return true;
}

static void open_lines(struct extraction *extraction)
{
	const struct kp_lookup *lookup = extraction->findings->lookup;
	struct kp_error problem;
	extraction->lines = kp_line_table_open(lookup->dwarf_fd, lookup->shared_dwarf_fd,
					       &extraction->layout, &problem);
	if (!extraction->lines) {
		fputc(KP_TAG_NO_LINES, extraction->out);
		kp_put_string(problem.text, extraction->out);
	}
}

bool kp_worker_put_code(const struct kp_worker_state *findings, FILE *out)
{
	const struct kp_lookup *lookup = findings->lookup;
	const struct kp_kernel_image *kernel = &lookup->kernel;
	KP_AUTO(extraction_deinit)
	struct extraction extraction = {
		.findings = findings,
		.out = out,
		.names = { .map = findings->map, .kernel = kernel, .jit = findings->jit }
	};
	if (kernel->fd >= 0 && !kernel->is_core) {
		if (!kp_kmod_layout_init(&extraction.layout, kernel->fd, &kernel->names))
			return false;
		extraction.names.ko = kernel->bytes ? NULL : &extraction.layout;
	}
	if (lookup->extras.lines && lookup->dwarf_fd >= 0)
		open_lines(&extraction);
	if (!put_probe_lines(&extraction))
		return false;

	extraction.generated.machine = findings->jit ? kp_jit_machine(findings->jit) : 0;
	extraction.image = findings->map ? kp_funcmap_image(findings->map) : &extraction.generated;
	if (!lookup->extras.code || !kp_can_disassemble(extraction.image))
		return true;
	extraction.disassembler = kp_disassembler_create(extraction.image);
	return extraction.disassembler && put_code(&extraction);
}
