#include "symbolize/client.h"

#include "base/clock.h"
#include "base/macros.h"
#include "symbolize/protocol.h"
#include "symbolize/worker.h"

static const uint64_t timeout = 30 * KP_SECOND;

struct lookups {
	KP_VEC(struct kp_lookup *) list;
	struct kp_lookup_progress progress;
};

static const char *read_string(struct kp_cursor *in, struct kp_strings *strings)
{
	const char *text = kp_cursor_string(in);
	return text ? kp_intern(strings, text) : NULL;
}

static bool accept_function(struct kp_lookup *lookup, struct kp_cursor *in,
			    struct kp_strings *strings)
{
	struct kp_function function = { 0 };
	function.start = kp_cursor_u64(in);
	function.end = kp_cursor_u64(in);
	bool has_origin = kp_function_set_origin(&function, kp_cursor_u64(in) + 1);
	function.name = read_string(in, strings);
	return function.name && has_origin && kp_vec_push(&lookup->functions, function);
}

static bool accept_aliases(struct kp_lookup *lookup, struct kp_cursor *in,
			   struct kp_strings *strings)
{
	uint64_t count = kp_cursor_u64(in);
	uint64_t distinct = kp_cursor_u64(in);
	if (!lookup->functions.count || distinct > count || count > KP_MAX_ALIASES)
		return false;
	struct kp_aliases *aliases =
		kp_aliases_create(strings, (uint32_t)count, (uint32_t)distinct);
	for (size_t i = 0; aliases && i < count; i++) {
		if (!(aliases->names[i] = read_string(in, strings)))
			return false;
	}
	kp_vec_last(&lookup->functions)->aliases = aliases;
	return aliases;
}

static bool accept_query(struct kp_lookup *lookup, struct kp_cursor *in)
{
	uint64_t query_index = kp_cursor_u64(in);
	uint64_t function_index = kp_cursor_u64(in);
	if (query_index >= lookup->queries.count || function_index >= lookup->functions.count)
		return false;
	struct kp_address_query *query = &lookup->queries.items[query_index];
	const struct kp_function *function = &lookup->functions.items[function_index];
	if (query->address < function->start || query->address >= function->end)
		return false;
	query->function = (uint32_t)function_index;
	return true;
}

static bool accept_clue(struct kp_lookup *lookup, struct kp_cursor *in, struct kp_strings *strings)
{
	uint64_t function = kp_cursor_u64(in);
	uint64_t kind = kp_cursor_u64(in);
	struct kp_clue clue = { (uint32_t)function, (enum kp_clue_kind)kind, NULL,
				kp_cursor_u64(in) };
	clue.text = read_string(in, strings);
	return clue.text && function < lookup->functions.count && kind < KP_CLUE_KIND_COUNT &&
	       kp_vec_push(&lookup->clues, clue);
}

static bool accept_line(struct kp_lookup *lookup, struct kp_cursor *in, struct kp_strings *strings)
{
	struct kp_line line = { 0 };
	line.number = (uint32_t)kp_cursor_u64(in);
	line.caller = (uint32_t)kp_cursor_u64(in);
	line.file = read_string(in, strings);
	const char *inlined = read_string(in, strings);
	line.inlined = line.caller == KP_NO_LINE ? NULL : inlined;
	return line.file && inlined && line.caller <= lookup->lines.count &&
	       kp_vec_push(&lookup->lines, line);
}

static bool accept_explanation(struct kp_explanation *explanation, struct kp_cursor *in,
			       struct kp_strings *strings)
{
	explanation->cause = read_string(in, strings);
	const char *remedy = read_string(in, strings);
	explanation->remedy = remedy && *remedy ? remedy : NULL;
	return explanation->cause && *explanation->cause && remedy;
}

static bool accept_skeleton(struct kp_lookup *lookup, struct kp_cursor *in,
			    struct kp_strings *strings)
{
	struct kp_skeleton skeleton;
	skeleton.id = kp_cursor_u64(in);
	skeleton.directory = read_string(in, strings);
	skeleton.name = read_string(in, strings);
	return skeleton.directory && skeleton.name && kp_vec_push(&lookup->skeletons, skeleton);
}

static bool accept_query_line(struct kp_lookup *lookup, struct kp_cursor *in)
{
	uint64_t query = kp_cursor_u64(in);
	uint64_t line = kp_cursor_u64(in);
	if (query >= lookup->queries.count || line > lookup->lines.count)
		return false;
	lookup->queries.items[query].line = (uint32_t)line;
	return true;
}

static bool accept_excerpt(struct kp_lookup *lookup, struct kp_cursor *in)
{
	uint64_t index = kp_cursor_u64(in);
	struct kp_excerpt excerpt = { .function = (uint32_t)index };
	excerpt.machine = (uint16_t)kp_cursor_u64(in);
	excerpt.start = kp_cursor_u64(in);
	uint64_t size = kp_cursor_u64(in);
	const uint8_t *bytes = kp_cursor_take(in, size);
	if (!bytes || !size || index >= lookup->functions.count)
		return false;
	const struct kp_function *function = &lookup->functions.items[index];
	if (excerpt.start < function->start || size > kp_sub_sat(function->end, excerpt.start) ||
	    !kp_vec_reserve(&lookup->excerpts, 1) || !kp_vec_reserve(&excerpt.bytes, size))
		return false;
	memcpy(excerpt.bytes.items, bytes, size);
	excerpt.bytes.count = size;
	lookup->excerpts.items[lookup->excerpts.count++] = excerpt;
	return true;
}

/* Labels and marks are only searched, so it does no harm if they are out of order. */
static bool accept_label(struct kp_lookup *lookup, struct kp_cursor *in, struct kp_strings *strings)
{
	struct kp_operand_label label;
	label.address = kp_cursor_u64(in);
	label.name = read_string(in, strings);
	return label.name && lookup->excerpts.count &&
	       kp_vec_push(&kp_vec_last(&lookup->excerpts)->labels, label);
}

static bool accept_mark(struct kp_lookup *lookup, struct kp_cursor *in)
{
	struct kp_line_mark mark;
	mark.address = kp_cursor_u64(in);
	mark.line = (uint32_t)kp_cursor_u64(in);
	return mark.line <= lookup->lines.count && lookup->excerpts.count &&
	       kp_vec_push(&kp_vec_last(&lookup->excerpts)->marks, mark);
}

/* The worker has parsed untrusted files, so its reply is untrusted too. */
static int accept_reply(struct kp_lookup *lookup, struct kp_cursor *in, struct kp_strings *strings,
			struct kp_error *err)
{
	bool ok = true;
	while (ok && in->left) {
		switch (kp_cursor_u8(in)) {
		case KP_TAG_FAILURE:
			return kp_fail(err, 0, "%s", kp_cursor_string(in) ?: "it cannot be read");
		case KP_TAG_DAMAGE:
			lookup->problem = read_string(in, strings);
			break;
		case KP_TAG_STRIPPED:
			lookup->stripped = true;
			break;
		case KP_TAG_FUNCTION:
			ok = accept_function(lookup, in, strings);
			break;
		case KP_TAG_ALIASES:
			ok = accept_aliases(lookup, in, strings);
			break;
		case KP_TAG_QUERY:
			ok = accept_query(lookup, in);
			break;
		case KP_TAG_CLUE:
			ok = accept_clue(lookup, in, strings);
			break;
		case KP_TAG_NO_LINES:
			ok = accept_explanation(&lookup->no_lines, in, strings);
			break;
		case KP_TAG_NO_INLINING:
			ok = lookup->lines.count &&
			     accept_explanation(&kp_vec_last(&lookup->lines)->no_inlining, in,
						strings);
			break;
		case KP_TAG_SKELETON:
			ok = accept_skeleton(lookup, in, strings);
			break;
		case KP_TAG_LINE:
			ok = accept_line(lookup, in, strings);
			break;
		case KP_TAG_QUERY_LINE:
			ok = accept_query_line(lookup, in);
			break;
		case KP_TAG_EXCERPT:
			ok = accept_excerpt(lookup, in);
			break;
		case KP_TAG_LABEL:
			ok = accept_label(lookup, in, strings);
			break;
		case KP_TAG_MARK:
			ok = accept_mark(lookup, in);
			break;
		default:
			ok = false;
		}
	}
	return ok && !in->failed ? 0 : kp_fail(err, 0, "reading it gave a garbled answer");
}

static void serve(void *context, size_t index, struct kp_reply *reply)
{
	const struct lookups *lookups = context;
	kp_worker_serve(lookups->list.items[index], NULL, reply);
}

static void show_progress(void *context, size_t index, uint64_t bytes)
{
	const struct lookups *lookups = context;
	const struct kp_lookup_progress *hook = &lookups->progress;
	if (hook->progress)
		hook->progress(hook->context, lookups->list.items[index]->name, bytes);
}

/* A failure in lines or code must not cost the names. Drops one of those extras from the request.
 * False if there is none left to drop. */
static bool drop_extra(struct kp_lookup *lookup)
{
	if (lookup->extras.lines && lookup->dwarf) {
		lookup->extras.lines = false;
		lookup->no_lines = (struct kp_explanation){ .cause = lookup->problem };
		return true;
	}
	bool wanted_code = lookup->extras.code;
	lookup->extras.code = 0;
	return wanted_code;
}

static int fd_of(const struct kp_elf *elf)
{
	return elf ? elf->fd : -1;
}

/* Opens the files that may hold the split units which the worker asked for, once. False if the
 * lookup need not be repeated. */
static bool add_split_files(struct kp_lookup *lookup)
{
	if (!lookup->skeletons.count || !lookup->owner.search)
		return false;
	bool found = kp_split_files_find(&lookup->owner, &lookup->skeletons, &lookup->split) &&
		     lookup->split.count;
	lookup->owner.search = NULL;
	return found;
}

typedef KP_VEC(int) descriptors;

static bool list_files(const struct lookups *lookups, size_t first, descriptors *files)
{
	bool ok = true;
	files->count = 0;
	for (size_t next = first; next < lookups->list.count; next++) {
		const struct kp_lookup *lookup = lookups->list.items[next];
		int fd = lookup->kind == KP_LOOKUP_JIT ? lookup->jit_fd : fd_of(lookup->elf);
		const int needed[] = { fd, fd_of(lookup->debug), fd_of(lookup->kernel.elf),
				       fd_of(lookup->alt) };
		for (size_t i = 0; i < KP_COUNT(needed); i++)
			ok = ok && kp_vec_push(files, needed[i]);
		KP_EACH(file, &lookup->split)
			ok = ok && kp_vec_push(files, fd_of(file->elf));
	}
	return ok;
}

static void fork_workers(struct lookups *lookups, struct kp_strings *strings)
{
	KP_AUTO_VEC descriptors files = { 0 };
	KP_AUTO(kp_rpc_stop)
	struct kp_rpc rpc = { serve, lookups, lookups->list.count, timeout,
			      .progress = show_progress };
	for (size_t i = 0; i < lookups->list.count;) {
		struct kp_lookup *lookup = lookups->list.items[i];
		struct kp_cursor reply;
		struct kp_error problem;
		kp_lookup_clear_reply(lookup);
		bool has_files = rpc.worker.pid || list_files(lookups, i, &files);
		rpc.files = files.items;
		rpc.file_count = files.count;
		lookup->failed = (has_files ? kp_rpc_call(&rpc, i, &reply, &problem)
					    : kp_no_memory(&problem)) ||
				 accept_reply(lookup, &reply, strings, &problem);
		if (lookup->failed)
			lookup->problem = kp_intern(strings, problem.text) ?: "out of memory";
		if (lookup->failed ? drop_extra(lookup) : add_split_files(lookup)) {
			kp_rpc_stop(&rpc);
			continue;
		}
		kp_split_files_deinit(&lookup->split);
		i++;
	}
}

/* False if a forked worker must serve the lookup. That includes any failure, since only the parent
 * of a worker can find out why it died. */
static bool ask_resident(struct kp_resident *resident, struct kp_lookup *lookup,
			 struct kp_strings *strings, struct kp_lookup_progress progress)
{
	if (!kp_resident_send(resident, lookup))
		return false;
	struct lookups only = { { &lookup, 1, 0 }, progress };
	struct kp_rpc rpc = { .context = &only,
			      .timeout = timeout,
			      .progress = show_progress,
			      .worker = resident->worker };
	struct kp_cursor reply;
	struct kp_error ignored;
	kp_lookup_clear_reply(lookup);
	bool ok = kp_rpc_call(&rpc, 0, &reply, &ignored) == 0 &&
		  accept_reply(lookup, &reply, strings, &ignored) == 0;
	resident->worker = rpc.worker;
	return ok && !add_split_files(lookup);
}

void kp_lookups_run(struct kp_lookup *lookups, size_t count, struct kp_resident *resident,
		    struct kp_strings *strings, struct kp_lookup_progress progress)
{
	struct lookups rest = { .progress = progress };
	for (struct kp_lookup *lookup = lookups; count--; lookup++) {
		if (ask_resident(resident, lookup, strings, progress) ||
		    kp_vec_push(&rest.list, lookup))
			continue;
		kp_lookup_clear_reply(lookup);
		lookup->failed = true;
		lookup->problem = "out of memory";
	}
	fork_workers(&rest, strings);
	kp_vec_deinit(&rest.list);
}
