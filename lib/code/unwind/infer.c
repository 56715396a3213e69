#include "code/unwind/infer.h"

#include "base/macros.h"
#include "code/unwind/path_rules.h"

enum {
	BUDGET = 1 << 17, /* instructions, for one method at one address */
	MAX_CALL_HEIGHTS = 8,
	MAX_DEAD_ENDS = 4,         /* calls that are found not to return, for one address */
	BLOCK_SIZE = 512,          /* the code before an address is swept in blocks of this size */
	LEAD_IN = 96,              /* a sweep that starts this early is in step by its block */
	PROLOGUE_REACH = 96 << 10, /* how far back a prologue may be */
	/* Prologues in a row that lead elsewhere, once one has led to the address. */
	MAX_MISSES = 12,
	NEAR_PROLOGUES = 2, /* these are proposed even if they break the alignment of the stack */
	STACK_START_REACH = 256,
};

struct job {
	struct kp_flow_search *search;
	struct kp_values *values;
	const struct kp_unwind_point *point;
	const struct kp_abi *abi;

	bool began_function; /* the last run_from() started at the entry of a whole function */

	/* Of the last path that was run. */
	struct call_height {
		struct kp_value sp;
		uint64_t last_return; /* of the last call at this height */
	} call_heights[MAX_CALL_HEIGHTS];
	size_t call_height_count;
	bool popped_too_much; /* the stack pointer was at some time above its first value */
};

void kp_inference_deinit(struct kp_inference *inference)
{
	kp_flow_search_deinit(&inference->search);
	kp_values_deinit(&inference->values);
}

static struct kp_value stack_pointer(const struct job *job)
{
	return job->values->registers[job->abi->sp];
}

/* NULL unless the path has made a call with the present stack pointer. */
static struct call_height *find_call_height(struct job *job)
{
	for (size_t i = 0; i < job->call_height_count; i++) {
		if (kp_same_value(job->call_heights[i].sp, stack_pointer(job)))
			return &job->call_heights[i];
	}
	return NULL;
}

static bool has_moved_stack(const struct job *job)
{
	return !kp_same_value(stack_pointer(job), (struct kp_value){ job->abi->sp, 0 });
}

static void run(struct job *job, const struct kp_flow_node *node)
{
	if (node->operation.flow == KP_FLOW_CALL) {
		struct call_height *height = find_call_height(job);
		if (!height && job->call_height_count < MAX_CALL_HEIGHTS)
			height = &job->call_heights[job->call_height_count++];
		if (height)
			*height = (struct call_height){ stack_pointer(job),
							node->address + node->operation.size };
	}
	kp_values_apply(job->values, &node->operation);
	job->popped_too_much |=
		stack_pointer(job).term == job->abi->sp && stack_pointer(job).offset > 0;
}

/* Runs the path that led to a node. If `after_call`, a call has just returned at its start. */
static bool run_path(struct job *job, const struct kp_flow_node *node, bool after_call)
{
	kp_values_reset(job->values, job->abi->sp);
	job->call_height_count = 0;
	job->popped_too_much = false;
	if (after_call) {
		struct kp_flow_node call = { .operation.flow = KP_FLOW_CALL };
		if (!kp_call_size(job->abi))
			kp_add_clobber(&call.operation, job->abi->link);
		run(job, &call);
	}
	if (!kp_flow_search_trace(job->search, node))
		return false;
	for (size_t i = job->search->path.count; i > 0; i--)
		run(job, job->search->path.items[i - 1]);
	return true;
}

/* The link register of a function that makes calls may be left over from one of those calls. */
static bool may_have_stale_link(const struct job *job, const struct kp_cfi_rules *rules)
{
	return job->search->saw_call && rules->of[job->abi->link].kind == KP_RULE_SAME;
}

/* How surely an exit is the function's own, and its frame is gone there. */
enum exit_rank {
	NO_EXIT,
	/* After a call that does not return, a path runs into the next function, which returns at
	 * the height of that call. An indirect jump may be that of a switch statement. */
	EXIT_WITHOUT_EPILOGUE,
	JUMP_AFTER_EPILOGUE,
	SURE_RETURN,
};

static enum exit_rank rank_exit(struct job *job, const struct kp_operation *exit)
{
	if (find_call_height(job))
		return EXIT_WITHOUT_EPILOGUE;
	if (exit->flow == KP_FLOW_RETURN)
		return SURE_RETURN;
	return has_moved_stack(job) ? JUMP_AFTER_EPILOGUE : EXIT_WITHOUT_EPILOGUE;
}

struct exits {
	enum exit_rank best;
	bool switches;                     /* one of them is on another stack */
	uint64_t dead_ends[MAX_DEAD_ENDS]; /* the addresses after calls that seem not to return */
	size_t dead_end_count;
};

/* True if it found another dead end. */
static bool search_exits(struct job *job, struct exits *exits, struct kp_cfi_rules *rules)
{
	kp_flow_search_start(job->search, job->point->address);
	for (size_t i = 0; i < exits->dead_end_count; i++)
		kp_flow_search_exclude(job->search, exits->dead_ends[i]);
	uint64_t dead_end = 0;
	for (const struct kp_flow_node *node;
	     exits->best != SURE_RETURN && (node = kp_flow_search_next(job->search));) {
		const struct kp_operation *exit = &node->operation;
		if ((exit->flow != KP_FLOW_RETURN && !kp_is_indirect_jump(exit)) ||
		    !run_path(job, node, job->point->returning))
			continue;
		run(job, node);
		exits->switches |= kp_path_switches_stack(job->values, job->abi);
		if (!dead_end && exit->flow == KP_FLOW_RETURN && find_call_height(job))
			dead_end = find_call_height(job)->last_return;
		struct kp_cfi_rules found;
		if (rank_exit(job, exit) > exits->best &&
		    kp_rules_before_path(job->values, job->abi, job->abi->link, &found)) {
			exits->best = rank_exit(job, exit);
			*rules = found;
		}
	}
	if (dead_end)
		exits->dead_ends[exits->dead_end_count++] = dead_end;
	return dead_end;
}

static enum kp_finding by_epilogue(struct job *job, struct kp_cfi_rules *rules)
{
	/* A path past a dead end may have hidden the true path to the same return. */
	struct exits exits = { .best = NO_EXIT };
	while (search_exits(job, &exits, rules) && exits.best != SURE_RETURN &&
	       exits.dead_end_count < MAX_DEAD_ENDS)
		;
	if (exits.best == SURE_RETURN)
		return KP_FOUND_RULES;
	if (exits.switches)
		return KP_FOUND_STACK_SWITCH;
	return exits.best == NO_EXIT || may_have_stale_link(job, rules) ? KP_FOUND_NOTHING
									: KP_FOUND_DOUBTFUL_RULES;
}

static bool reads_or_writes_sp(const struct kp_operation *operation, uint8_t sp)
{
	for (size_t i = 0; i < operation->effect_count; i++) {
		if (operation->effects[i].base == sp || operation->effects[i].target == sp)
			return true;
	}
	return false;
}

static bool may_lower_sp(const struct kp_operation *operation, uint8_t sp)
{
	for (size_t i = 0; i < operation->effect_count; i++) {
		const struct kp_effect *effect = &operation->effects[i];
		if (effect->target == sp && effect->kind != KP_EFFECT_STORE &&
		    (effect->kind != KP_EFFECT_SET || effect->base != sp || effect->offset < 0))
			return true;
	}
	return false;
}

/* What a linear sweep of a block finds. A run is code with no call, jump or return in it. */
struct block {
	/* The first use of the stack in each run that grows it. */
	uint64_t prologues[BLOCK_SIZE / 2];
	size_t count;
	uint64_t last_label; /* the last address that follows a jump or a return, or 0 */
};

static void sweep(struct job *job, struct kp_range range, struct block *block)
{
	uint64_t first_use = 0;
	bool listed = false;
	block->count = block->last_label = 0;
	uint64_t address = KP_MAX(kp_sub_sat(range.start, LEAD_IN), job->point->floor);
	while (address < KP_MIN(range.end + LEAD_IN, job->point->address)) {
		struct kp_operation operation = kp_code_decode(&job->search->reader, address);
		if (!first_use && reads_or_writes_sp(&operation, job->abi->sp))
			first_use = address;
		if (!listed && kp_range_has(range, first_use) &&
		    may_lower_sp(&operation, job->abi->sp) &&
		    block->count < KP_COUNT(block->prologues)) {
			block->prologues[block->count++] = first_use;
			listed = true;
		}
		address += operation.size;
		if (!kp_flow_continues(operation.flow))
			block->last_label = address;
		if (!kp_flow_continues(operation.flow) || operation.flow == KP_FLOW_CALL) {
			first_use = 0;
			listed = false;
		}
	}
}

/* Runs a path from `start` to the point. If there is none, and `label` is not 0, an indirect jump
 * is taken to lead to `label`, as the jump of a switch statement would. */
static bool run_from(struct job *job, uint64_t start, uint64_t label)
{
	const struct kp_unwind_point *point = job->point;
	struct kp_flow_edge guess = { label, KP_NO_PARENT };
	bool saw_return = false;
	job->began_function = false;
	kp_flow_search_start(job->search, start);
	for (bool guessed = false;; guessed = true) {
		for (const struct kp_flow_node *node; (node = kp_flow_search_next(job->search));) {
			const struct kp_operation *operation = &node->operation;
			bool arrived = point->returning
					       ? node->address + operation->size == point->address
					       : node->address == point->address;
			if (arrived && run_path(job, node, false)) {
				if (point->returning)
					run(job, node);
				return true;
			}
			if (label && !saw_return && operation->flow == KP_FLOW_RETURN) {
				saw_return = true;
				job->began_function =
					run_path(job, node, false) && !has_moved_stack(job);
			}
			if (label && guess.source == KP_NO_PARENT &&
			    kp_is_indirect_jump(operation) && run_path(job, node, false) &&
			    has_moved_stack(job))
				guess.source = node->index;
		}
		if (guessed || guess.source == KP_NO_PARENT)
			return false;
		kp_flow_search_link(job->search, guess);
	}
}

static bool is_same_rule(const struct kp_cfi_rule *a, const struct kp_cfi_rule *b)
{
	return a->kind == b->kind && a->source == b->source && a->offset == b->offset;
}

/* Code that pushes the arguments of a call looks like a prologue, but seldom aligns the stack. */
static bool is_misaligned(const struct job *job, const struct kp_cfi_rule *cfa)
{
	return job->point->returning && cfa->kind == KP_RULE_REGISTER &&
	       cfa->source == job->abi->sp && cfa->offset % KP_STACK_ALIGNMENT;
}

/* Finds the rules from the prologue that gives the `wanted`th distinct CFA, counting from 0. */
static enum kp_finding by_prologue(struct job *job, unsigned int wanted, struct kp_cfi_rules *rules)
{
	uint64_t address = job->point->address;
	uint64_t floor = KP_MAX(job->point->floor, kp_sub_sat(address, PROLOGUE_REACH));
	uint64_t label = 0;
	bool may_own_label = true; /* no function lies between the next prologue and the label */
	unsigned int found = 0;
	unsigned int misses = 0;
	struct kp_cfi_rule last = { .kind = KP_RULE_UNDEFINED };
	for (uint64_t end = address; end > floor; end = kp_sub_sat(end, BLOCK_SIZE)) {
		struct block block;
		sweep(job, (struct kp_range){ kp_sub_sat(end, BLOCK_SIZE), end }, &block);
		label = label ?: block.last_label;
		while (block.count) {
			if ((found && misses == MAX_MISSES) || !job->search->budget)
				return KP_FOUND_NOTHING;
			bool arrived = run_from(job, block.prologues[--block.count],
						may_own_label ? label : 0);
			misses = arrived ? 0 : misses + 1;
			may_own_label &= !job->began_function;
			if (!arrived || !has_moved_stack(job) || job->popped_too_much ||
			    !kp_rules_after_path(job->values, job->abi, rules) ||
			    is_same_rule(&rules->cfa, &last) ||
			    (found >= NEAR_PROLOGUES && is_misaligned(job, &rules->cfa)))
				continue;
			if (found++ == wanted)
				return KP_FOUND_DOUBTFUL_RULES;
			last = rules->cfa;
		}
	}
	return KP_FOUND_NOTHING;
}

static enum kp_finding by_no_frame(struct job *job, struct kp_cfi_rules *rules)
{
	kp_rules_at_entry(job->abi, rules);
	kp_flow_search_start(job->search, job->point->address);
	while (!kp_call_size(job->abi) && !job->search->saw_call &&
	       kp_flow_search_next(job->search))
		;
	return may_have_stale_link(job, rules) ? KP_FOUND_NOTHING : KP_FOUND_DOUBTFUL_RULES;
}

static enum kp_finding by_return_jump(struct job *job, struct kp_cfi_rules *rules)
{
	kp_flow_search_start(job->search, job->point->address);
	for (const struct kp_flow_node *node; (node = kp_flow_search_next(job->search));) {
		uint8_t holder = node->operation.jump_register;
		if (kp_is_indirect_jump(&node->operation) && holder != KP_NO_REGISTER &&
		    run_path(job, node, job->point->returning) &&
		    kp_rules_before_path(job->values, job->abi, holder, rules))
			return KP_FOUND_DOUBTFUL_RULES;
	}
	return KP_FOUND_NOTHING;
}

/* After clone(), a thread has a new stack. It takes its arguments from there, or clears the frame
 * pointer, as the ABI asks of the outermost frame. */
static bool starts_thread(const struct job *job)
{
	struct kp_value sp = stack_pointer(job);
	return sp.term != job->abi->sp || sp.offset > 0 ||
	       kp_same_value(job->values->registers[job->abi->fp],
			     (struct kp_value){ KP_TERM_ZERO, 0 });
}

static bool starts_stack(struct job *job)
{
	const struct kp_unwind_point *point = job->point;
	struct kp_code_reader *reader = &job->search->reader;
	uint64_t address = KP_MAX(kp_sub_sat(point->address, STACK_START_REACH), point->floor);
	while (point->returning && address < point->address) {
		struct kp_operation operation = kp_code_decode(reader, address);
		if ((operation.is_syscall || may_lower_sp(&operation, job->abi->sp)) &&
		    run_from(job, address, 0) &&
		    (operation.is_syscall ? starts_thread(job)
					  : kp_path_switches_stack(job->values, job->abi)))
			return true;
		address += operation.size;
	}
	return reader->elf->entry && run_from(job, reader->elf->entry, 0);
}

static enum kp_finding by_stack_start(struct job *job, struct kp_cfi_rules *rules)
{
	*rules = (struct kp_cfi_rules){ .return_register = job->abi->link };
	rules->of[job->abi->link].kind = KP_RULE_UNDEFINED;
	return starts_stack(job) ? KP_FOUND_RULES : KP_FOUND_NOTHING;
}

enum kp_finding kp_infer_rules(struct kp_inference *inference, const struct kp_unwind_point *point,
			       enum kp_unwind_method method, struct kp_cfi_rules *rules)
{
	struct job job = { .search = &inference->search,
			   .values = &inference->values,
			   .point = point,
			   .abi = point->abi };
	job.search->budget = BUDGET;
	switch (method) {
	case KP_BY_EPILOGUE:
		return by_epilogue(&job, rules);
	case KP_BY_NO_FRAME:
		return by_no_frame(&job, rules);
	case KP_BY_RETURN_JUMP:
		return by_return_jump(&job, rules);
	case KP_BY_STACK_START:
		return by_stack_start(&job, rules);
	default:
		return by_prologue(&job, method - KP_BY_PROLOGUE, rules);
	}
}
