/* candidates.h - what the sources of evidence claim about an image, and the merge of their claims.
 *
 * Each source (a symbol table, kallsyms, ...) lives in a file of its own and only adds claims.
 * Claims may repeat and overlap; kp_candidates_merge() alone decides between them.
 */
#ifndef KP_CODE_SYMBOLS_CANDIDATES_H
#define KP_CODE_SYMBOLS_CANDIDATES_H

#include "base/containers/vec.h"
#include "code/symbols/function.h"

/* Among aliases, the earlier kind is preferred. */
enum kp_binding {
	KP_BINDING_EXPORTED,
	KP_BINDING_LOCAL,
};

struct kp_candidate {
	struct kp_function function; /* end == start: the source gives no size */
	enum kp_binding binding;
	bool is_ifunc; /* the code is a resolver, which returns the function of this name */
};

typedef KP_VEC(struct kp_candidate) kp_candidate_list;

struct kp_candidates {
	kp_candidate_list list;
	KP_VEC(void *) storage; /* what the names point into */
};

void kp_candidates_deinit(struct kp_candidates *evidence);

/* False if memory ran out. The name must outlive the evidence, or lie in its storage. */
static inline bool kp_candidates_add(struct kp_candidates *evidence, struct kp_function function,
				     enum kp_binding binding)
{
	return kp_vec_push(&evidence->list, (struct kp_candidate){ function, binding, false });
}

/* Returns memory that lives as long as the evidence, or NULL. */
void *kp_candidates_allocate(struct kp_candidates *evidence, size_t size);

/* Orders two names for the same code, the one that a programmer would have written first: malloc
 * before __libc_malloc, and write before __GI___libc_write. */
int kp_compare_aliases(const struct kp_candidate *a, const struct kp_candidate *b);

/* Turns the claims within `code` into functions that are sorted and do not overlap. Where one name
 * lies inside another, the inner one keeps its bytes and the outer one the rest. An unwind record
 * counts only where there is no name at all. The result does not depend on the order of the claims,
 * which are used up.
 *
 * The starts that have no size, and lie in none of those functions, go to `unsized`, with the end
 * of the unwind record that starts there if one does. If they cannot be bounded by disassembly, one
 * that starts with an unwind record takes its size. False if memory ran out. */
bool kp_candidates_merge(struct kp_candidates *evidence, const kp_ranges *code,
			 bool can_disassemble, kp_functions *known, kp_functions *unsized);

#endif
