/* code_excerpt.h - source lines and pieces of code: what an annotation needs once the files are
 * gone.
 *
 * There is no source text here. Strings live in the pool of whatever holds the lists.
 */
#ifndef KP_PROFILE_DATA_CODE_EXCERPT_H
#define KP_PROFILE_DATA_CODE_EXCERPT_H

#include "code/debuginfo/line.h"
#include "space/model/catalog.h"

/* The code from here to the next mark came from one line. */
struct kp_line_mark {
	uint64_t address;
	uint32_t line; /* an id, or KP_NO_LINE */
};

/* The name of what an instruction calls, jumps to or refers to, outside its own function. */
struct kp_operand_label {
	uint64_t address; /* of the instruction */
	const char *name; /* ready to show */
};

/* Whole instructions of a function that has hits: all of them, or those around some hits.
 * A function may have several excerpts, in any order, and they may overlap; so profiles are merged
 * by keeping the excerpts of each, less those with the same function, start and size. */
struct kp_excerpt {
	uint32_t function; /* an index */
	uint16_t machine;  /* EM_* */
	uint64_t start;
	KP_VEC(uint8_t) bytes;
	KP_VEC(struct kp_operand_label) labels; /* by address */
	KP_VEC(struct kp_line_mark) marks;      /* by address */
};

typedef KP_VEC(struct kp_excerpt) kp_excerpts;

static inline void kp_excerpt_deinit(struct kp_excerpt *excerpt)
{
	kp_vec_deinit(&excerpt->bytes);
	kp_vec_deinit(&excerpt->labels);
	kp_vec_deinit(&excerpt->marks);
}

static inline void kp_excerpts_deinit(kp_excerpts *excerpts)
{
	KP_EACH(excerpt, excerpts)
		kp_excerpt_deinit(excerpt);
	kp_vec_deinit(excerpts);
}

/* What naming is to gather besides names. A zeroed one asks for nothing, and costs nothing. */
struct kp_symbolize_extras {
	bool lines;

	/* If not 0, every function with hits gets excerpts. The hottest are kept whole, until that
	 * has taken about this many bytes; of the others, only the instructions around the hits. */
	size_t code;

	/* An unnamed function with a smaller share gets no clues, which cost a scan of its file. */
	double percent_for_clues;

	/* If not NULL, it says which modules lines and code are wanted for. */
	bool (*wants_module)(const struct kp_module *module, const void *context);
	const void *context;
};

static inline bool kp_extras_apply_to(const struct kp_symbolize_extras *extras,
				      const struct kp_module *module)
{
	return !extras->wants_module || extras->wants_module(module, extras->context);
}

enum {
	KP_CODE_FOR_SAVING = 256 << 10
};

#endif
