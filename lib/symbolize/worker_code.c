#include "symbolize/worker_code.h"

#include "base/macros.h"
#include "code/debuginfo/linetable.h"
#include "code/funcmap/operand_names.h"
#include "code/isa/disassembler.h"
#include "symbolize/protocol.h"

enum {
	MAX_WHOLE_SIZE = 64 << 10,

	/* Code further than this from every hit is decoded only if the whole function is kept. An
	 * x86 sweep that starts inside an instruction resynchronises in far fewer bytes. */
	REACH = 512,

	/* A reply repeats every line that the table has found, so an old table is replaced. */
	MAX_KEPT_LINES = 20000,
};

/* How many instructions are kept on each side of a hit. */
struct margin {
	size_t before, after;
};

static const struct margin everything = { MAX_WHOLE_SIZE, MAX_WHOLE_SIZE };
static const struct margin wide = { 48, 48 }; /* for a hot function too large to keep whole */
static const struct margin narrow = { 2, 1 };

struct hit {
	uint64_t address;
	const struct kp_address_query *query;
	uint64_t function;
};

typedef KP_VEC(struct hit) hit_list;

/* A function that has hits. */
struct sampled {
	hit_list hits; /* borrowed; by address */
	uint64_t total;
};

struct insn {
	uint64_t address;
	struct kp_instruction decoded;
	bool has_hits, kept;
};

struct writer {
	const struct kp_worker_state *state;
	struct kp_reply *reply;
	FILE *out;
	struct kp_line_table *lines; /* borrowed; or NULL */
	size_t lines_sent;
	struct kp_operand_sources names;
	uint64_t decoded_bytes;

	/* For JIT code, the image holds one function at a time. */
	struct kp_image jit_image;
	struct kp_span jit_span;
	const struct kp_image *image;
	struct kp_disassembler *disassembler;
	KP_VEC(struct insn) insns;
};

static void writer_deinit(struct writer *writer)
{
	kp_vec_deinit(&writer->insns);
	kp_disassembler_destroy(writer->disassembler);
}

static void put_explanation(FILE *out, enum kp_tag tag, struct kp_explanation explanation)
{
	if (!explanation.cause || !*explanation.cause)
		return;
	kp_put_text_item(out, tag, explanation.cause);
	kp_put_string(explanation.remedy ?: "", out);
}

/* A line is sent before the first item that refers to it. `function` may be KP_NONE. */
static bool find_line(struct writer *writer, uint64_t function, uint64_t address, uint32_t *id)
{
	*id = KP_NO_LINE;
	if (!writer->lines)
		return true;
	bool is_shared = function != KP_NONE &&
			 kp_aliases_distinct(writer->state->functions->items[function].aliases);
	if (!kp_line_table_find(writer->lines, address, is_shared, id))
		return false;
	kp_lines found = kp_line_table_found(writer->lines);
	while (writer->lines_sent < found.count) {
		const struct kp_line *line = &found.items[writer->lines_sent++];
		KP_PUT_ITEM(writer->out, KP_TAG_LINE, line->number, line->caller);
		kp_put_string(line->file, writer->out);
		kp_put_string(line->inlined ?: "", writer->out);
		put_explanation(writer->out, KP_TAG_NO_INLINING, line->no_inlining);
	}
	return true;
}

static bool put_query_lines(struct writer *writer)
{
	const struct kp_worker_state *state = writer->state;
	for (size_t i = 0; writer->lines && i < state->lookup->queries.count; i++) {
		uint32_t id;
		if (!find_line(writer, state->function_of[i],
			       state->lookup->queries.items[i].address, &id))
			return false;
		if (id != KP_NO_LINE)
			KP_PUT_ITEM(writer->out, KP_TAG_QUERY_LINE, i, id);
		kp_reply_progress(writer->reply, 0);
	}
	return true;
}

static bool put_excerpt(struct writer *writer, uint64_t function, const struct insn *first,
			const struct insn *last)
{
	FILE *out = writer->out;
	struct kp_range range = { first->address, last->address + last->decoded.size };
	struct kp_cursor bytes = kp_image_bytes(writer->image, range);
	KP_PUT_ITEM(out, KP_TAG_EXCERPT, function, writer->image->machine, range.start, bytes.left);
	fwrite(bytes.at, 1, bytes.left, out);

	uint32_t marked = KP_NO_LINE;
	for (const struct insn *insn = first; insn <= last; insn++) {
		KP_AUTO_FREE char *label =
			kp_operand_name(&writer->names, &writer->state->functions->items[function],
					insn->address, &insn->decoded);
		if (label) {
			KP_PUT_ITEM(out, KP_TAG_LABEL, insn->address);
			kp_put_string(label, out);
		}
		uint32_t id;
		if (!find_line(writer, function, insn->address, &id))
			return false;
		if (id != marked)
			KP_PUT_ITEM(out, KP_TAG_MARK, insn->address, id);
		marked = id;
	}
	return true;
}

/* Sends the decoded instructions that are within the margin of a hit, and empties the list. */
static bool put_insns(struct writer *writer, uint64_t function, struct margin margin)
{
	struct insn *insns = writer->insns.items;
	size_t count = writer->insns.count;
	writer->insns.count = 0;
	for (size_t i = 0, done = 0; i < count; i++) {
		if (!insns[i].has_hits)
			continue;
		for (done = KP_MAX(done, kp_sub_sat(i, margin.before));
		     done < count && done <= i + margin.after; done++)
			insns[done].kept = true;
	}
	for (size_t first = 0, end = 0; first < count; first = ++end) {
		while (end < count && insns[end].kept)
			end++;
		if (end > first && !put_excerpt(writer, function, &insns[first], &insns[end - 1]))
			return false;
	}
	return true;
}

static bool put_function(struct writer *writer, const hit_list *hits, struct margin margin)
{
	uint64_t index = hits->items[0].function;
	const struct kp_function *function = &writer->state->functions->items[index];
	uint64_t reach = margin.before == everything.before ? MAX_WHOLE_SIZE : REACH;
	const struct hit *hit = hits->items;
	struct insn insn = { .address = function->start };
	while (hit <= kp_vec_last(hits)) {
		insn.address += kp_sub_sat(hit->address - insn.address, reach) / REACH * REACH;
		kp_disassembler_restart(writer->disassembler);
		/* Keep decoding while the next hit is within reach. */
		for (uint64_t until = hit->address + reach;
		     insn.address < KP_MIN(until, function->end);
		     insn.address += insn.decoded.size) {
			const struct hit *ahead = kp_vec_above(hits, address, insn.address);
			if (!kp_disassemble_towards(writer->disassembler, insn.address,
						    ahead ? ahead->address : 0, &insn.decoded) ||
			    insn.decoded.size > function->end - insn.address)
				return put_insns(writer, index, margin);
			insn.has_hits = false;
			for (; hit <= kp_vec_last(hits) &&
			       hit->address < insn.address + insn.decoded.size;
			     hit++)
				insn.has_hits = true;
			if (hit <= kp_vec_last(hits) && hit->address - insn.address <= 2 * reach)
				until = hit->address + reach;
			if (!kp_vec_push(&writer->insns, insn))
				return false;
			writer->decoded_bytes += insn.decoded.size;
		}
		kp_reply_progress(writer->reply, writer->decoded_bytes);
		if (!put_insns(writer, index, margin))
			return false;
	}
	return true;
}

static int by_function(const void *first, const void *second)
{
	const struct hit *a = first;
	const struct hit *b = second;
	return KP_COMPARE(a->function, b->function) ?: KP_COMPARE(a->address, b->address);
}

static int by_hits(const void *first, const void *second)
{
	const struct sampled *a = first;
	const struct sampled *b = second;
	return KP_COMPARE(b->total, a->total)
		       ?: KP_COMPARE(a->hits.items->address, b->hits.items->address);
}

static void select_jit_code(struct writer *writer, const struct hit *hit)
{
	const struct kp_worker_state *state = writer->state;
	const struct kp_function *function = &state->functions->items[hit->function];
	writer->names.epoch = hit->query->epoch;
	writer->jit_span =
		(struct kp_span){ { function->start, function->end },
				  kp_jit_code(state->jit, hit->address, hit->query->epoch) };
	writer->jit_image.spans.items = &writer->jit_span;
	writer->jit_image.spans.count = writer->jit_span.bytes != NULL;
}

static bool put_code(struct writer *writer)
{
	const struct kp_worker_state *state = writer->state;
	KP_AUTO_VEC hit_list hits = { 0 };
	KP_EACH(query, &state->lookup->queries) {
		uint32_t function = state->function_of[query - state->lookup->queries.items];
		if (query->hits && function != KP_NONE &&
		    !kp_vec_push(&hits, (struct hit){ query->address, query, function }))
			return false;
	}
	kp_vec_sort_on(&hits, function, by_function);

	KP_AUTO_VEC KP_VEC(struct sampled) functions = { 0 };
	KP_EACH(hit, &hits) {
		if ((hit == hits.items || hit[-1].function != hit->function) &&
		    !kp_vec_push(&functions, (struct sampled){ .hits.items = hit }))
			return false;
		kp_vec_last(&functions)->hits.count++;
		kp_vec_last(&functions)->total += hit->query->hits;
	}
	kp_vec_sort(&functions, by_hits);

	uint64_t budget = state->lookup->extras.code;
	KP_EACH(sampled, &functions) {
		const struct kp_function *function =
			&state->functions->items[sampled->hits.items->function];
		uint64_t size = function->end - function->start;
		uint64_t cost = size <= MAX_WHOLE_SIZE ? size : sampled->hits.count * REACH;
		struct margin margin = cost > budget            ? narrow
				       : size <= MAX_WHOLE_SIZE ? everything
								: wide;
		budget -= cost > budget ? 0 : cost;
		if (state->jit)
			select_jit_code(writer, sampled->hits.items);
		if (!put_function(writer, &sampled->hits, margin))
			return false;
	}
	return true;
}

static bool open_lines(struct writer *writer)
{
	const struct kp_lookup *lookup = writer->state->lookup;
	struct kp_parsed_module *parsed = writer->state->parsed;
	struct kp_line_sources sources = { lookup->dwarf,   lookup->alt, &lookup->split,
					   &parsed->layout, lookup->elf, writer->image };
	if (parsed->lines && kp_line_table_found(parsed->lines).count > MAX_KEPT_LINES)
		kp_parsed_module_close_lines(parsed);
	parsed->lines = parsed->lines ?: kp_line_table_open(&sources, &parsed->no_lines);
	writer->lines = parsed->lines;
	if (writer->lines)
		put_explanation(
			writer->out, KP_TAG_NO_LINES,
			(struct kp_explanation){ parsed->no_lines.text, parsed->no_lines.hint });
	return writer->lines;
}

/* Asks for the split units that the lines so far have needed: see code/debuginfo/split_files.h. */
static void put_skeletons(const struct writer *writer)
{
	KP_EACH(skeleton, kp_line_table_unresolved(writer->lines)) {
		KP_PUT_ITEM(writer->out, KP_TAG_SKELETON, skeleton->id);
		kp_put_string(skeleton->directory, writer->out);
		kp_put_string(skeleton->name, writer->out);
	}
}

bool kp_worker_put_code(const struct kp_worker_state *state, struct kp_reply *reply)
{
	const struct kp_lookup *lookup = state->lookup;
	const struct kp_kernel_image *kernel = &lookup->kernel;
	KP_AUTO(writer_deinit) struct writer writer = { state, reply, .out = reply->out };
	writer.names = (struct kp_operand_sources){ state->map, kernel, .jit = state->jit };
	if (kernel->elf && !kernel->is_core) {
		if (!kp_kmod_layout_init(&state->parsed->layout, kernel->elf->fd, &kernel->names))
			return false;
		writer.names.kmod = kernel->bytes ? NULL : &state->parsed->layout;
	}
	writer.jit_image.machine = state->jit ? kp_jit_machine(state->jit) : 0;
	writer.image = state->map ? kp_funcmap_image(state->map) : &writer.jit_image;
	if (lookup->extras.lines && state->map &&
	    !(open_lines(&writer) && put_query_lines(&writer)))
		return false;
	if (lookup->extras.code && kp_can_disassemble(writer.image)) {
		writer.disassembler = kp_disassembler_create(writer.image);
		if (!writer.disassembler || !put_code(&writer))
			return false;
	}
	if (writer.lines)
		put_skeletons(&writer);
	return true;
}
