/* candidates.h - the candidate functions of an image, and the merge that chooses among them.
 *
 * Each source (a symbol table, kallsyms, FDEs, ...) is in its own file and only adds candidates.
 * Candidates may repeat and overlap; only kp_candidates_merge() decides between them.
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
	bool is_ifunc; /* STT_GNU_IFUNC: the code is a resolver, not the named function */
	struct kp_symbol_traits traits;
};

typedef KP_VEC(struct kp_candidate) kp_candidate_list;

struct kp_candidates {
	kp_candidate_list list;
	KP_VEC(void *) storage; /* what the names point into */
	enum kp_naming naming;
};

void kp_candidates_deinit(struct kp_candidates *candidates);

/* False if memory ran out. The name must outlive the candidates, or be in their storage. */
static inline bool kp_candidates_add(struct kp_candidates *candidates, struct kp_function function,
				     enum kp_binding binding)
{
	return kp_vec_push(&candidates->list,
			   (struct kp_candidate){ function, .binding = binding });
}

/* Returns memory that lives as long as the candidates, or NULL. */
void *kp_candidates_allocate(struct kp_candidates *candidates, size_t size);

/* Orders two aliases so that the name a programmer would use comes first: malloc before
 * __libc_malloc, and write before __GI___libc_write. */
int kp_compare_aliases(const struct kp_candidate *a, const struct kp_candidate *b);

/* Collects what kp_aliases_classify() needs; call it before the merge. The caller destroys
 * evidence->traits, even after a failure. False if memory ran out. */
bool kp_candidates_evidence(const struct kp_candidates *candidates,
			    struct kp_alias_evidence *evidence);

/* Consumes the candidates, and fills `known` with sorted functions in `code` that do not overlap.
 * Of two nested symbols, the inner keeps its bytes and the outer keeps the rest. An FDE is used
 * only if it overlaps no sized symbol. The order of the candidates does not matter. The names
 * that are not chosen become aliases, which live as long as the candidates.
 *
 * A candidate with no size that is in no known function goes to `unsized`, with the end of the FDE
 * that starts there, if any. Without `can_disassemble`, a symbol at the start of an FDE takes the
 * FDE's size instead. False if memory ran out.
 */
bool kp_candidates_merge(struct kp_candidates *candidates, const kp_ranges *code,
			 bool can_disassemble, kp_functions *known, kp_functions *unsized);

#endif
