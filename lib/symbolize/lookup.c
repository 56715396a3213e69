#include "symbolize/lookup.h"

void kp_lookup_clear_reply(struct kp_lookup *lookup)
{
	KP_EACH(query, &lookup->queries) {
		query->function = KP_NONE;
		query->line = KP_NO_LINE;
	}
	kp_vec_deinit(&lookup->functions);
	kp_vec_deinit(&lookup->clues);
	kp_vec_deinit(&lookup->lines);
	kp_vec_deinit(&lookup->skeletons);
	kp_excerpts_deinit(&lookup->excerpts);
	lookup->problem = NULL;
}

void kp_lookup_deinit(struct kp_lookup *lookup)
{
	kp_lookup_clear_reply(lookup);
	kp_elf_release(KP_TAKE(lookup->elf));
	kp_elf_release(KP_TAKE(lookup->debug));
	kp_elf_release(KP_TAKE(lookup->alt));
	kp_split_files_deinit(&lookup->split);
	kp_kernel_image_deinit(&lookup->kernel);
	kp_vec_deinit(&lookup->queries);
}

void kp_lookup_trim(const struct kp_lookup *lookup)
{
	kp_elf_trim(lookup->elf);
	kp_elf_trim(lookup->debug);
	kp_elf_trim(lookup->alt);
	kp_elf_trim(lookup->kernel.elf);
}
