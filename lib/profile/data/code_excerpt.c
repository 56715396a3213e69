#include "profile/data/code_excerpt.h"

void kp_excerpt_deinit(struct kp_excerpt *excerpt)
{
	kp_vec_deinit(&excerpt->bytes);
	kp_vec_deinit(&excerpt->labels);
	kp_vec_deinit(&excerpt->marks);
}

void kp_excerpts_deinit(kp_excerpts *excerpts)
{
	KP_EACH(excerpt, excerpts)
		kp_excerpt_deinit(excerpt);
	kp_vec_deinit(excerpts);
}
