/* code_excerpt.h - machine code and line numbers, kept so that annotation needs no ELF file.
 *
 * There is no source text here. Strings are interned in the pool of the excerpt's owner.
 */
#ifndef KP_PROFILE_DATA_CODE_EXCERPT_H
#define KP_PROFILE_DATA_CODE_EXCERPT_H

#include "code/debuginfo/line.h"
#include "space/model/catalog.h"

/* The code from this address to the next mark belongs to one source line. */
struct kp_line_mark {
	uint64_t address;
	uint32_t line; /* an id in the profile's lines, or KP_NO_LINE */
};

/* The name of what an instruction calls, jumps to or refers to, outside its own function. */
struct kp_operand_label {
	uint64_t address; /* of the instruction */
	const char *name; /* ready to show */
};

/* Whole instructions of a function that has hits: all of them, or only those near some hits. A
 * function may have several excerpts, unordered and overlapping. So a merge keeps every excerpt,
 * except duplicates with the same function, start and size. */
struct kp_excerpt {
	uint32_t function; /* an index in the profile */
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

/* What symbolization collects besides names. If zeroed, it collects nothing and costs nothing. */
struct kp_symbolize_extras {
	/* The output shows no function. Only the kernel gets names, for the notes on interrupts. */
	bool no_functions;

	/* The profile will not be saved, merged or compared, so its files need no fingerprints. */
	bool is_transient;

	/* If not 0, the output shows only this many of the hottest functions. A module that cannot
	 * have one of them is not read. */
	uint64_t top_functions;

	bool lines;

	/* If not 0, every function with hits gets excerpts. The hottest functions are kept whole,
	 * up to about this many bytes in all; the others keep only the code near their hits. */
	size_t code;

	/* Clues cost a scan of the file, so an unnamed function below this share gets none. */
	double percent_for_clues;
	bool all_clues; /* every unnamed function gets them, and not only the hottest */

	/* Every name of a kernel function, and of what its code calls. This costs all of kallsyms.
	 */
	bool aliases;

	/* If not NULL, selects the modules that get lines and code. */
	bool (*wants_module)(const struct kp_catalog *catalog, const struct kp_module *module,
			     const void *context);
	const void *context;
};

static inline bool kp_extras_apply_to(const struct kp_symbolize_extras *extras,
				      const struct kp_catalog *catalog, uint32_t module)
{
	return !extras->wants_module ||
	       extras->wants_module(catalog, &catalog->modules.items[module], extras->context);
}

enum {
	KP_CODE_FOR_SAVING = 256 << 10
};

#endif
