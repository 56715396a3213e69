/* The text of /proc/kallsyms, which may also come from perf's build-ID cache. */
#include "code/symbols/kallsyms.h"

#include "fuzz.h"

KP_DEFINE_CLEANUP(struct kp_kallsyms, kp_kallsyms_destroy)

static void check_candidates(const struct kp_kallsyms *symbols, const char *module,
			     struct kp_range range)
{
	struct kp_candidates candidates = { 0 };
	struct kp_image image = { 0 };
	struct kp_error err;
	range.end = kp_kallsyms_code_end(symbols, module, range);
	insist(kp_kallsyms_collect(symbols, module, range, 0, true, &candidates));
	insist(range.start >= range.end || kp_vec_push(&image.code, range));
	KP_AUTO(kp_funcmap_destroy_p)
	struct kp_funcmap *map = kp_funcmap_create(&candidates, &image, &err);
	insist(map);
	free(check_map(map).items);
}

static void check_list(const struct kp_kallsyms *symbols)
{
	struct kp_kernel_symbols all = kp_kallsyms_in(symbols, (struct kp_range){ 0, UINT64_MAX });
	KP_EACH(symbol, &all) {
		insist(symbol == all.items || symbol[-1].address <= symbol->address);
		insist(kp_kallsyms_extent(symbols, symbol->address).code.start == symbol->address);
		touch_text(symbol->name);
		touch_text(symbol->module);
	}
	check_candidates(symbols, NULL, kp_kallsyms_between(symbols, "_stext", "_etext"));
	if (all.count)
		check_candidates(symbols, kp_vec_last(&all)->module,
				 (struct kp_range){ all.items[all.count / 2].address, UINT64_MAX });
}

FUZZ(in)
{
	uint64_t moved_to = kp_cursor_u64(&in);
	struct kp_error err;
	KP_AUTO(kp_kallsyms_destroy_p)
	struct kp_kallsyms *symbols = kp_kallsyms_parse(text_of(in), &err);
	if (!symbols)
		return;
	check_list(symbols);
	kp_kallsyms_move_core(symbols, kp_kallsyms_between(symbols, "_text", "_etext").start,
			      moved_to);
	check_list(symbols);
}
