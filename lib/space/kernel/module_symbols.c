#include "space/kernel/module_symbols.h"

#include <inttypes.h>

#include "base/text.h"
#include "code/funcmap/from_kernel.h"

enum {
	/* The kernel searches all of a module's symbols for each answer, so a walk is quadratic. */
	MAX_MODULE_SIZE = 1280 << 10
};

struct walk {
	struct kp_ksym *bpf;
	const struct kp_region *module;
	FILE *out; /* in the format of kallsyms */
	bool failed;
};

/* Returns the extent of the function at an address, or an empty range if that is not the module's
 * code. Beyond the code, the kernel gives the last function, or data with a size of zero or less.
 */
static struct kp_range add_symbol_at(struct walk *walk, uint64_t address)
{
	const struct kp_region *module = walk->module;
	struct kp_ksym_answer answer;
	walk->failed |= !kp_ksym_at(walk->bpf, address, &answer);
	if (walk->failed || !answer.module || strcmp(answer.module, module->name) != 0 ||
	    !kp_range_has(answer.extent, address) || answer.extent.start < module->code.start ||
	    answer.extent.end > module->code.end)
		return (struct kp_range){ 0 };
	fprintf(walk->out, "%" PRIx64 " t %s\t[%s]\n", answer.extent.start, answer.name,
		module->name);
	return answer.extent;
}

/* BPF and kallsyms suggest different ends for a module's last function. They give the same result
 * only if disassembly can find the real end. */
static bool can_read_code(void)
{
	struct kp_error ignored;
	KP_AUTO_CLOSE int kcore = kp_kcore_open(&ignored);
	return kcore >= 0;
}

struct kp_kallsyms *kp_ask_module_symbols(struct kp_ksym *bpf, const struct kp_region *module,
					  uint64_t address)
{
	if (module->code.end - module->code.start > MAX_MODULE_SIZE || !can_read_code())
		return NULL;
	KP_AUTO_FREE char *text = NULL;
	size_t size;
	struct walk walk = { bpf, module, open_memstream(&text, &size), false };
	if (!walk.out)
		return NULL;
	struct kp_range code = add_symbol_at(&walk, address);
	for (struct kp_range next = code; next.end; next = add_symbol_at(&walk, code.start - 1))
		code.start = next.start;
	for (struct kp_range next = code; next.end; next = add_symbol_at(&walk, code.end))
		code.end = next.end;
	fprintf(walk.out, "%" PRIx64 " d end_of_code\t[%s]\n", code.end, module->name);

	struct kp_error ignored;
	return kp_close_memstream(walk.out, &text) && code.end && !walk.failed
		       ? kp_kallsyms_parse(KP_TAKE(text), &ignored)
		       : NULL;
}
